/* The Counters tab: what the cores got done; without a PMU, the kernel's software events. */
#include "ui/screens/counters.h"

#include "ui/narrowing.h"

#define NARROWEST_GRAPH 25
#define MOST_GRAPHS 5

#define FIGURES                                                                            \
    "cache_miss_percent,branch_miss_percent,counter_running_percent,counter_note,"         \
    "instructions_per_second,real_frequency_hertz,cache_misses_per_thousand_instructions," \
    "container,user,backend_stall_percent,frontend_stall_percent"
#define SOFTWARE_FIGURES                                                            \
    "cpu,context_switches_per_second,page_faults_per_second,migrations_per_second," \
    "major_faults_per_second,real_frequency_hertz"

enum {
    CPUS,
    SOCKETS,
    EVENTS,
    PROCESSES
};

static void open_counters(struct ui *ui, struct page *page)
{
    page_add_list(ui, page, "CPUs", "cpu_counters", NULL);
    page_add_list(ui, page, "Sockets", "sockets", NULL);
    page_add_list(ui, page, "Events", "counters",
                  "event,count_per_second,scope,target,name,note,unit,running_percent");
    page_add_list(ui, page, "Processes", "processes", "pid,ipc,cpu_percent,command," FIGURES);
    for (int i = 0; i < page->list_count; i++)
        page->lists[i]->optional = true;
}

struct graph_choice {
    const char *title, *column;
    enum style style;
    double least_top;
};

/* A figure that is unknown just now keeps its place; one that cannot be had leaves it to others. */
static bool is_offered(struct subject subject, const char *name)
{
    const struct field *field = relation_field(subject.relation, name);
    struct graph graph = subject_graph(subject, name, STYLE_TEXT);
    for (int back = 0; field && back < HISTORY_LENGTH; back++)
        if (history_value(graph.history, graph.series, back) >= 0)
            return true;
    return subject_value(subject, name).known;
}

static void draw_graphs(struct subject subject, const char *whose, struct rect band)
{
    static const struct graph_choice choices[] = {
        {"IPC", "ipc", STYLE_CPU, 2},
        {"Memory", "memory_bytes_per_second", STYLE_MEMORY, 0x1p30},
        {"LLC miss", "cache_miss_percent", STYLE_CACHE, 25},
        {"Power", "package_power_watts", STYLE_WARNING, 25},
        {"Branch miss", "branch_miss_percent", STYLE_KERNEL, 2},
        {"Clock", "real_frequency_hertz", STYLE_IN, 1e9},
        {"Instructions", "instructions_per_second", STYLE_OUT, 1e6},
    };
    const struct graph_choice *chosen[MOST_GRAPHS];
    int count = 0, most = CLAMP(band.width / NARROWEST_GRAPH, 1, MOST_GRAPHS);
    array_each(choice, choices)
        if (count < most && (choice == choices || is_offered(subject, choice->column)))
            chosen[count++] = choice;
    for (int i = 0; i < count; i++) {
        struct graph graph = subject_graph(subject, chosen[i]->column, chosen[i]->style);
        graph.least_top = chosen[i]->least_top;
        struct panel panel = draw_graph_panel(subject, chosen[i]->title, chosen[i]->column, graph,
                                              cut_left(&band, band.width / (count - i)));
        if (i == 0)
            pen_format(&panel.bottom, STYLE_DIM, " %s ", whose);
    }
}

/* The row that the user has chosen, or else the cgroup that is opened, or else the machine. */
static struct subject graphed(struct ui *ui, struct page *page, char whose[PROCESS_LABEL_SIZE])
{
    struct list *list = page->lists[page->focus];
    struct subject row = selected_subject(ui, list), cgroup = narrowed_subject(ui);
    if (!row.record.now || page->focus == EVENTS || (!list->pinned && page->focus != SOCKETS)) {
        format_into(whose, PROCESS_LABEL_SIZE, cgroup.relation ? "this cgroup" : "system");
        return cgroup.relation ? cgroup : system_subject(ui);
    }
    if (page->focus == PROCESSES) {
        process_label(whose, ui, row.record);
        vector_push(&ui->request.focus, (int)row.key.id);
    } else {
        format_into(whose, PROCESS_LABEL_SIZE, "%s %d", page->focus == CPUS ? "CPU" : "socket",
                    (int)row.key.id);
    }
    return row;
}

static void draw_system_line(struct subject subject, struct rect *rect)
{
    if (rect->height < 12)
        return;
    struct rect line = cut_top(rect, 1);
    cut_left(&line, 2);
    draw_counter_line(subject, line);
}

/* The first few events, which are the machine's unless it may not be counted. */
static void draw_event_graphs(struct ui *ui, struct list *events, struct rect band)
{
    static const enum style styles[MOST_GRAPHS] = {STYLE_CPU, STYLE_KERNEL, STYLE_MEMORY,
                                                   STYLE_CACHE, STYLE_IN};
    size_t first = events->pinned ? events->selected : 0;
    int count = (int)MIN(events->count - first, (size_t)CLAMP(band.width / NARROWEST_GRAPH, 1, 4));
    for (int i = 0; i < count; i++) {
        struct record record = view_record(&events->view, first + (size_t)i);
        struct subject event = {ui, events->relation, record.now->key, record};
        struct graph graph = subject_graph(event, "count_per_second", styles[i]);
        graph.least_top = 125;
        struct panel panel =
            draw_graph_panel(event, text_or(subject_value(event, "event").text, "-"),
                             "count_per_second", graph, cut_left(&band, band.width / (count - i)));
        const char *scope = text_or(subject_value(event, "scope").text, "");
        pen_format(&panel.bottom, STYLE_DIM, " %s ",
                   text_or(subject_value(event, "name").text, scope));
    }
}

static void draw_cause(struct ui *ui, const char *cause, struct rect *rect)
{
    char text[512];
    FORMAT(text, "No hardware counters for the system: %s.", cause);
    draw_paragraph(&ui->canvas, rect, STYLE_WARNING, text, 1, MIN(3, rect->height / 4));
}

/* Gives a list the columns that it would have had if it had been opened with these. */
static void use_columns(struct ui *ui, struct list *list, const char *columns)
{
    struct list model;
    list_init(&model, ui->schema, "", list->relation ? list->relation->spec->name : "", columns);
    if (model.columns.count != list->columns.count) {
        vector_swap(&model.columns, &list->columns);
        list->laid_for = 0;
    }
    list_free(&model);
}

/* Each list has only the rows with something to tell, and leaves the page if there are none. */
static void keep_only(struct list *list, const char *column)
{
    if (list->only_with != column)
        list_changed(list);
    list->only_with = column;
}

static const char *lasting_cause(struct subject system)
{
    const struct field *ipc = relation_field(system.relation, "ipc");
    bool counts = counted_value(system, "cycles_per_second").known;
    const struct text *note = counted_value(system, "counter_note").text;
    if (!ipc || !system.ui->shown->now[ipc->slot])
        return system.ui->shown->interval_ns ? "they are not in this recording" : NULL;
    return counts ? NULL : text_or(note, NULL);
}

static bool has_own_events(struct ui *ui, const struct list *events)
{
    for (size_t line = 0; line < events->count; line++) {
        struct subject row = {ui, events->relation, .record = view_record(&events->view, line)};
        const char *event = text_or(counted_value(row, "event").text, "");
        if (!equals(event, "cycles") && !equals(event, "instructions"))
            return true;
    }
    return false;
}

static void choose_lists(struct ui *ui, struct page *page, bool has_hardware)
{
    static const char *const none = "counter_running_percent";
    struct list **lists = page->lists;
    use_columns(ui, lists[CPUS], has_hardware ? NULL : SOFTWARE_FIGURES);
    keep_only(lists[CPUS], has_hardware ? NULL : "page_faults_per_second");
    keep_only(lists[SOCKETS], has_hardware ? NULL : none);
    keep_only(lists[PROCESSES], "cycles_per_second");
    keep_only(lists[EVENTS], NULL);
    list_refresh(ui, lists[EVENTS]);
    /* The system's cycles and instructions are above already; no row has an unknown scope. */
    if (has_hardware && !has_own_events(ui, lists[EVENTS]))
        keep_only(lists[EVENTS], "note");
    for (int i = 0; i < page->list_count; i++) {
        list_refresh(ui, lists[i]);
        if (lists[i]->relation)
            ui->request.slots |= BIT(lists[i]->relation->slot);
    }
    request_field(&ui->request, relation_field(lists[PROCESSES]->relation, "ipc"));
    if (!page->focus_is_chosen && !lists[page->focus]->pinned)
        page->focus = has_hardware ? CPUS : lists[PROCESSES]->count ? PROCESSES : EVENTS;
}

static void draw_counters(struct ui *ui, struct page *page, struct rect rect)
{
    char whose[PROCESS_LABEL_SIZE];
    const char *cause = lasting_cause(system_subject(ui));
    count_opened_cgroup(ui);
    choose_lists(ui, page, !cause);
    if (cause)
        draw_cause(ui, cause, &rect);
    int height = band_height(rect) * 4 / 5;
    if (!cause || (page->focus == PROCESSES && page->lists[PROCESSES]->pinned)) {
        struct subject subject = graphed(ui, page, whose);
        draw_graphs(subject, whose, cut_top(&rect, height));
        draw_system_line(subject, &rect);
    } else if (page->lists[EVENTS]->count) {
        draw_event_graphs(ui, page->lists[EVENTS], cut_top(&rect, height));
    }
    stack_lists(ui, page, rect);
}

const struct screen counters_screen = {"Counters", "counters", open_counters, draw_counters};
