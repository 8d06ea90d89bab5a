/* Moving between rows, panels and pages. */
#include "ui/input/keymap.h"
#include "ui/state/drilldown.h"

#define SIDEWAYS_STEP 12

void act_tab(struct ui *ui, int key)
{
    size_t count = ui->tabs.count, numbered = key == '0' ? 9 : (size_t)(key - '1');
    if (key == INPUT_TAB || key == INPUT_BACK_TAB)
        ui_switch_tab(ui, (ui->tab + (key == INPUT_TAB ? 1 : count - 1)) % count);
    else if (numbered < count)
        ui_switch_tab(ui, numbered);
}

void act_move(struct ui *ui, int key)
{
    struct list *list = ui_list(ui);
    int lines = key == INPUT_UP || key == INPUT_DOWN ? 1 : MAX(list->rows_shown, 1);
    if (key == INPUT_HOME)
        list_unpin(list);
    else if (key == INPUT_END)
        list_select(list, SIZE_MAX);
    else
        list_move(list, key == INPUT_UP || key == INPUT_PAGE_UP ? -lines : lines);
}

void act_sideways(struct ui *ui, int key)
{
    struct list *list = ui_list(ui);
    int longest = 0;
    size_t end = MIN(list->count, list->top + (size_t)list->rows_shown);
    vector_each(column, &list->columns)
        for (size_t line = list->top; column->field->column->flags & COLUMN_LONG && line < end;
             line++) {
            int width = text_width(&ui->canvas,
                                   text_or(view_value(&list->view, line, column->field).text, ""));
            longest = MAX(longest, width);
        }
    int scroll = list->scroll + (key == INPUT_LEFT ? -SIDEWAYS_STEP : SIDEWAYS_STEP);
    list->scroll = CLAMP(scroll, 0, longest - SIDEWAYS_STEP);
}

void act_next_panel(struct ui *ui, int key)
{
    struct page *page = ui_page(ui);
    page->focus_is_chosen = true;
    for (int tries = 0; tries < page->list_count; tries++) {
        page->focus = (page->focus + 1) % page->list_count;
        if (!ui_list(ui)->optional || ui_list(ui)->count)
            return;
    }
}

bool can_open(struct ui *ui)
{
    const struct list *list = ui_list(ui);
    return ui_page(ui)->ops->enter || (list->group_by && list->count) || has_process(ui);
}

void act_open(struct ui *ui, int key)
{
    struct page *page = ui_page(ui);
    struct list *list = ui_list(ui);
    if (!can_open(ui))
        return;
    list_select(list, list->selected);
    if (page->ops->enter)
        page->ops->enter(ui, page);
    else if (list->group_by)
        open_group(ui, list->group_by,
                   view_value(&list->view, list->selected, list->group_by).text);
    else
        open_process(ui, selected_process(ui));
}

bool can_go_back(struct ui *ui)
{
    const struct list *list = ui_list(ui);
    return ui->opened.count || ui->drilldowns.count || ui->tracing.pid || list->filter.words ||
           list->filter.by_user;
}

void act_back(struct ui *ui, int key)
{
    struct list *list = ui_list(ui);
    if (list->filter.words || list->filter.by_user) {
        filter_free(&list->filter);
        list->held.count = 0;
        list_changed(list);
    } else if (ui->opened.count) {
        ui_close_page(ui);
    } else if (!drilldown_pop(ui)) {
        list_unpin(list);
    }
}
