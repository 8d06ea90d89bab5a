/* The Containers tab. */
#include "ui/pages/container_list.h"
#include "ui/pages/counters.h"
#include "ui/pages/process_views.h"

#define LEAST_GRAPH_LINES 8
#define MOST_GRAPH_LINES 13
#define LEAST_PROCESS_LINES 7

enum {
    CONTAINERS,
    CGROUPS
};

static void open_containers(struct ui *ui, struct page *page)
{
    use_container_columns(page_add_list(ui, page, "Containers", "cgroups", ""), ALL_OF_CONTAINERS);
    use_container_columns(page_add_list(ui, page, "Cgroups", "cgroups", ""), ALL_OF_CGROUPS);
    page->lists[CGROUPS]->tree = true;
    struct list *processes = page->state = xcalloc(1, sizeof *processes);
    process_list_init(ui, processes);
    use_process_view(ui, processes, AS_LIST);
}

static void close_containers(struct page *page)
{
    list_free(page->state);
    free(page->state);
}

/* The list takes no keys: it only shows what opening the container would. */
static void draw_processes_of(struct shown_row cgroup, struct page *page, struct rect rect)
{
    struct ui *ui = cgroup.ui;
    struct list *processes = page->state;
    struct filter scope = {0};
    filter_copy(&scope, &page->scope);
    filter_set(&scope.within, text_or(row_fetch(cgroup, "path").text, "/"));
    processes->limit = (size_t)(rect.height - LIST_BORDER_LINES);
    list_build(processes, ui->shown, &scope);
    processes->built_in = ui->generation;
    filter_free(&scope);
    draw_list(ui, processes, rect, false);
}

/* Lines that the list does not need show the selected container. */
static void draw_selected(struct ui *ui, struct page *page, struct rect rect)
{
    struct shown_row cgroup = selected_row(ui, page->lists[page->focus]);
    struct rect whole = rect;
    struct pen pen = pen_in(&ui->canvas, cut_top(&rect, 1));
    pen_format(&pen, STYLE_TITLE, "  %s  ", text_or(row_fetch(cgroup, "name").text, ""));
    if (row_fetch(cgroup, "image").known)
        pen_field(&pen, cgroup, "image", "image");
    pen_field(&pen, cgroup, "up", "age_seconds");

    bool has_processes = rect.height >= LEAST_GRAPH_LINES + LEAST_PROCESS_LINES;
    struct rect band =
        cut_top(&rect, has_processes ? MIN(rect.height - LEAST_PROCESS_LINES, MOST_GRAPH_LINES)
                                     : rect.height);
    if (band.width >= 76)
        draw_flow_panel(cgroup, &disk_flow, "Disk", cut_right(&band, band.width * 3 / 10));
    struct rect memory = cut_right(&band, band.width / 2);
    draw_cgroup_panels(cgroup, band, memory);
    if (has_processes)
        draw_processes_of(cgroup, page, rect);
    ui_action_hotspot(ui, whole, ACTION_OPEN);
}

/*
 * Adds the PMU columns. hwtop counts the busiest cgroups only while these columns are shown, so
 * they must be added before they have any value.
 */
static void add_counter_columns(struct list *list)
{
    static const struct {
        const char *name;
        int priority; /* as in container_list.c */
    } additions[] = {{"ipc", 24},
                     {"cache_miss_percent", 15},
                     {"branch_miss_percent", 13},
                     {"counter_running_percent", 13},
                     {"instructions_per_second", 11}};
    size_t at = 0;
    for (size_t i = 0; i < list->columns.count; i++) {
        const char *name = list->columns.items[i].field->column->name;
        if (equals(name, additions->name))
            return;
        at = equals(name, "throttled_percent") ? i + 1 : at;
    }
    array_each(addition, additions) {
        struct list_column column = {relation_field(list->relation, addition->name),
                                     addition->priority};
        vector_insert(&list->columns, at, column);
        at++;
    }
}

/* Draws one of the two lists. Until the user chooses, that is the tree if no container runs. */
static void draw_containers(struct ui *ui, struct page *page, struct rect rect)
{
    list_refresh(ui, page->lists[CONTAINERS]);
    const struct list *tree = page->lists[CGROUPS], *containers = page->lists[CONTAINERS];
    if (!page->focus_is_chosen && !tree->pinned && !tree->filter.words)
        page->focus = containers->count || containers->filter.words ? CONTAINERS : CGROUPS;
    if (row_peek(system_row(ui), "cycles_per_second").known)
        add_counter_columns(page->lists[page->focus]);

    char empty[96];
    page->lists[CONTAINERS]->empty =
        FORMAT(empty, "No container is running. Press %s for all cgroups.",
               ui_key_name(ui, ACTION_VIEW_TREE).text);
    int spare = rect.height - LIST_BORDER_LINES - (int)MIN(containers->count, INT16_MAX);
    if (page->focus == CONTAINERS && containers->count && spare > LEAST_GRAPH_LINES &&
        rect.width >= 48)
        draw_selected(ui, page, cut_bottom(&rect, spare));
    rank_container_state(page->lists[CONTAINERS]);
    struct panel panel = draw_focused_list(ui, page, rect, ACTION_VIEW_TREE);
    if (page->focus == CONTAINERS)
        note_container_totals(pen_room(&panel.top) >= 36 ? &panel.top : &panel.bottom, containers);
    page->lists[CONTAINERS]->empty = NULL;
}

static void enter_cgroup(struct ui *ui, struct page *page)
{
    const struct text *path = row_fetch(selected_row(ui, ui_list(ui)), "path").text;
    page->focus_is_chosen = true;
    if (path)
        drilldown_push(ui, path->bytes, true);
}

/* The two lists are this tab's only views, so every action for a view switches between them. */
static bool handle_action(struct ui *ui, struct page *page, enum action action)
{
    bool changes_view = action == ACTION_VIEW_TREE || action == ACTION_VIEW_THREADS ||
                        action == ACTION_VIEW_PROGRAMS || action == ACTION_VIEW_USERS ||
                        action == ACTION_VIEW_NEXT;
    if (changes_view)
        ui_focus_next_list(ui);
    return changes_view;
}

const struct page_ops containers_page = {
    .name = "Containers",
    .short_name = "Ctrs",
    .table = "cgroups",
    .open = open_containers,
    .draw = draw_containers,
    .enter = enter_cgroup,
    .handle = handle_action,
    .close = close_containers,
};
