#include "ui/widgets/dialog.h"

#include "ui/widgets/widgets.h"

#define WIDEST_MENU_LABEL 28
#define WIDEST_PAGER_LABEL 18 /* a longer one wraps */
#define LABEL_GAP 2
#define WIDEST_DIALOG 120
#define HINTS_SIZE 128
#define ANSWER_LINES 3 /* a blank line, No and Yes */

void dialog_close(struct dialog *dialog)
{
    vector_each(item, &dialog->items) {
        free(item->label);
        free(item->detail);
        free(item->value);
    }
    vector_free(&dialog->items);
    buffer_free(&dialog->typed);
    *dialog = (struct dialog){.owner = dialog->owner, .serial = dialog->serial + 1};
}

void dialog_open(struct dialog *dialog, enum dialog_kind kind, const char *title, ...)
{
    char text[sizeof dialog->title]; /* the arguments may point into the dialog that is open */
    FORMAT_ARGUMENTS(text, title);
    dialog_close(dialog);
    dialog->kind = kind;
    FORMAT(dialog->title, "%s", text);
}

struct menu_item *dialog_add(struct dialog *dialog, const char *label, const char *detail)
{
    return vector_push(&dialog->items, (struct menu_item){xstrdup(label), xstrdup(detail)});
}

struct menu_item *menu_add(struct dialog *dialog, const char *label, const char *detail,
                           choice_fn *choose)
{
    struct menu_item *item = dialog_add(dialog, label, detail);
    item->choose = choose;
    return item;
}

void dialog_add_heading(struct dialog *dialog, const char *heading)
{
    if (dialog->items.count)
        dialog_add(dialog, "", "")->mark = MARK_HEADING;
    dialog_add(dialog, heading, "")->mark = MARK_HEADING;
}

void menu_guard(struct dialog *dialog)
{
    dialog->guard = GUARD_MENU;
    dialog->selected = NO_ITEM;
}

void confirmation_open(struct dialog *dialog, const char *question, ...)
{
    char title[sizeof dialog->title];
    FORMAT_ARGUMENTS(title, question);
    dialog_open(dialog, DIALOG_MENU, "%s", title);
    dialog->guard = GUARD_CONFIRMATION;
}

void confirmation_add_fact(struct dialog *dialog, const char *label, const char *text)
{
    dialog_add(dialog, label, text)->mark = MARK_FACT;
}

struct menu_item *confirmation_add_answers(struct dialog *dialog, choice_fn *confirmed)
{
    if (dialog->items.count)
        confirmation_add_fact(dialog, "", "");
    dialog->selected = (int)dialog->items.count;
    menu_add(dialog, "No", "", NULL);
    return menu_add(dialog, "Yes", "", confirmed);
}

static bool is_selectable(const struct menu_item *item)
{
    return item->mark != MARK_HEADING && item->mark != MARK_FACT;
}

static void choose(struct dialog *dialog, int index)
{
    if (index < 0 || (size_t)index >= dialog->items.count)
        return;
    struct menu_item *item = &dialog->items.items[index];
    if (dialog->stays_open) {
        if (item->choose)
            item->choose(dialog->owner, item);
        return;
    }
    /* The callback may open another dialog, so close this one first. It may need `row_key`. */
    struct menu_item chosen = *item;
    struct key row_key = dialog->row_key;
    item->label = item->detail = item->value = NULL;
    dialog_close(dialog);
    dialog->row_key = row_key;
    if (chosen.choose)
        chosen.choose(dialog->owner, &chosen);
    free(chosen.label);
    free(chosen.detail);
    free(chosen.value);
}

static int lines_moved(enum action action, int page)
{
    const int far = 1 << 24;
    const int moves[ACTION_COUNT] = {
        [ACTION_MOVE_UP] = -1,     [ACTION_MOVE_DOWN] = 1,    [ACTION_PAGE_UP] = -page,
        [ACTION_PAGE_DOWN] = page, [ACTION_FIRST_ROW] = -far, [ACTION_LAST_ROW] = far};
    return moves[action];
}

static void move_selection(struct dialog *dialog, int lines)
{
    int last = (int)dialog->items.count - 1, step = lines < 0 ? -1 : 1;
    int at = CLAMP(dialog->selected + lines, 0, last);
    for (int tries = 0; tries < 2 * last && !is_selectable(&dialog->items.items[at]); tries++) {
        if (at + step < 0 || at + step > last)
            step = -step;
        at += step;
    }
    dialog->selected = at;
}

static bool select_number(struct dialog *dialog)
{
    vector_each(item, &dialog->items) {
        long number = strtol(item->label, NULL, 10);
        if (number && number == strtol(dialog->typed.bytes, NULL, 10)) {
            dialog->selected = (int)(item - dialog->items.items);
            return true;
        }
    }
    return false;
}

/* A digit selects an item but does not choose it, so typing "15" does not choose item 1. */
static void type_digit(struct dialog *dialog, char digit)
{
    buffer_add_char(&dialog->typed, digit);
    if (select_number(dialog))
        return;
    buffer_clear(&dialog->typed);
    buffer_add_char(&dialog->typed, digit);
    select_number(dialog);
}

/* A confirmation needs two clicks, so that a double click in the previous menu cannot say Yes. */
void menu_click(struct dialog *dialog, int index)
{
    bool only_selects = dialog->guard == GUARD_CONFIRMATION && dialog->selected != index;
    dialog->selected = index;
    if (!only_selects)
        choose(dialog, index);
}

/* A guarded menu lets text close it, or choose an item that the user has selected. */
static bool guard_allows(const struct dialog *dialog, struct command command)
{
    enum action action = command.action;
    bool chooses = action == ACTION_CHOOSE || (action == ACTION_TOGGLE && dialog->stays_open);
    return dialog->guard == GUARD_NONE || !command.from_text || action == ACTION_CLOSE ||
           action == ACTION_ANSWER_NO || (chooses && dialog->selected != NO_ITEM);
}

static bool facts_scroll(const struct dialog *dialog)
{
    return dialog->guard == GUARD_CONFIRMATION && dialog->rows > ANSWER_LINES &&
           dialog->items.count > (size_t)dialog->rows;
}

void dialog_scroll(struct dialog *dialog, int lines)
{
    if (dialog->kind == DIALOG_PAGER || facts_scroll(dialog))
        dialog->top = MAX(dialog->top + lines, 0);
    else if (dialog->kind == DIALOG_MENU)
        move_selection(dialog, lines);
}

bool dialog_handle(struct dialog *dialog, struct command command)
{
    if (!guard_allows(dialog, command)) {
        int no = (int)dialog->items.count - 2;
        dialog->selected = dialog->guard == GUARD_CONFIRMATION ? no : NO_ITEM;
        return false;
    }
    enum action action = command.action;
    int lines =
        lines_moved(action, MAX(dialog->rows - (facts_scroll(dialog) ? ANSWER_LINES : 0), 1));
    if (facts_scroll(dialog) && (action == ACTION_MOVE_UP || action == ACTION_MOVE_DOWN))
        move_selection(dialog, lines);
    else if (lines)
        dialog_scroll(dialog, lines);
    else if (dialog->move_item && (action == ACTION_COLUMN_LEFT || action == ACTION_COLUMN_RIGHT))
        dialog->move_item(dialog->owner, action == ACTION_COLUMN_LEFT ? -1 : 1);
    else if (dialog->kind == DIALOG_PAGER || action == ACTION_CLOSE || action == ACTION_ANSWER_NO)
        dialog_close(dialog); /* any key that does not scroll closes a pager */
    else if (action == ACTION_SELECT_NUMBER)
        type_digit(dialog, (char)('0' + command.argument));
    else if (action == ACTION_CHOOSE || action == ACTION_TOGGLE)
        choose(dialog, dialog->selected);
    return true;
}

struct columns {
    int label, detail;
};

static struct columns measure(const struct canvas *canvas, const struct dialog *dialog)
{
    int widest_label = dialog->kind == DIALOG_PAGER ? WIDEST_PAGER_LABEL : WIDEST_MENU_LABEL;
    struct columns widths = {0};
    vector_each(item, &dialog->items) {
        bool has_box = item->mark == MARK_ON || item->mark == MARK_OFF;
        int label = text_width(canvas, item->label) + (has_box ? 4 : 0);
        int detail = text_width(canvas, item->detail);
        if (item->mark != MARK_HEADING)
            widths.label = MAX(widths.label, MIN(label, widest_label) + LABEL_GAP);
        widths.detail = MAX(widths.detail, detail);
    }
    return widths;
}

static void draw_label(struct pen *pen, const struct menu_item *item)
{
    if (item->mark == MARK_ON || item->mark == MARK_OFF)
        pen_text(pen, item->mark == MARK_ON ? STYLE_GOOD : STYLE_DIM,
                 item->mark == MARK_ON ? "[x] " : "[ ] ");
    pen_text(pen,
             item->mark == MARK_HEADING ? STYLE_TITLE
             : item->mark == MARK_FACT  ? STYLE_ACCENT
                                        : STYLE_TEXT,
             item->label);
}

static void draw_menu(const struct surface *surface, struct dialog *dialog, struct rect inside,
                      int label_width)
{
    if (dialog->selected != NO_ITEM)
        move_selection(dialog, 0);
    if (!facts_scroll(dialog))
        dialog->top =
            CLAMP(dialog->top, dialog->selected - inside.height + 1, MAX(dialog->selected - 1, 0));
    for (int i = dialog->top; (size_t)i < dialog->items.count && inside.height > 0; i++) {
        if (facts_scroll(dialog) && inside.height == ANSWER_LINES)
            i = (int)dialog->items.count - ANSWER_LINES;
        const struct menu_item *item = &dialog->items.items[i];
        struct rect row = cut_top(&inside, 1), detail = row;
        struct pen pen =
            pen_in(surface->canvas, *item->detail ? cut_left(&detail, label_width) : row);
        draw_label(&pen, item);
        pen = pen_in(surface->canvas, detail);
        pen_text(&pen, item->mark == MARK_FACT ? STYLE_TEXT : STYLE_DIM, item->detail);
        if (i == dialog->selected)
            canvas_select(surface->canvas, (struct rect){row.x - 1, row.y, row.width + 2, 1});
        if (is_selectable(item))
            add_hotspot(surface, (struct hotspot){row, HOT_MENU_ITEM, .line = (size_t)i});
    }
}

/* Draws the part of `*text` that fits on one line of this width, and moves `*text` past it. */
static void draw_wrapped_line(struct pen pen, enum style style, const char **text, int width)
{
    size_t length = wrap_length(pen.canvas, *text, width);
    pen_format(&pen, style, "%.*s", (int)length - (length && (*text)[length - 1] == ' '), *text);
    *text += length;
}

/* Draws the visible lines, with the text wrapped. Returns the number of all lines. */
static int draw_pager(struct canvas *canvas, const struct dialog *dialog, struct rect inside,
                      int label_width)
{
    int line = 0;
    vector_each(item, &dialog->items) {
        bool is_heading = item->mark == MARK_HEADING;
        const char *label = item->label, *detail = item->detail;
        do {
            struct rect row = line++ >= dialog->top ? cut_top(&inside, 1) : (struct rect){0};
            draw_wrapped_line(pen_in(canvas, is_heading ? row : cut_left(&row, label_width)),
                              is_heading ? STYLE_TITLE : STYLE_ACCENT, &label,
                              is_heading ? inside.width : label_width - LABEL_GAP);
            draw_wrapped_line(pen_in(canvas, row), STYLE_TEXT, &detail,
                              MAX(inside.width - label_width, 8));
        } while (*label || *detail);
    }
    return line;
}

static void write_hints(char out[HINTS_SIZE], const struct keymap *keymap,
                        const struct dialog *dialog)
{
    enum key_context context = dialog->kind == DIALOG_PAGER ? CONTEXT_PAGER : CONTEXT_MENU;
    enum action chooses = dialog->stays_open ? ACTION_TOGGLE : ACTION_CHOOSE;
    struct key_name up = keymap_name_in(keymap, context, ACTION_MOVE_UP);
    struct key_name down = keymap_name_in(keymap, context, ACTION_MOVE_DOWN);
    struct key_name choice = keymap_name_in(keymap, context, chooses);
    struct key_name close = keymap_name_in(keymap, context, ACTION_CLOSE);
    if (dialog->kind == DIALOG_PAGER) {
        format_into(out, HINTS_SIZE, "%s, %s, %s scroll  %s close", up.text, down.text,
                    keymap_name_in(keymap, context, ACTION_PAGE_DOWN).text, close.text);
    } else if (dialog->guard == GUARD_CONFIRMATION) {
        char scroll[HINTS_SIZE] = "";
        if (facts_scroll(dialog))
            FORMAT(scroll, "  %s, %s: the list",
                   keymap_name_in(keymap, context, ACTION_PAGE_UP).text,
                   keymap_name_in(keymap, context, ACTION_PAGE_DOWN).text);
        format_into(out, HINTS_SIZE, "%s, then %s: yes  %s: no%s", down.text, choice.text,
                    close.text, scroll);
    } else {
        char select[HINTS_SIZE] = "";
        if (dialog->guard == GUARD_MENU)
            FORMAT(select, "%s, %s select  ", up.text, down.text);
        format_into(out, HINTS_SIZE, "%s%s %s  %s %s", select, choice.text,
                    action_specs[chooses].hint, close.text,
                    dialog->stays_open ? "close" : "cancel");
    }
}

void dialog_draw(const struct surface *surface, struct dialog *dialog, struct rect screen,
                 int footer_y)
{
    if (dialog->kind != DIALOG_MENU && dialog->kind != DIALOG_PAGER)
        return;
    char hints[HINTS_SIZE];
    write_hints(hints, surface->keymap, dialog);
    struct columns widths = measure(surface->canvas, dialog);
    int wanted = MAX(widths.label + widths.detail, MAX(text_width(surface->canvas, dialog->title),
                                                       text_width(surface->canvas, hints)));
    struct rect box = {.width = MIN(MIN(wanted + 4, WIDEST_DIALOG), screen.width)};
    int lines = dialog->kind == DIALOG_MENU
                    ? (int)dialog->items.count
                    : draw_pager(surface->canvas, dialog, (struct rect){.width = box.width - 4},
                                 widths.label);
    box.height = MIN(lines + 2, screen.height - (screen.height > 12 ? 2 : 0));
    box.x = (screen.width - box.width) / 2;
    box.y = (screen.height - box.height) / 2;
    if (screen.height > 12)
        box.height = MIN(box.height, footer_y - box.y);

    canvas_fill(surface->canvas, box, BLANK, STYLE_TEXT);
    struct panel panel = draw_panel(surface->canvas, box, dialog->title, true);
    surface->hotspots->count = 0;
    add_hotspot(surface, (struct hotspot){screen, HOT_ACTION, .command = {ACTION_CLOSE}});
    add_hotspot(surface, (struct hotspot){box, HOT_NOTHING});
    dialog->rows = panel.inside.height;
    dialog->top = CLAMP(dialog->top, 0, lines - dialog->rows);
    if (dialog->kind == DIALOG_MENU)
        draw_menu(surface, dialog, panel.inside, widths.label);
    else
        draw_pager(surface->canvas, dialog, panel.inside, widths.label);
    write_hints(hints, surface->keymap, dialog); /* now it is known whether the facts scroll */
    pen_format(&panel.bottom, STYLE_DIM, " %s ", hints);
    if (dialog->top + dialog->rows < lines)
        panel_note(&panel.bottom, STYLE_ACCENT, surface->canvas->ascii ? "more v" : "more ▾");
}
