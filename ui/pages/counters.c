/* The Counters tab: hardware counters or, without a PMU, the kernel's software events. */
#include "ui/pages/counters.h"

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
    page_add_list(ui, page, "Counts", "counters",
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

/* A column keeps its graph while any recent value is known, even if the current one is not. */
static bool has_graph_values(struct shown_row row, const char *name)
{
    if (!row_has_column(row, name))
        return false;
    struct graph graph = row_graph(row, name, STYLE_TEXT);
    for (int back = 0; back < SERIES_LENGTH; back++)
        if (series_value(graph.store, graph.series, back) >= 0)
            return true;
    return row_fetch(row, name).known;
}

static void draw_graphs(struct shown_row row, const char *row_label, struct rect band)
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
        if (count < most && (choice == choices || has_graph_values(row, choice->column)))
            chosen[count++] = choice;
    for (int i = 0; i < count; i++) {
        struct graph graph = row_graph(row, chosen[i]->column, chosen[i]->style);
        graph.least_top = chosen[i]->least_top;
        struct panel panel = draw_graph_panel(row, chosen[i]->title, chosen[i]->column, graph,
                                              cut_left(&band, band.width / (count - i)));
        if (i == 0)
            pen_format(&panel.bottom, STYLE_DIM, " %s ", row_label);
    }
}

/*
 * Returns the selected row, or else the cgroup in scope, or else the whole system. The result has
 * no relation if the graphs are to show events instead.
 */
static struct shown_row row_to_graph(struct ui *ui, struct page *page, bool rows_only,
                                     char row_label[PAGE_LABEL_SIZE])
{
    struct list *list = page->lists[page->focus];
    struct shown_row row = selected_row(ui, list), cgroup = scope_cgroup(ui);
    if (page->focus == EVENTS || (rows_only && (page->focus == CPUS || !row.pair.now)))
        return (struct shown_row){ui};
    if (!row.pair.now || (!list->pinned && page->focus != SOCKETS && !rows_only)) {
        format_into(row_label, PAGE_LABEL_SIZE, "%s", cgroup.relation ? "this cgroup" : "system");
        return cgroup.relation ? cgroup : system_row(ui);
    }
    if (page->focus == PROCESSES) {
        process_label(row_label, ui, row.pair);
        if (list->pinned) /* keep counting it even when it is not among the busiest */
            vector_push(&ui->request.focus, (int)row.key.id);
    } else {
        format_into(row_label, PAGE_LABEL_SIZE, "%s %d", page->focus == CPUS ? "CPU" : "socket",
                    (int)row.key.id);
    }
    return row;
}

static void draw_figures(struct shown_row row, struct rect *rect)
{
    if (rect->height < 12)
        return;
    struct rect line = cut_top(rect, 1);
    cut_left(&line, 2);
    draw_counter_line(row, line);
}

static struct shown_row event_at(struct ui *ui, const struct list *events, size_t line)
{
    struct row_pair pair = view_row_pair(&events->view, line);
    return (struct shown_row){ui, events->relation, pair.now->key, pair};
}

static void draw_event_graph(struct shown_row event, enum style style, struct rect rect)
{
    char rate[NUMBER_SIZE];
    const char *title = text_or(row_fetch(event, "event").text, "-");
    const char *figure = row_fetch_text(rate, event, "count_per_second");
    struct graph graph = row_graph(event, "count_per_second", style);
    graph.least_top = 125;
    struct panel panel = draw_graph_panel(event, title, "count_per_second", graph, rect);
    if (text_width(panel.top.canvas, title) + text_width(panel.top.canvas, figure) + 4 >=
        rect.width)
        pen_format(&panel.bottom, STYLE_TEXT, " %s", figure);
    pen_format(&panel.bottom, STYLE_DIM, " %s ",
               text_or(row_fetch(event, "name").text, text_or(row_fetch(event, "scope").text, "")));
}

/* Draws as many events of one target as fit, starting at the selected row or the first one. */
static void draw_event_graphs(struct ui *ui, const struct list *events, struct rect band)
{
    static const enum style styles[MOST_GRAPHS] = {STYLE_CPU, STYLE_KERNEL, STYLE_MEMORY,
                                                   STYLE_CACHE, STYLE_IN};
    size_t first = events->pinned ? events->selected : 0, end = first + 1;
    size_t most = (size_t)CLAMP(band.width / NARROWEST_GRAPH, 1, MOST_GRAPHS);
    while (end < MIN(events->count, first + most) &&
           event_at(ui, events, end).key.id == event_at(ui, events, first).key.id)
        end++;
    for (size_t line = first; line < end; line++)
        draw_event_graph(event_at(ui, events, line), styles[line - first],
                         cut_left(&band, band.width / (int)(end - line)));
}

static void draw_cause(struct ui *ui, const char *cause, struct rect *rect)
{
    char text[768];
    const struct field *faults = schema_field(ui->schema, "cpu_counters", "page_faults_per_second");
    const char *also = faults && ui->shown->now[faults->slot] && !ui_page(ui)->lists[CPUS]->count
                           ? field_missing_sentence(ui->shown, faults)
                           : NULL;
    if (also && !equals(also, cause))
        FORMAT(text, "No hardware counters: %s. The system's software events: %s.", cause, also);
    else
        FORMAT(text, "No hardware counters%s: %s.", also ? " for the system" : "", cause);
    draw_paragraph(&ui->canvas, rect, STYLE_WARNING, text, 1, MIN(4, rect->height / 4));
}

/* Replaces a list's columns. `columns` is as for list_init. */
static void use_columns(struct ui *ui, struct list *list, const char *columns)
{
    struct list model;
    list_init(&model, ui->schema, "", list->relation ? list->relation->spec->name : "", columns);
    if (model.columns.count != list->columns.count) {
        vector_swap(&model.columns, &list->columns);
        list->layout_width = 0;
    }
    list_free(&model);
}

/* Keeps only the rows that have a value in this column. NULL keeps all rows. */
static void keep_only(struct list *list, const char *column)
{
    if (list->only_with != column)
        list_changed(list);
    list->only_with = column;
}

static const char *no_counters_reason(struct shown_row system)
{
    const struct field *ipc = relation_field(system.relation, "ipc");
    bool counts = row_peek(system, "cycles_per_second").known;
    const struct text *note = row_peek(system, "counter_note").text;
    if (!ipc || !system.ui->shown->now[ipc->slot])
        return system.ui->shown->interval_ns ? "they are not in this recording" : NULL;
    return counts ? NULL : text_or(note, NULL);
}

/* Whether any event is counted besides cycles and instructions, which the other lists show. */
static bool has_other_events(struct ui *ui)
{
    const struct field *name = schema_field(ui->schema, "counters", "event");
    const struct table *table = ui->shown->now[name->slot];
    for (size_t i = 0; i < table_size(table); i++) {
        const char *event = row_string(table->rows.items[i], name->index);
        if (!equals(event, "cycles") && !equals(event, "instructions"))
            return true;
    }
    return false;
}

static void choose_lists(struct ui *ui, struct page *page, bool has_hardware)
{
    struct list **lists = page->lists;
    bool has_events = has_other_events(ui);
    use_columns(ui, lists[CPUS], has_hardware ? NULL : SOFTWARE_FIGURES);
    keep_only(lists[CPUS], has_hardware ? NULL : "page_faults_per_second");
    keep_only(lists[SOCKETS], has_hardware ? NULL : "counter_running_percent");
    keep_only(lists[EVENTS], has_events ? NULL : "note");
    keep_only(lists[PROCESSES], "counter_running_percent");
    for (int i = 0; i < page->list_count; i++) {
        list_refresh(ui, lists[i]);
        if (lists[i]->relation)
            slots_add(&ui->request.slots, lists[i]->relation->slot);
    }
    request_field(&ui->request, relation_field(lists[PROCESSES]->relation, "ipc"));
    if (page->focus_is_chosen || lists[page->focus]->pinned || lists[page->focus]->filter.words)
        return;
    if (has_hardware)
        page->focus = has_events ? EVENTS : CPUS;
    else
        page->focus = lists[PROCESSES]->count ? PROCESSES : EVENTS;
}

static void draw_counters(struct ui *ui, struct page *page, struct rect rect)
{
    char row_label[PAGE_LABEL_SIZE];
    const char *cause = no_counters_reason(system_row(ui));
    choose_lists(ui, page, !cause);
    if (cause)
        draw_cause(ui, cause, &rect);
    int height = band_height(rect) * 4 / 5;
    struct shown_row row = row_to_graph(ui, page, cause != NULL, row_label);
    if (row.relation) {
        draw_graphs(row, row_label, cut_top(&rect, height));
        draw_figures(row, &rect);
    } else if (page->lists[EVENTS]->count) {
        draw_event_graphs(ui, page->lists[EVENTS], cut_top(&rect, height));
    }
    stack_lists(ui, page, rect);
}

const struct page_ops counters_page = {
    .name = "Counters",
    .short_name = "PMU",
    .table = "counters",
    .open = open_counters,
    .draw = draw_counters,
};
