/* The Containers tab, and the overview's panels when the screen is limited to one cgroup. */
#include "ui/pages/counters.h"

#define FIGURES                                                                         \
    "cpu_percent,memory_bytes,accelerators,throttled_percent,accelerator_busy_percent," \
    "accelerator_memory_bytes,cpu_limit_percent,memory_limit_bytes,"                    \
    "read_bytes_per_second,write_bytes_per_second,"
#define LESSER_FIGURES                                                          \
    "oom_kills,tasks,memory_of_limit_percent,cache_bytes,cpu_pressure_percent," \
    "memory_pressure_percent,io_pressure_percent,swap_bytes,task_limit,"

enum {
    CONTAINERS,
    CGROUPS
};

static void open_containers(struct ui *ui, struct page *page)
{
    struct list *list = page_add_list(
        ui, page, "Containers", "cgroups",
        "container," FIGURES "pod,receive_bytes_per_second,transmit_bytes_per_second,network,"
        "shm_percent," LESSER_FIGURES "namespace,runtime,age_seconds,image");
    list->only_with = "container";

    page_add_list(ui, page, "Cgroups", "cgroups", "name," FIGURES LESSER_FIGURES "runtime")->tree =
        true;
}

/*
 * Adds the PMU columns. hwtop counts the busiest cgroups only while these columns are shown, so
 * they must be added before they have any value.
 */
static void add_counter_columns(struct list *list)
{
    static const struct {
        const char *name;
        int priority; /* the list's other columns count down from COLUMN_LIMIT */
    } additions[] = {{"ipc", 58},
                     {"cache_miss_percent", 50},
                     {"branch_miss_percent", 46},
                     {"counter_running_percent", 46},
                     {"instructions_per_second", 40}};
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
    draw_focused_list(ui, page, rect, ACTION_VIEW_TREE);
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
};

static void draw_cpu(struct shown_row cgroup, struct rect rect)
{
    struct panel panel = draw_panel(&cgroup.ui->canvas, rect, "CPU", false);
    pen_usage(&panel.top, cgroup, "", "cpu_percent", "cpu_limit_percent");
    note_ipc(&panel.top, cgroup);
    note_span(cgroup.ui, &panel);

    struct pen pen = pen_in(&cgroup.ui->canvas, cut_bottom(&panel.inside, 1));
    pen_usage(&pen, cgroup, "tasks", "tasks", "task_limit");
    pen_field(&pen, cgroup, "processes", "processes");
    pen = pen_in(&cgroup.ui->canvas, cut_bottom(&panel.inside, 1));
    pen_field(&pen, cgroup, "throttled", "throttled_percent");
    pen_field(&pen, cgroup, panel.inside.width >= 28 ? "pressure" : "psi", "cpu_pressure_percent");

    struct graph graph = row_graph(cgroup, "cpu_percent", STYLE_CPU);
    graph.top = row_fetch(cgroup, "cpu_limit_percent").number;
    draw_graph(&cgroup.ui->canvas, panel.inside, &graph);
}

static void draw_memory(struct shown_row cgroup, struct rect rect)
{
    struct canvas *canvas = &cgroup.ui->canvas;
    struct panel panel = draw_panel(canvas, rect, "Memory", false);
    pen_usage(&panel.top, cgroup, "", "memory_bytes", "memory_limit_bytes");

    struct pen pen = pen_in(canvas, cut_bottom(&panel.inside, 1));
    pen_field(&pen, cgroup, "OOM kills", "oom_kills");
    pen_field(&pen, cgroup, panel.inside.width >= 28 ? "pressure" : "psi",
              "memory_pressure_percent");
    pen = pen_in(canvas, cut_bottom(&panel.inside, 1));
    if (row_fetch(cgroup, "shm_bytes").known)
        pen_usage(&pen, cgroup, "shm", "shm_bytes", "shm_size_bytes");
    pen_field(&pen, cgroup, "swap", "swap_bytes");
    pen = pen_in(canvas, cut_bottom(&panel.inside, 1));
    pen_field(&pen, cgroup, "anon", "anonymous_bytes");
    pen_field(&pen, cgroup, "cache", "cache_bytes");

    struct value share = row_fetch(cgroup, "memory_of_limit_percent");
    if (share.known)
        draw_meter(canvas, cut_bottom(&panel.inside, 1),
                   &(struct segment){share.number / 100, style_of_fill(share.number, STYLE_MEMORY)},
                   1);
    struct graph graph = row_graph(cgroup, "memory_bytes", STYLE_MEMORY);
    graph.top = row_fetch(cgroup, "memory_limit_bytes").number;
    draw_graph(canvas, panel.inside, &graph);
    if (panel.inside.height)
        note_span(cgroup.ui, &panel);
}

void draw_cgroup_panels(struct shown_row cgroup, struct rect cpu, struct rect memory)
{
    draw_cpu(cgroup, cpu);
    draw_memory(cgroup, memory);
}
