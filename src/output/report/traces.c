#include "output/report/traces.h"

#include "output/flame_graph.h"
#include "output/report/msprof_os_runtime.h"
#include "output/report/report.h"
#include "output/trace_text.h"
#include "query/accumulate.h"

static const struct {
    const char *table, *title;
} stack_tables[] = {{"profile", "On a CPU"}, {"offcpu", "Blocked"}};

struct trace_report {
    const struct filter *filter;
    struct snapshot *totals; /* NULL until something has been traced */
    int64_t traced_ns;
    struct flame_graph *graphs[COUNT_OF(stack_tables)];
    struct os_runtime *runtime;
};

struct trace_report *trace_report_new(const struct filter *filter)
{
    struct trace_report *report = xcalloc(1, sizeof *report);
    report->filter = filter;
    report->runtime = os_runtime_new(filter);
    for (size_t i = 0; i < COUNT_OF(stack_tables); i++)
        report->graphs[i] = flame_graph_new(stack_tables[i].table, filter);
    return report;
}

void trace_report_add(struct trace_report *report, const struct snapshot *snapshot)
{
    if (!table_size(snapshot_table(snapshot, "traces")))
        return;
    vector_each(relation, &snapshot->schema->relations)
        if (relation->spec->kind == TABLE_INTERVAL)
            report->totals =
                accumulate_table(report->totals, snapshot, relation->spec->name, report->filter);
    report->totals->interval_ns = report->traced_ns += snapshot->interval_ns;
    os_runtime_add(report->runtime, snapshot);
    array_each(graph, report->graphs)
        flame_graph_add(*graph, snapshot);
}

void trace_report_free(struct trace_report *report)
{
    snapshot_unref(report->totals);
    os_runtime_free(report->runtime);
    array_each(graph, report->graphs)
        flame_graph_free(*graph);
    free(report);
}

static struct buffer print_table(const struct trace_report *report, const struct table_spec *spec,
                                 enum format format, int64_t top)
{
    static const struct filter everything;
    struct buffer out = {0};
    struct printer printer;
    if (printer_init(&printer, report->totals->schema,
                     &(struct print_choice){format, spec->name, .top = top}, &everything, &out))
        printer_print(&printer, report->totals, &out);
    printer_free(&printer);
    return out;
}

static void add_section(const struct trace_report *report, const struct table_spec *spec,
                        struct buffer *html)
{
    struct buffer text =
        print_table(report, spec, FORMAT_TEXT, equals(spec->name, "histograms") ? 0 : BUSIEST_ROWS);
    char *rest = strstr(text.bytes, "\n\n"); /* skip the line with the sample's time */
    bool is_list = equals(spec->name, "traces");
    buffer_add_string(html, is_list ? "<h2>What was traced" : "<h2>Traced: ");
    html_text(html, is_list ? "" : spec->name);
    buffer_add_string(html, "</h2><pre>");
    for (const char *line; (line = strsep(&rest, "\n"));) {
        html_text(html, line);
        buffer_repeat(html, '\n', *line != '\0');
    }
    buffer_add_string(html, "</pre>\n");
    buffer_free(&text);
}

/* The page shows the `syscalls` table. Its other breakdowns are only written as CSV. */
static bool is_on_page(const struct table_spec *spec)
{
    static const char *const csv_only[] = {"thread_syscalls", "syscalls_by_call",
                                           "syscalls_by_name"};
    array_each(name, csv_only)
        if (equals(*name, spec->name))
            return false;
    return true;
}

void trace_report_write(const struct trace_report *report, file_callback *write_file, void *context,
                        struct buffer *html)
{
    struct buffer calls = {0};
    if (!report->totals)
        return;
    os_runtime_csv(report->runtime, &calls);
    write_file(context, "os_runtime_statistic", "csv", calls);
    for (size_t i = 0; i < COUNT_OF(stack_tables); i++) {
        struct buffer folded = {0};
        if (flame_graph_folded(report->graphs[i], &folded)) {
            buffer_printf(html, "<h2>%s</h2><figure>", stack_tables[i].title);
            flame_graph_svg(report->graphs[i], html);
            buffer_add_string(html, "</figure>\n");
        }
        write_file(context, stack_tables[i].table, "folded", folded);
    }
    vector_each(relation, &report->totals->schema->relations) {
        const struct table_spec *spec = relation->spec;
        if (spec->kind != TABLE_INTERVAL || relation_has_stacks(relation) ||
            !table_size(report->totals->now[relation->slot]))
            continue;
        write_file(context, spec->name, "csv", print_table(report, spec, FORMAT_CSV, 0));
        if (is_on_page(spec))
            add_section(report, spec, html);
    }
}
