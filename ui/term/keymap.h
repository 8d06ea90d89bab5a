/*
 * A key map says which action each key asks for. Key handling, hints, messages and the help all
 * read the same map, so a different map changes all of them.
 */
#pragma once

#include "ui/term/actions.h"
#include "ui/term/terminal.h"

/* Where a binding applies. Several contexts can apply at once; dispatch.c has their order. */
enum key_context {
    CONTEXT_GLOBAL,  /* on every page */
    CONTEXT_LIST,    /* on the focused list or flame graph */
    CONTEXT_TRACE,   /* on the Trace tab */
    CONTEXT_HISTORY, /* in a replay, or in the rewind buffer */

    /* While a dialog is open, only these apply. */
    CONTEXT_MENU,
    CONTEXT_CONFIRMATION, /* before CONTEXT_MENU */
    CONTEXT_PAGER,
    CONTEXT_PROMPT,
    CONTEXT_SEARCH, /* before CONTEXT_PROMPT */
};

#define FIRST_DIALOG_CONTEXT CONTEXT_MENU

struct binding {
    enum key_context context;
    int key; /* a character, or an enum input_key */
    enum action action;
    int argument;
};

/* If an action has several keys, hints and messages show the first one. */
struct keymap {
    const struct binding *bindings;
    size_t count;
};

extern const struct keymap default_keymap;

/* NULL if the key is not bound in this context. */
const struct binding *keymap_find(const struct keymap *keymap, enum key_context context, int key);

/* Whether it binds the action, and is not a dialog's reuse of an action such as move-up. */
bool binding_is_own(const struct binding *binding, enum action action);

/* Whether text can contain the key. This includes Enter, Tab and Esc, but not Up or F2. */
static inline bool key_is_text(int key)
{
    return key < INPUT_UP;
}

static inline bool key_is_printable(int key)
{
    return key >= ' ' && key != INPUT_BACKSPACE && key_is_text(key);
}

/* Such as "k", "F9" or "Ctrl-L". It is returned by value, so a caller needs no buffer. */
struct key_name {
    char text[16];
};

struct key_name key_name(int key);
/* The same, but with a word for a character such as ";" that has a meaning in a file. */
struct key_name key_name_for_file(int key);
/* The key with this name, or 0 with the cause in `problem`. */
int parse_key(const char *text, struct buffer *problem);

/* The first key of an action with this argument, or 0 if it has none. */
int keymap_key(const struct keymap *keymap, enum action action, int argument);
/* The name of an action's first key, or "(no key)". */
struct key_name keymap_name(const struct keymap *keymap, enum action action);
/* The same in one context, for an action that both pages and dialogs have. */
struct key_name keymap_name_in(const struct keymap *keymap, enum key_context context,
                               enum action action);
/* Adds the names of all the keys of an action, such as "k, F9" or "1-9, 0". */
void keymap_list_keys(const struct keymap *keymap, enum action action, struct buffer *out);
