/*
 * What takes the keys for a moment: a menu, a page of text, or a line to type.
 *
 * Without bracketed paste, pasted text looks exactly like typed keys. So whatever signals a
 * process, starts a trace or writes a file must be an item of a guarded menu. Only keys that text
 * cannot contain (arrows, Home, the mouse and so on) select such an item, and text deselects it.
 */
#pragma once

#include "model/row.h"
#include "ui/term/terminal.h"

struct ui;
struct menu_item;

typedef void choice_fn(struct ui *ui, struct menu_item *item);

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
    MARK_FACT /* a line of a confirmation that is only to be read */
};

/* A line of a menu, or a paragraph of a pager. */
struct menu_item {
    char *label, *detail;
    enum item_mark mark;
    int key; /* chooses it at once; may be 0 */
    choice_fn *choose;
    int64_t number;
    const void *pointer;
    char *value; /* freed with the item */
};

struct prompt {
    const char *label, *hint;
    void (*edited)(struct ui *ui, const char *text); /* may be NULL */
    void (*ended)(struct ui *ui, const char *text);  /* NULL text: cancelled */
    void (*again)(struct ui *ui, const char *text);  /* F3; may be NULL */
};

#define NO_ITEM (-1)

enum menu_guard {
    GUARD_NONE,
    GUARD_MENU,        /* text leaves no item selected */
    GUARD_CONFIRMATION /* text selects No */
};

struct dialog {
    enum dialog_kind kind;
    char title[192];
    const char *hint;
    VECTOR(struct menu_item) items;
    int selected, top, rows;
    bool stays_open; /* after a choice */
    enum menu_guard guard;
    struct key row_key;

    const struct prompt *prompt;
    struct buffer typed;
    bool typed_is_bad;
    bool pasted_line_end; /* becomes a space if more pasted text follows */
};

/* Each replaces whatever dialog is open. */
void dialog_open(struct ui *ui, enum dialog_kind kind, const char *hint, const char *title, ...)
    PRINTF_LIKE(4);
void prompt_open(struct ui *ui, const struct prompt *prompt, const char *text);
void dialog_close(struct ui *ui);

/* The strings are copied. */
struct menu_item *dialog_add(struct ui *ui, const char *label, const char *detail);
struct menu_item *menu_add(struct ui *ui, const char *label, const char *detail, choice_fn *choose);
void dialog_add_heading(struct ui *ui, const char *heading);
/* Guards the open menu, which then has no item selected. */
void menu_guard(struct ui *ui);

/* A confirmation is a question, then any facts, then the answers. It starts on No. */
void confirmation_open(struct ui *ui, const char *question, ...) PRINTF_LIKE(2);
void confirmation_add_fact(struct ui *ui, const char *label, const char *text);
/* Returns the item Yes, so that the caller can attach what `confirmed` needs. */
struct menu_item *confirmation_add_answers(struct ui *ui, choice_fn *confirmed);

void menu_click(struct ui *ui, int index);
void dialog_input(struct ui *ui, int key);
/* A tall dialog ends above the line `footer_y`, so that a message there can be read. */
void dialog_draw(struct ui *ui, struct rect screen, int footer_y);
void prompt_input(struct ui *ui, int key);
/* Adds one character of a bracketed paste. It never ends the prompt. */
void prompt_paste(struct ui *ui, int character);
void prompt_draw(struct ui *ui, struct rect line);
