#include "ui/pages/stack_panel.h"

#define PENDING_INTERVAL (150 * MILLISECOND)

/* Until the first reading arrives, the table is absent or has only evidence. */
static bool is_pending(const struct table *table)
{
    const struct missing_reason *reason = table ? table_reason(table, WHOLE_TABLE) : NULL;
    return !table || (reason && reason->code == REASON_PENDING);
}

void request_stacks(struct ui *ui, const int_vector *pids)
{
    if (!pids->count || shows_history(ui))
        return;
    vector_copy(&ui->request.stack_pids, pids);
    slots_add(&ui->request.slots, schema_slot(ui->schema, STACK_TABLE));
    if (!ui->paused && is_pending(snapshot_table(ui->shown, STACK_TABLE)))
        ui->request.interval_ns = MIN(ui->request.interval_ns, PENDING_INTERVAL);
}

void stack_panel_refresh(struct ui *ui, struct stack_panel *panel)
{
    list_refresh(ui, panel->list);
    if (panel->build_count != panel->list->build_count)
        stack_view_update(&panel->view, panel->list);
    panel->build_count = panel->list->build_count;
}

/* The keys that act on a process take it from the list's selection. */
static void select_thread(struct stack_panel *panel)
{
    const struct grouped_thread *thread = stack_view_thread(&panel->view);
    if (thread)
        list_select(panel->list, thread->line);
}

static const char *why_empty(struct ui *ui, const struct stack_panel *panel)
{
    const struct table *table = snapshot_table(ui->shown, STACK_TABLE);
    const char *reason = is_pending(table) ? NULL : table_reason_sentence(table, WHOLE_TABLE);
    if (!is_pending(table) && table_size(table) && panel->list->filter.words)
        return "No thread matches the filter.";
    return reason              ? reason
           : shows_history(ui) ? "No stacks of these processes were taken at this time."
           : ui->setup->takes_no_requests
               ? "Stacks cannot be asked for through a pipe; use hwtop --hosts HOST."
           : ui->paused ? "The screen is paused, so no stacks are shown."
                        : "Reading...";
}

struct pen stack_panel_draw(struct ui *ui, struct stack_panel *panel, struct rect rect,
                            const char *absence)
{
    const struct page *page = ui_page(ui);
    const struct stack_groups *groups = &panel->view.groups;
    const struct table *table = snapshot_table(ui->shown, STACK_TABLE);
    struct surface surface = ui_surface(ui);
    char text[96], age[NUMBER_SIZE];
    bool is_focused = page->lists[page->focus] == panel->list;
    bool is_old = groups->threads.count && groups->age_seconds >= 2;

    struct panel frame = draw_panel(&ui->canvas, rect, is_old ? "Stacks" : "Stacks now",
                                    is_focused && page->list_count > 1);
    if (is_old)
        pen_format(&frame.top, STYLE_WARNING, "read %s earlier ",
                   format_duration(age, groups->age_seconds));
    if (panel->list->filter.words)
        pen_format(&frame.top, STYLE_WARNING, " filter: %s ", panel->list->filter.words);
    panel_note(&frame.bottom, STYLE_DIM,
               FORMAT(text, "%s: %s", ui_key_name(ui, ACTION_VIEW_NEXT).text,
                      panel->view.shows_all_frames ? "fewer native frames" : "all frames"));
    if (!groups->threads.count) {
        draw_paragraph(&ui->canvas, &frame.inside, STYLE_DIM,
                       absence ? absence : why_empty(ui, panel), 0, 4);
        return frame.bottom;
    }
    panel_note(&frame.top, STYLE_DIM,
               FORMAT(text, "%zu thread%s of %zu process%s", groups->threads.count,
                      groups->threads.count == 1 ? "" : "s", groups->processes,
                      groups->processes == 1 ? "" : "es"));
    if (!is_pending(table) && table_reason_sentence(table, WHOLE_TABLE))
        draw_paragraph(&ui->canvas, &frame.inside, STYLE_WARNING,
                       table_reason_sentence(table, WHOLE_TABLE), 0, 2);
    stack_view_draw(&surface, &panel->view, panel->list, frame.inside, is_focused);
    select_thread(panel);
    return frame.bottom;
}

bool stack_panel_handle(struct ui *ui, struct stack_panel *panel, enum action action)
{
    if (action >= ACTION_SEARCH && action <= ACTION_SEARCH_PREVIOUS)
        ui_say(ui, "To find a function or a path in the stacks, filter with %s",
               ui_key_name(ui, ACTION_FILTER).text);
    else if (action >= ACTION_SORT_PREVIOUS && action <= ACTION_SORT_REVERSE)
        ui_say(ui, "Stacks have an order of their own: the unusual ones come first");
    else if (!stack_view_handle(&panel->view, action))
        return false;
    select_thread(panel);
    return true;
}

void stack_panel_click(struct stack_panel *panel, size_t line)
{
    if (panel->view.is_pinned && line == panel->view.selected)
        stack_view_handle(&panel->view, ACTION_OPEN);
    else
        stack_view_select(&panel->view, line);
}
