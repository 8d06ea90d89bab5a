/* Stacks now: the page for a process or a container, and the blocked threads on the Trace tab. */
#include "ui/pages/pages.h"
#include "ui/widgets/stack_view.h"

#define TABLE "thread_stacks"
#define PENDING_INTERVAL (150 * MILLISECOND)
#define MOST_BLOCKED_LINES 4

struct stacks_state {
    struct filter chosen; /* the processes; a process's own key is the page's `row_key` */
    bool with_descendants;
    struct stack_view view;
    uint64_t build_count; /* of the list, when the view was updated */
};

static void add_pids(const struct ui *ui, const struct filter *filter, int_vector *pids)
{
    struct view view = {0};
    view_build(&view, ui->shown, &(struct query){schema_relation(ui->schema, "processes"), filter});
    vector_each(pair, &view.rows)
        vector_push(pids, (int)pair->now->key.id);
    vector_sort(pids, compare_ints);
    view_free(&view);
}

/* Until the first reading arrives, the table is absent or has only evidence. */
static bool is_pending(const struct table *table)
{
    const struct missing_reason *reason = table ? table_reason(table, WHOLE_TABLE) : NULL;
    return !table || (reason && reason->code == REASON_PENDING);
}

static void request_stacks(struct ui *ui, const int_vector *pids)
{
    if (!pids->count || shows_history(ui))
        return;
    vector_copy(&ui->request.stack_pids, pids);
    slots_add(&ui->request.slots, schema_slot(ui->schema, TABLE));
    if (!ui->paused && is_pending(snapshot_table(ui->shown, TABLE)))
        ui->request.interval_ns = MIN(ui->request.interval_ns, PENDING_INTERVAL);
}

/* Finds the page's processes in the sample shown. False if there is none. */
static bool refresh(struct ui *ui, struct page *page)
{
    struct stacks_state *stacks = page->state;
    struct list *list = page->lists[0];
    int_vector *pids = &page->scope.pids;
    if (page->drawn_in != ui->generation) {
        page->drawn_in = ui->generation;
        list_changed(list);
        pids->count = 0;
        if (!page->row_key.id || find_process(ui, page->row_key).now)
            add_pids(ui, &stacks->chosen, pids);
        if (pids->count && stacks->with_descendants)
            add_pids(ui, &(struct filter){.ancestor = (int)page->row_key.id}, pids);
        if (!pids->count)
            vector_push(pids, -1); /* an empty list would keep every row */
    }
    list_refresh(ui, list);
    if (stacks->build_count != list->build_count)
        stack_view_update(&stacks->view, list);
    stacks->build_count = list->build_count;
    return !ints_contain(pids, -1);
}

/* The keys that act on a process take it from the list's selection. */
static void select_thread(struct page *page)
{
    const struct grouped_thread *thread =
        stack_view_thread(&((struct stacks_state *)page->state)->view);
    if (thread)
        list_select(page->lists[0], thread->line);
}

static const char *why_empty(struct ui *ui, const struct page *page, bool has_processes)
{
    const struct table *table = snapshot_table(ui->shown, TABLE);
    const char *reason = is_pending(table) ? NULL : table_reason_sentence(table, WHOLE_TABLE);
    if (!has_processes)
        return shows_history(ui)  ? "The processes are not in this sample."
               : page->row_key.id ? "The process has ended."
                                  : "No process is running there.";
    if (!is_pending(table) && table_size(table) && page->lists[0]->filter.words)
        return "No thread matches the filter.";
    return reason              ? reason
           : shows_history(ui) ? "No stacks of these processes were taken at this time."
           : ui->paused        ? "The screen is paused, so no stacks are shown."
                               : "Reading...";
}

static void draw_key_notes(struct ui *ui, const struct page *page, struct pen *border)
{
    const struct stacks_state *stacks = page->state;
    char note[96];
    panel_note(border, STYLE_DIM,
               FORMAT(note, "%s: %s", ui_key_name(ui, ACTION_VIEW_NEXT).text,
                      stacks->view.shows_all_frames ? "fewer native frames" : "all frames"));
    if (page->row_key.id)
        panel_note(border, STYLE_DIM,
                   FORMAT(note, "%s: %s its descendants", ui_key_name(ui, ACTION_VIEW_TREE).text,
                          stacks->with_descendants ? "without" : "with"));
}

static void draw_stacks(struct ui *ui, struct page *page, struct rect rect)
{
    struct stacks_state *stacks = page->state;
    const struct stack_groups *groups = &stacks->view.groups;
    const struct table *table = snapshot_table(ui->shown, TABLE);
    struct surface surface = ui_surface(ui);
    struct list *list = page->lists[0];
    char text[PAGE_LABEL_SIZE + 32], age[NUMBER_SIZE];
    bool has_processes = refresh(ui, page);
    if (has_processes)
        request_stacks(ui, &page->scope.pids);

    struct panel panel = draw_panel(&ui->canvas, rect, "Stacks now", false);
    if (list->filter.words)
        pen_format(&panel.top, STYLE_WARNING, " filter: %s ", list->filter.words);
    draw_key_notes(ui, page, &panel.bottom);
    if (!groups->threads.count) {
        draw_paragraph(&ui->canvas, &panel.inside, STYLE_DIM, why_empty(ui, page, has_processes), 0,
                       4);
        return;
    }
    panel_note(&panel.top, STYLE_DIM,
               FORMAT(text, "%zu thread%s of %zu process%s", groups->threads.count,
                      groups->threads.count == 1 ? "" : "s", groups->processes,
                      groups->processes == 1 ? "" : "es"));
    if (groups->age_seconds >= 2)
        panel_note(&panel.top, STYLE_WARNING,
                   FORMAT(text, "read %s earlier", format_duration(age, groups->age_seconds)));
    if (!is_pending(table) && table_reason_sentence(table, WHOLE_TABLE))
        draw_paragraph(&ui->canvas, &panel.inside, STYLE_WARNING,
                       table_reason_sentence(table, WHOLE_TABLE), 0, 2);
    stack_view_draw(&surface, &stacks->view, list, panel.inside);
    select_thread(page);
}

static bool handle_action(struct ui *ui, struct page *page, enum action action)
{
    struct stacks_state *stacks = page->state;
    refresh(ui, page);
    if (action == ACTION_VIEW_TREE && page->row_key.id) {
        stacks->with_descendants = !stacks->with_descendants;
        ui_changed(ui);
    } else if (action == ACTION_SEARCH || action == ACTION_SEARCH_NEXT) {
        ui_say(ui, "To find a function or a path in the stacks, filter with %s",
               ui_key_name(ui, ACTION_FILTER).text);
    } else if (action >= ACTION_SORT_PREVIOUS && action <= ACTION_SORT_REVERSE) {
        ui_say(ui, "Stacks have an order of their own: the unusual ones come first");
    } else if (!stack_view_handle(&stacks->view, action)) {
        return action == ACTION_STACKS;
    }
    select_thread(page);
    return true;
}

static void click_line(struct ui *ui, struct page *page, size_t line)
{
    struct stack_view *view = &((struct stacks_state *)page->state)->view;
    refresh(ui, page);
    if (view->is_pinned && line == view->selected)
        stack_view_handle(view, ACTION_OPEN);
    else
        stack_view_select(view, line);
}

static void open_page(struct ui *ui, struct page *page)
{
    struct stacks_state *stacks = page->state = xcalloc(1, sizeof *stacks);
    vector_swap(&stacks->chosen, &page->scope);
    page_add_list(ui, page, "Stacks", TABLE, NULL);
}

static void close_page(struct page *page)
{
    struct stacks_state *stacks = page->state;
    filter_free(&stacks->chosen);
    stack_view_free(&stacks->view);
    free(stacks);
}

const struct page_ops stacks_page = {
    .name = "Stacks",
    .table = TABLE,
    .open = open_page,
    .draw = draw_stacks,
    .handle = handle_action,
    .click = click_line,
    .close = close_page,
};

void open_stacks(struct ui *ui, const struct filter *chosen, struct key process, const char *name)
{
    char label[PAGE_LABEL_SIZE];
    struct page *page =
        ui_open_page(ui, &stacks_page, process, FORMAT(label, "Stacks of %s", name));
    filter_copy(&((struct stacks_state *)page->state)->chosen, chosen);
    refresh(ui, page);
}

static void draw_blocked_groups(struct ui *ui, const struct stack_groups *groups, struct rect *rect)
{
    char note[96];
    int lines = 0, most_lines = MIN(MOST_BLOCKED_LINES, (rect->height - 14) / 3);
    size_t left = groups->threads.count;
    vector_each(group, &groups->all)
        lines += group->class != GROUP_IDLE && lines < most_lines;
    if (!lines)
        return;
    struct panel panel = draw_panel(&ui->canvas, cut_top(rect, lines + 2), "Still blocked", false);
    for (int i = 0; i < lines; i++) {
        struct pen pen = pen_in(&ui->canvas, cut_top(&panel.inside, 1));
        draw_stack_heading(&pen, &groups->all.items[i], true);
        left -= groups->all.items[i].count;
    }
    panel_note(&panel.top, STYLE_DIM, "a trace counts a wait only when it ends");
    panel_note(&panel.bottom, STYLE_DIM,
               FORMAT(note, "%s: stacks", ui_key_name(ui, ACTION_STACKS).text));
    if (left)
        panel_note(&panel.bottom, STYLE_DIM, FORMAT(note, "and %zu more", left));
}

void draw_still_blocked(struct ui *ui, const struct filter *traced, struct rect *rect)
{
    struct filter filter = {0};
    struct stack_groups groups = {0};
    struct view view = {0};
    int_vector pids = {0};
    filter_copy(&filter, traced);
    filter_set(&filter.within, drilldown_path(ui));
    if (filter_has_scope(&filter)) {
        add_pids(ui, &filter, &pids);
        request_stacks(ui, &pids);
        view_build(&view, ui->shown, &(struct query){schema_relation(ui->schema, TABLE), &filter});
        stack_groups_build(&groups, &view, true);
        draw_blocked_groups(ui, &groups, rect);
    }
    stack_groups_free(&groups);
    view_free(&view);
    vector_free(&pids);
    filter_free(&filter);
}
