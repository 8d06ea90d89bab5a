#include "ui/pages/lists.h"

#include "ui/pages/list_cells.h"
#include "ui/widgets/widgets.h"

#define EMPTY_SIZE 320
#define HEIGHT_FOR_DETAILS 34

static const char *why_empty(char out[EMPTY_SIZE], const struct ui *ui, const struct list *list)
{
    const struct table *table = list->relation ? ui->shown->now[list->relation->slot] : NULL;
    if (!table)
        return ui->paused || ui->playback.in_history || !list->relation ||
                       ui->setup->takes_no_requests
                   ? "Not collected"
                   : "Reading...";
    struct mistake mistake;
    if (expression_has_mistake(list->filter.words, list->relation, false, &mistake))
        return format_into(out, EMPTY_SIZE, "Nothing matches; at character %zu of the filter: %s",
                           mistake.character, mistake.sentence);
    if (list->filter.words || list->filter.by_user)
        return format_into(out, EMPTY_SIZE, "Nothing matches; %s clears the filter",
                           ui_key_name(ui, ACTION_BACK).text);
    if (has_cgroup_scope(ui) && equals(list->relation->spec->name, "cgroups"))
        return "There is none inside the chosen cgroup";
    const char *reason = table_reason_sentence(table, WHOLE_TABLE);
    return reason ? reason : list->empty ? list->empty : "Nothing to show";
}

/* Whether the screen is limited to a cgroup, but this list's rows belong to no cgroup. */
static bool ignores_scope(const struct ui *ui, const struct list *list)
{
    return list->relation && has_cgroup_scope(ui) && !filter_can_narrow(list->relation) &&
           list->relation->spec->kind != TABLE_INTERVAL;
}

static void request_columns(struct ui *ui, const struct list *list)
{
    slots_add(&ui->request.slots, list->relation->slot);
    expression_request(list->filter.words, list->relation, &ui->request);
    vector_each(column, &list->columns)
        if (column->shown)
            request_field(&ui->request, column->field);
}

/* Asks the sampler to check the visible processes in every sample, and keeps their graphs. */
static void watch_visible_rows(struct ui *ui, const struct list *list)
{
    const struct field *pid_field = relation_find_field(list->relation, "pid");
    bool keeps_graphs = !ui->playback.in_history && equals(list->relation->spec->name, "processes");
    size_t end = MIN(list->count, list->top + (size_t)MAX(list->rows_shown, 0));
    for (size_t line = list->top; line < end; line++) {
        struct row_pair pair = view_row_pair(&list->view, line);
        struct value pid = field_value(ui->shown, pid_field, pair);
        if (pid.known)
            vector_push(&ui->request.watched, to_int(pid));
        if (keeps_graphs)
            retain_process_series(ui, pair);
    }
}

struct panel draw_list_unasked(struct ui *ui, struct list *list, struct rect rect, bool focused)
{
    char empty[EMPTY_SIZE];
    struct special_fields special;
    list_refresh(ui, list);
    struct list_context context = {
        .surface = ui_surface(ui),
        .snapshot = ui->shown,
        .series = ui_series(ui),
        .interval_ns = ui_interval(ui),
        .shows_selection = focused,
        .highlights_border = focused && ui_page(ui)->list_count > 1,
        .is_narrowed = filter_has_scope(&ui_page(ui)->scope) || drilldown_path(ui) ||
                       list->filter.words || list->filter.by_user || ui->setup->filter->where.text,
        .title_note = ignores_scope(ui, list) ? "of the whole machine " : "",
        .where = &ui->setup->filter->where,
        .empty = list->count ? "" : why_empty(empty, ui, list),
    };
    use_special_columns(&context, list, &special, rect.width);
    if (special.container && special.command)
        special.container->is_redundant = drilldown_path(ui) != NULL;
    struct panel panel = list_draw(&context, list, rect);
    special_fields_free(&special);
    return panel;
}

struct panel draw_list(struct ui *ui, struct list *list, struct rect rect, bool focused)
{
    struct panel panel = draw_list_unasked(ui, list, rect, focused);
    if (list->relation)
        request_columns(ui, list);
    if (list->relation && !list->group_by)
        watch_visible_rows(ui, list);
    return panel;
}

void stack_lists(struct ui *ui, struct page *page, struct rect rect)
{
    int wanted[PAGE_LISTS] = {0}, heights[PAGE_LISTS] = {0}, left = rect.height, last = page->focus;
    for (int step = 0; step < page->list_count; step++) {
        int i = (page->focus + step) % page->list_count; /* the focused list gets room first */
        struct list *list = page->lists[i];
        list_refresh(ui, list);
        list->rows_shown = 0;
        if (step && (left <= LIST_BORDER_LINES || (list->optional && !list->count)))
            continue;
        wanted[i] = LIST_BORDER_LINES + (int)CLAMP(list->count, 1, 1000);
        left -= heights[i] = MIN(LIST_BORDER_LINES + 1, left);
        last = MAX(last, i);
    }
    for (bool growing = true; growing;) {
        growing = false;
        for (int i = 0; i < page->list_count && left > 0; i++) {
            bool grows = heights[i] < wanted[i];
            heights[i] += grows;
            left -= grows;
            growing |= grows;
        }
    }
    heights[last] += left;
    for (int i = 0; i < page->list_count; i++)
        if (heights[i])
            draw_list(ui, page->lists[i], cut_top(&rect, heights[i]), i == page->focus);
}

struct panel draw_focused_list(struct ui *ui, struct page *page, struct rect rect, enum action next)
{
    char note[64];
    struct list *list = page->lists[page->focus];
    for (int i = 0; i < page->list_count; i++)
        page->lists[i]->rows_shown = 0;
    struct panel panel = draw_list(ui, list, rect, true);
    int end = panel.top.end;
    FORMAT(note, "%s: %s", ui_key_name(ui, next).text,
           page->lists[(page->focus + 1) % page->list_count]->title);
    if (panel_note(&panel.top, STYLE_ACCENT, note))
        ui_action_hotspot(ui, (struct rect){panel.top.end, rect.y, end - panel.top.end, 1}, next);
    return panel;
}

static bool is_screen_low(void *ui, struct row_pair row)
{
    return ((struct ui *)ui)->canvas.height < HEIGHT_FOR_DETAILS;
}

struct list *add_detail_list(struct ui *ui, struct page *page, const char *title, const char *table)
{
    struct list *list = page_add_list(ui, page, title, table, NULL);
    list->optional = true;
    list->hides = is_screen_low;
    list->owner = ui;
    return list;
}
