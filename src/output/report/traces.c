#include "output/report/traces.h"

#include "output/folded.h"
#include "output/report/flame_graph.h"
#include "output/report/msprof_os_runtime.h"
#include "output/report/report.h"
#include "output/trace_text.h"
#include "query/job_time.h"

static const struct {
    const char *table, *title;
} stack_tables[] = {{"profile", "On a CPU"}, {"offcpu", "Blocked"}};

static struct buffer print_table(const struct run_summary *run, const struct table_spec *spec,
                                 enum format format, int64_t top)
{
    const struct filter everything = {.where = run->filter->where};
    struct buffer out = {0};
    struct printer printer;
    if (printer_init(&printer, run->totals->schema,
                     &(struct print_choice){format, spec->name, .top = top}, &everything, &out))
        printer_print(&printer, run->totals, &out);
    printer_free(&printer);
    return out;
}

static void add_section(const struct run_summary *run, const struct table_spec *spec,
                        struct buffer *html)
{
    struct buffer text =
        print_table(run, spec, FORMAT_TEXT, equals(spec->name, "histograms") ? 0 : BUSIEST_ROWS);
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

static void write_stacks(const struct run_summary *run, file_callback *write_file, void *context,
                         struct buffer *html)
{
    struct flame flame = {0};
    struct view view = {0};
    bool has_graph = false;
    array_each(stacks, stack_tables) {
        const struct relation *relation = schema_relation(run->totals->schema, stacks->table);
        struct buffer folded = {0};
        view_build(&view, run->totals, &(struct query){relation});
        flame_build(&flame, &view, relation);
        if (!flame.stacks.count)
            continue;
        has_graph = true;
        html_element(html, "h2", stacks->title);
        write_flame_graph(&flame, html);
        write_folded(&flame, &folded);
        write_file(context, stacks->table, "folded", folded);
    }
    if (has_graph)
        buffer_printf(html, "<script>%s</script>\n", flame_graph_script);
    flame_free(&flame);
    view_free(&view);
}

void write_traces(const struct run_summary *run, file_callback *write_file, void *context,
                  struct buffer *html)
{
    struct buffer calls = {0};
    if (table_size(snapshot_table(run->totals, ACTIVITY_TABLE)))
        write_file(context, ACTIVITY_TABLE, "csv",
                   print_table(run, schema_relation(run->totals->schema, ACTIVITY_TABLE)->spec,
                               FORMAT_CSV, 0));
    if (!table_size(snapshot_table(run->totals, "traces")))
        return;
    os_runtime_csv(run->totals, &calls);
    write_file(context, "os_runtime_statistic", "csv", calls);
    write_stacks(run, write_file, context, html);
    vector_each(relation, &run->totals->schema->relations) {
        const struct table_spec *spec = relation->spec;
        if (!spec_is_trace(spec) || relation_has_stacks(relation) ||
            !table_size(run->totals->now[relation->slot]))
            continue;
        write_file(context, spec->name, "csv", print_table(run, spec, FORMAT_CSV, 0));
        if (is_on_page(spec))
            add_section(run, spec, html);
    }
}
