/* What takes the keys for a moment: a menu, a page of text, or a line to type. */
#pragma once

#include "model/row.h"
#include "ui/terminal.h"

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
    MARK_HEADING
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

struct dialog {
    enum dialog_kind kind;
    char title[192];
    const char *hint;
    VECTOR(struct menu_item) items;
    int selected, top, rows;
    bool stays_open; /* after a choice */
    struct key subject;

    const struct prompt *prompt;
    struct buffer typed;
    bool typed_is_bad;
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

void dialog_input(struct ui *ui, int key);
void dialog_draw(struct ui *ui, struct rect screen);
void prompt_input(struct ui *ui, int key);
void prompt_draw(struct ui *ui, struct rect line);
