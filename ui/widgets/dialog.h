/*
 * A dialog takes all the keys while it is open. It is a menu, a pager of text, or a prompt.
 *
 * Without bracketed paste, pasted text looks exactly like typed keys. So anything that signals a
 * process, starts a trace or writes a file must be an item of a guarded menu. In a guarded menu,
 * only keys that text cannot contain (arrows, Home, the mouse and so on) select an item. Any text
 * clears the selection.
 */
#pragma once

#include "model/row.h"
#include "query/expression.h"
#include "ui/widgets/surface.h"

struct menu_item;

/* `owner` is the dialog's. */
typedef void choice_fn(void *owner, struct menu_item *item);

enum dialog_kind {
    DIALOG_NONE,
    DIALOG_MENU,
    DIALOG_PAGER,
    DIALOG_PROMPT
};

enum item_mark {
    MARK_NONE,
    MARK_OFF,
    MARK_ON,
    MARK_HEADING,
    MARK_FACT /* a line of a confirmation that cannot be selected */
};

/* A line of a menu, or a paragraph of a pager. */
struct menu_item {
    char *label, *detail;
    enum item_mark mark;
    choice_fn *choose;

    /* For `choose` to use: */
    int64_t number;
    const void *pointer;
    char *value; /* freed with the item */
};

typedef void prompt_fn(void *owner, const char *text);

struct prompt {
    const char *label;
    const char *example;                   /* shown at the right; may be NULL */
    const char *accept_hint, *cancel_hint; /* shown with their keys; both may be NULL */
    prompt_fn *edited;                     /* may be NULL */
    prompt_fn *ended;                      /* the text is NULL if the user cancelled */
    prompt_fn *search_next;                /* only a search has one */
};

#define NO_ITEM (-1)

enum menu_guard {
    GUARD_NONE,
    GUARD_MENU,        /* text leaves no item selected */
    GUARD_CONFIRMATION /* text selects No */
};

struct dialog {
    /* These two stay when a dialog is closed. */
    void *owner;     /* passed to every callback */
    unsigned serial; /* changes whenever a dialog is opened or closed */

    enum dialog_kind kind;
    char title[192];
    VECTOR(struct menu_item) items;
    int selected, top, rows;
    bool stays_open; /* after a choice */
    /* For a menu whose items can change places. `step` is -1 or 1. */
    void (*move_item)(void *owner, int step);
    enum menu_guard guard;
    struct key row_key;          /* the row that the dialog is about; `choose` can still read it */
    void (*refill)(void *owner); /* called before each drawing, while the content is awaited */

    const struct prompt *prompt;
    struct buffer typed;
    bool has_no_match;
    struct mistake mistake; /* in the typed text; there is none if the sentence is empty */
    bool pasted_line_end;   /* becomes a space if more pasted text follows */
};

/* Each of these replaces the dialog that is open. */
void dialog_open(struct dialog *dialog, enum dialog_kind kind, const char *title, ...)
    PRINTF_LIKE(3);
void prompt_open(struct dialog *dialog, const struct prompt *prompt, const char *text);
void dialog_close(struct dialog *dialog);

/* The strings are copied. */
struct menu_item *dialog_add(struct dialog *dialog, const char *label, const char *detail);
struct menu_item *menu_add(struct dialog *dialog, const char *label, const char *detail,
                           choice_fn *choose);
void dialog_add_heading(struct dialog *dialog, const char *heading);
/* Makes the open menu a guarded one, with no item selected. */
void menu_guard(struct dialog *dialog);

/*
 * A confirmation is a question, then any facts, then the answers. No is selected at first.
 * If the facts do not fit, they scroll above the answers.
 */
void confirmation_open(struct dialog *dialog, const char *question, ...) PRINTF_LIKE(2);
void confirmation_add_fact(struct dialog *dialog, const char *label, const char *text);
/* Returns the item Yes, so that the caller can attach what `confirmed` needs. */
struct menu_item *confirmation_add_answers(struct dialog *dialog, choice_fn *confirmed);

/* For a menu or a pager. False if the menu is guarded and the command came from text. */
bool dialog_handle(struct dialog *dialog, struct command command);
void dialog_scroll(struct dialog *dialog, int lines);
void menu_click(struct dialog *dialog, int index);
/* A tall dialog ends above the line `footer_y`, so that a message there can be read. */
void dialog_draw(const struct surface *surface, struct dialog *dialog, struct rect screen,
                 int footer_y);

void prompt_handle(struct dialog *dialog, enum action action);
void prompt_type(struct dialog *dialog, int character);
/* Adds one character of a bracketed paste. A pasted line end does not accept the prompt. */
void prompt_paste(struct dialog *dialog, int character);
void prompt_draw(const struct surface *surface, const struct dialog *dialog, struct rect line);
