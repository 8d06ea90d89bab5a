#include <stdarg.h>
#include <stdio.h>

#include "ui/state.h"

#define WIDEST_LABEL 28
#define WIDEST_DIALOG 120

void dialog_close(struct ui *ui)
{
    vector_each(item, &ui->dialog.items) {
        free(item->label);
        free(item->detail);
        free(item->value);
    }
    vector_free(&ui->dialog.items);
    buffer_free(&ui->dialog.typed);
    ui->dialog = (struct dialog){0};
    /* A click that comes before the next drawing must not land on an item of another dialog. */
    ui->hotspots.count = 0;
}

void dialog_open(struct ui *ui, enum dialog_kind kind, const char *hint, const char *title, ...)
{
    struct dialog dialog = {.kind = kind, .hint = hint};
    va_list arguments;
    va_start(arguments, title);
    vsnprintf(dialog.title, sizeof dialog.title, title, arguments);
    va_end(arguments);
    dialog_close(ui);
    ui->dialog = dialog;
}

struct menu_item *dialog_add(struct ui *ui, const char *label, const char *detail)
{
    return vector_push(&ui->dialog.items, (struct menu_item){xstrdup(label), xstrdup(detail)});
}

struct menu_item *menu_add(struct ui *ui, const char *label, const char *detail, choice_fn *choose)
{
    struct menu_item *item = dialog_add(ui, label, detail);
    item->choose = choose;
    return item;
}

void dialog_add_heading(struct ui *ui, const char *heading)
{
    if (ui->dialog.items.count)
        dialog_add(ui, "", "")->mark = MARK_HEADING;
    dialog_add(ui, heading, "")->mark = MARK_HEADING;
}

void menu_guard(struct ui *ui)
{
    ui->dialog.guard = GUARD_MENU;
    ui->dialog.selected = NO_ITEM;
}

void confirmation_open(struct ui *ui, const char *question, ...)
{
    char title[sizeof ui->dialog.title];
    FORMAT_ARGUMENTS(title, question);
    dialog_open(ui, DIALOG_MENU, "Down, then Enter: yes  Esc: no", "%s", title);
    ui->dialog.guard = GUARD_CONFIRMATION;
}

void confirmation_add_fact(struct ui *ui, const char *label, const char *text)
{
    dialog_add(ui, label, text)->mark = MARK_FACT;
}

struct menu_item *confirmation_add_answers(struct ui *ui, choice_fn *confirmed)
{
    if (ui->dialog.items.count)
        confirmation_add_fact(ui, "", "");
    ui->dialog.selected = (int)ui->dialog.items.count;
    menu_add(ui, "No", "", NULL)->key = 'n';
    return menu_add(ui, "Yes", "", confirmed);
}

static bool is_selectable(const struct menu_item *item)
{
    return item->mark != MARK_HEADING && item->mark != MARK_FACT;
}

static void choose(struct ui *ui, int index)
{
    struct dialog *dialog = &ui->dialog;
    if (index < 0 || (size_t)index >= dialog->items.count)
        return;
    struct menu_item *item = &dialog->items.items[index];
    if (dialog->stays_open) {
        if (item->choose)
            item->choose(ui, item);
        return;
    }
    /* The choice may open another dialog, so this one goes first; its row_key stays in reach. */
    struct menu_item chosen = *item;
    struct key row_key = dialog->row_key;
    item->label = item->detail = item->value = NULL;
    dialog_close(ui);
    dialog->row_key = row_key;
    if (chosen.choose)
        chosen.choose(ui, &chosen);
    free(chosen.label);
    free(chosen.detail);
    free(chosen.value);
}

static int lines_moved(int key, int page)
{
    const int far = 1 << 24;
    const int moves[][2] = {{INPUT_UP, -1},        {INPUT_DOWN, 1},        {INPUT_WHEEL_UP, -3},
                            {INPUT_WHEEL_DOWN, 3}, {INPUT_PAGE_UP, -page}, {INPUT_PAGE_DOWN, page},
                            {INPUT_HOME, -far},    {INPUT_END, far}};
    array_each(move, moves)
        if ((*move)[0] == key)
            return (*move)[1];
    return 0;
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

/* Digits only select the item with that number, so that "15" passes "1" harmlessly. */
static void type_digit(struct dialog *dialog, char digit)
{
    buffer_add_char(&dialog->typed, digit);
    if (select_number(dialog))
        return;
    buffer_clear(&dialog->typed);
    buffer_add_char(&dialog->typed, digit);
    select_number(dialog);
}

/* A confirmation takes two clicks, so that a double click on the menu before it cannot say Yes. */
void menu_click(struct ui *ui, int index)
{
    bool only_selects = ui->dialog.guard == GUARD_CONFIRMATION && ui->dialog.selected != index;
    ui->dialog.selected = index;
    if (!only_selects)
        choose(ui, index);
}

static bool closes_menu(int key)
{
    return key == INPUT_ESCAPE || key == INPUT_BACKSPACE || key == 'q' || key == INPUT_F(2) ||
           key == INPUT_F(10);
}

/* Returns whether the key is text that a guarded menu does not accept. */
static bool refuse_text(struct ui *ui, int key)
{
    struct dialog *dialog = &ui->dialog;
    bool chooses = key == INPUT_ENTER || (key == ' ' && dialog->stays_open);
    if (dialog->guard == GUARD_NONE || key >= INPUT_UP || closes_menu(key) ||
        (chooses && dialog->selected != NO_ITEM))
        return false;
    dialog->selected = dialog->guard == GUARD_CONFIRMATION ? (int)dialog->items.count - 2 : NO_ITEM;
    ui_say(ui, "Select with the arrow keys, then press Enter. Letters do not choose here, "
               "because pasted text could contain them.");
    return true;
}

void dialog_input(struct ui *ui, int key)
{
    struct dialog *dialog = &ui->dialog;
    bool is_pager = dialog->kind == DIALOG_PAGER;
    int lines = lines_moved(is_pager && key == ' ' ? INPUT_PAGE_DOWN : key, MAX(dialog->rows, 1));
    vector_each(item, &dialog->items) {
        if (item->key == key) {
            choose(ui, (int)(item - dialog->items.items));
            return;
        }
    }
    if (refuse_text(ui, key))
        return;
    if (lines && is_pager)
        dialog->top = MAX(dialog->top + lines, 0);
    else if (lines)
        move_selection(dialog, lines);
    else if (!is_pager && key >= '0' && key <= '9')
        type_digit(dialog, (char)key);
    else if (!is_pager && (key == INPUT_ENTER || key == ' '))
        choose(ui, dialog->selected);
    else if (is_pager || closes_menu(key))
        dialog_close(ui);
}

struct columns {
    int label, detail;
};

static struct columns measure(const struct ui *ui)
{
    struct columns widths = {0};
    vector_each(item, &ui->dialog.items) {
        bool has_box = item->mark == MARK_ON || item->mark == MARK_OFF;
        int label = text_width(&ui->canvas, item->label) + (has_box ? 4 : 0);
        int detail = text_width(&ui->canvas, item->detail);
        if (item->mark != MARK_HEADING)
            widths.label = MAX(widths.label, MIN(label, WIDEST_LABEL) + 2);
        widths.detail = MAX(widths.detail, detail);
    }
    return widths;
}

static void draw_label(struct pen *pen, const struct menu_item *item, bool is_pager)
{
    if (item->mark == MARK_ON || item->mark == MARK_OFF)
        pen_text(pen, item->mark == MARK_ON ? STYLE_GOOD : STYLE_DIM,
                 item->mark == MARK_ON ? "[x] " : "[ ] ");
    pen_text(pen,
             item->mark == MARK_HEADING            ? STYLE_TITLE
             : is_pager || item->mark == MARK_FACT ? STYLE_ACCENT
                                                   : STYLE_TEXT,
             item->label);
}

static void draw_menu(struct ui *ui, struct rect inside, int label_width)
{
    struct dialog *dialog = &ui->dialog;
    if (dialog->selected != NO_ITEM)
        move_selection(dialog, 0);
    dialog->top =
        CLAMP(dialog->top, dialog->selected - inside.height + 1, MAX(dialog->selected - 1, 0));
    for (int i = dialog->top; (size_t)i < dialog->items.count && inside.height > 0; i++) {
        const struct menu_item *item = &dialog->items.items[i];
        struct rect row = cut_top(&inside, 1), detail = row;
        struct pen pen = pen_in(&ui->canvas, *item->detail ? cut_left(&detail, label_width) : row);
        draw_label(&pen, item, false);
        pen = pen_in(&ui->canvas, detail);
        pen_text(&pen, item->mark == MARK_FACT ? STYLE_TEXT : STYLE_DIM, item->detail);
        if (i == dialog->selected)
            canvas_select(&ui->canvas, (struct rect){row.x - 1, row.y, row.width + 2, 1});
        if (is_selectable(item))
            ui_hotspot(ui, (struct hotspot){row, HOT_MENU_ITEM, .line = (size_t)i});
    }
}

/*
 * Draws the lines that are in sight, with details wrapped, and returns how many there are in all.
 */
static int draw_pager(struct ui *ui, struct rect inside, int label_width)
{
    int line = 0;
    vector_each(item, &ui->dialog.items) {
        const char *rest = item->detail;
        do {
            size_t length = wrap_length(&ui->canvas, rest, MAX(inside.width - label_width, 8));
            struct rect row = line++ >= ui->dialog.top ? cut_top(&inside, 1) : (struct rect){0};
            struct pen pen =
                pen_in(&ui->canvas, item->mark == MARK_HEADING ? row : cut_left(&row, label_width));
            if (rest == item->detail)
                draw_label(&pen, item, true);
            pen = pen_in(&ui->canvas, row);
            pen_format(&pen, STYLE_TEXT, "%.*s", (int)length - (length && rest[length - 1] == ' '),
                       rest);
            rest += length;
        } while (*rest);
    }
    return line;
}

void dialog_draw(struct ui *ui, struct rect screen, int footer_y)
{
    struct dialog *dialog = &ui->dialog;
    if (dialog->kind != DIALOG_MENU && dialog->kind != DIALOG_PAGER)
        return;
    struct columns widths = measure(ui);
    int wanted = MAX(widths.label + widths.detail,
                     MAX(text_width(&ui->canvas, dialog->title), (int)strlen(dialog->hint)));
    struct rect box = {.width = MIN(MIN(wanted + 4, WIDEST_DIALOG), screen.width)};
    int lines = dialog->kind == DIALOG_MENU
                    ? (int)dialog->items.count
                    : draw_pager(ui, (struct rect){.width = box.width - 4}, widths.label);
    box.height = MIN(lines + 2, screen.height - (screen.height > 12 ? 2 : 0));
    box.x = (screen.width - box.width) / 2;
    box.y = (screen.height - box.height) / 2;
    if (screen.height > 12)
        box.height = MIN(box.height, footer_y - box.y);

    canvas_fill(&ui->canvas, box, BLANK, STYLE_TEXT);
    struct panel panel = draw_panel(&ui->canvas, box, dialog->title, true);
    ui->hotspots.count = 0;
    ui_hotspot(ui, (struct hotspot){screen, HOT_KEY, .key = INPUT_ESCAPE});
    ui_hotspot(ui, (struct hotspot){box, HOT_KEY});
    dialog->rows = panel.inside.height;
    dialog->top = CLAMP(dialog->top, 0, lines - dialog->rows);
    if (dialog->kind == DIALOG_MENU)
        draw_menu(ui, panel.inside, widths.label);
    else
        draw_pager(ui, panel.inside, widths.label);
    pen_format(&panel.bottom, STYLE_DIM, " %s ", dialog->hint);
    if (dialog->top + dialog->rows < lines)
        panel_note(&panel.bottom, STYLE_ACCENT, ui->canvas.ascii ? "more v" : "more ▾");
}
