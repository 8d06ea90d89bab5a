/* Moving between rows, panels and pages. */
#include "ui/input/handlers.h"
#include "ui/pages/finding_links.h"
#include "ui/pages/finding_panel.h"
#include "ui/pages/pages.h"

#define SIDEWAYS_STEP 12

void act_go_to_tab(struct ui *ui, struct command command)
{
    if (command.argument >= 1 && (size_t)command.argument <= ui->tabs.count)
        ui_switch_tab(ui, (size_t)command.argument - 1);
    else
        ui_say(ui, "There is no such tab");
}

void act_step_tab(struct ui *ui, struct command command)
{
    size_t count = ui->tabs.count;
    ui_switch_tab(ui, (ui->tab + (command.action == ACTION_NEXT_TAB ? 1 : count - 1)) % count);
}

static void choose_tab(void *owner, struct menu_item *item)
{
    ui_switch_tab(owner, (size_t)item->number);
}

void act_tab_menu(struct ui *ui, struct command command)
{
    dialog_open(&ui->dialog, DIALOG_MENU, "Go to the tab");
    for (size_t tab = 0; tab < ui->tabs.count; tab++) {
        char label[PAGE_LABEL_SIZE];
        FORMAT(label, "%2zu %s", tab + 1, ui->tabs.items[tab]->ops->name);
        menu_add(&ui->dialog, label, "", choose_tab)->number = (int64_t)tab;
    }
    ui->dialog.selected = (int)ui->tab;
}

void act_move(struct ui *ui, struct command command)
{
    struct list *list = ui_list(ui);
    enum action action = command.action;
    int lines =
        action == ACTION_MOVE_UP || action == ACTION_MOVE_DOWN ? 1 : MAX(list->rows_shown, 1);
    if (!list->count)
        ui_say(ui, "This list has no rows");
    else if (action == ACTION_FIRST_ROW)
        list_unpin(list);
    else if (action == ACTION_LAST_ROW)
        list_select(list, SIZE_MAX);
    else
        list_move(list, action == ACTION_MOVE_UP || action == ACTION_PAGE_UP ? -lines : lines);
}

void act_follow(struct ui *ui, struct command command)
{
    list_move(ui_list(ui), 0);
    ui_say(ui, "The selection follows its row; %s goes back to the top",
           ui_key_name(ui, ACTION_FIRST_ROW).text);
}

void act_sideways(struct ui *ui, struct command command)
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
    int scroll =
        list->scroll + (command.action == ACTION_MOVE_LEFT ? -SIDEWAYS_STEP : SIDEWAYS_STEP);
    list->scroll = CLAMP(scroll, 0, MAX(longest - SIDEWAYS_STEP, 0));
    if (longest <= SIDEWAYS_STEP)
        ui_say(ui, "This list has no long text to scroll");
}

bool has_panels(struct ui *ui)
{
    const struct page *page = ui_page(ui);
    int shown = 0;
    for (int i = 0; i < page->list_count; i++)
        shown += !page->lists[i]->optional || page->lists[i]->count;
    return shown > 1 && page->ops != &containers_page; /* that tab has a hint of its own */
}

void act_next_panel(struct ui *ui, struct command command)
{
    int before = ui_page(ui)->focus;
    ui_focus_next_list(ui);
    if (ui_page(ui)->focus == before)
        ui_say(ui, "This page has only one list");
}

bool can_open(struct ui *ui)
{
    const struct list *list = ui_list(ui);
    return ((ui_page(ui)->ops->enter || list->group_by) && list->count) || has_process(ui);
}

void act_open(struct ui *ui, struct command command)
{
    struct page *page = ui_page(ui);
    struct list *list = ui_list(ui);
    if (!can_open(ui)) {
        ui_say(ui, "%s", list->count ? "These rows have no page to open" : "This list has no rows");
        return;
    }
    list_select(list, list->selected);
    if (page->ops->enter)
        page->ops->enter(ui, page);
    else if (list->group_by)
        open_group(ui, list->group_by,
                   view_value(&list->view, list->selected, list->group_by).text);
    else
        open_process(ui, selected_process(ui));
}

void act_open_files(struct ui *ui, struct command command)
{
    if (!has_process(ui)) {
        ui_say(ui, "Select one process first");
        return;
    }
    if (!ui_page(ui)->ops->is_one_process)
        open_process(ui, selected_process(ui));
    struct page *page = ui_page(ui);
    for (int i = 0; i < page->list_count; i++)
        if (page->lists[i]->relation == schema_relation(ui->schema, "open_files"))
            page->focus = i;
    page->focus_is_chosen = true;
}

static bool is_filtered(const struct list *list)
{
    return list->filter.words || list->filter.by_user;
}

size_t navigation_depth(struct ui *ui)
{
    const struct page *page = ui_page(ui);
    return ui->opened.count + ui->drilldowns.count + is_filtered(page->lists[page->focus]);
}

bool can_go_back(struct ui *ui)
{
    return navigation_depth(ui) || ui->tracing.pid || ui->setup->host.leave;
}

bool back_goes_live(struct ui *ui)
{
    return is_rewound(ui) && navigation_depth(ui) <= ui->playback.live_depth;
}

/* Undoes the latest step first. So the past is left before a page that was opened while live. */
void act_back(struct ui *ui, struct command command)
{
    struct list *list = ui_list(ui);
    if (back_goes_live(ui)) {
        playback_go_live(ui);
    } else if (is_filtered(list)) {
        filter_free(&list->filter);
        list->held.count = 0;
        list_changed(list);
    } else if (ui->opened.count) {
        ui_close_page(ui);
    } else if (drilldown_pop(ui)) {
        return;
    } else if (ui->paused && is_live(ui)) {
        ui_pause(ui, false);
    } else if (has_tags(ui)) {
        act_untag_all(ui, command);
    } else if (ui->setup->host.leave) {
        ui->setup->host.leave(ui->setup->host.context);
    } else {
        list_unpin(list);
    }
}

bool has_finding(struct ui *ui)
{
    return ui_page(ui)->ops == &overview_page && findings_in_scope(ui, NULL, 0);
}

void act_open_finding(struct ui *ui, struct command command)
{
    const struct row *findings[MOST_FINDINGS_SHOWN];
    size_t count = findings_in_scope(ui, findings, COUNT_OF(findings));
    if (count) /* a click gives the finding's place in the panel */
        open_finding(ui,
                     findings[MIN((size_t)command.argument, MIN(count, COUNT_OF(findings)) - 1)]);
    else
        ui_say(ui, "There are no findings");
}
