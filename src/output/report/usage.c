/* The page's tables of usage by container and by user. The figures are those of --summary. */
#include "output/printer.h"
#include "output/report/report.h"

#define TOP_ROWS 30

static const struct usage_header {
    enum usage_column column;
    const char *header;
} headers[] = {
    {USAGE_CPU, "CPU time"},
    {USAGE_CPU_OF_LIMIT, "% of limit"},
    {USAGE_MEAN_MEMORY, "Mean memory"},
    {USAGE_PEAK_MEMORY, "Peak"},
    {USAGE_PEAK_OF_LIMIT, "% of limit"},
    {USAGE_PEAK_AT, "At"},
    {USAGE_READ_BYTES, "Read"},
    {USAGE_WRITTEN_BYTES, "Written"},
    {USAGE_RECEIVED, "Received"},
    {USAGE_SENT, "Sent"},
    {USAGE_CARDS_HELD, "Cards held"},
    {USAGE_CARDS_BUSY, "Busy"},
};

static struct value value_at(const struct view *view, size_t line, enum usage_column column)
{
    const struct relation *usage = schema_relation(view->snapshot->schema, usage_spec.name);
    return view_value(view, line, relation_field(usage, usage_spec.columns[column].name));
}

static bool has_any(const struct view *view, enum usage_column column)
{
    for (size_t line = 0; line < view->lines.count; line++)
        if (value_at(view, line, column).known)
            return true;
    return false;
}

static void write_row(const struct view *view, size_t line, uint64_t columns, struct buffer *out)
{
    char number[NUMBER_SIZE];
    buffer_add_string(out, "\n<tr>");
    html_element(out, "td class=\"wide\"", text_or(value_at(view, line, USAGE_NAME).text, "-"));
    array_each(header, headers) {
        if (!(columns & BIT(header->column)))
            continue;
        bool is_sampled = header->column == USAGE_PEAK_MEMORY &&
                          value_or(value_at(view, line, USAGE_PEAK_SAMPLED), 0) != 0;
        buffer_add_string(out, "<td class=\"n\">");
        html_text(out, value_brief(number, &usage_spec.columns[header->column],
                                   value_at(view, line, header->column)));
        buffer_add_string(out, is_sampled ? "*</td>" : "</td>");
    }
}

static void write_reason(const struct table *usage, enum usage_column column, const char *label,
                         struct buffer *out)
{
    const char *reason = table_reason_sentence(usage, (int)column);
    if (!reason)
        return;
    buffer_printf(out, "<br>%s: ", label);
    html_text(out, reason);
    buffer_add_char(out, '.');
}

static void write_notes(const struct table *usage, struct buffer *out)
{
    buffer_add_string(out, "<p><small>* The peak is sampled, so a higher one may have been missed. "
                           "Mean memory is over the time in which it ran. Memory here includes "
                           "files in use, which the whole machine's figure leaves out.");
    write_reason(usage, USAGE_PEAK_MEMORY, "Memory", out);
    write_reason(usage, USAGE_READ_BYTES, "Read and written", out);
    buffer_add_string(out, "</small></p>\n");
}

static void write_grouping(const struct run_summary *run, enum grouping grouping,
                           struct buffer *out)
{
    const struct snapshot *result = run->results[grouping];
    const struct relation *usage = schema_relation(result->schema, usage_spec.name);
    struct view view = {0};
    uint64_t columns = 0;
    view_build(&view, result, &(struct query){usage, NULL, {relation_field(usage, "cpu_seconds")}});
    buffer_printf(out, "<h2>Usage by %s</h2><table><tr><th>Name</th>", grouping_names[grouping]);
    array_each(header, headers) {
        if (!has_any(&view, header->column))
            continue;
        columns |= BIT(header->column);
        html_element(out, "th class=\"n\"", header->header);
    }
    for (size_t line = 0; line < MIN(view.lines.count, TOP_ROWS); line++)
        write_row(&view, line, columns, out);
    buffer_add_string(out, "</table>\n");
    if (view.lines.count > TOP_ROWS)
        buffer_printf(out, "<p><small>The CSV file has all %zu rows.</small></p>\n",
                      view.lines.count);
    view_free(&view);
}

bool has_usage_by(const struct run_summary *run, enum grouping grouping)
{
    const struct table *usage = snapshot_table(run->results[grouping], usage_spec.name);
    /* A recording of some processes has whole cgroups, which count other processes too. */
    if (grouping == BY_CONTAINERS &&
        (run->subject == OF_JOB ||
         (run->subject == OF_PROCESSES && !filter_picks_processes(run->filter))))
        return false;
    /* One row would only repeat the summary, unless it is one container among other things. */
    return table_size(usage) > 1 ||
           (table_size(usage) && run->subject == OF_MACHINE &&
            !equals(row_string(usage->rows.items[0], USAGE_NAME), NO_CONTAINER_NAME));
}

void write_usage(const struct run_summary *run, struct buffer *out)
{
    const struct table *shown = NULL;
    for (enum grouping grouping = BY_CONTAINERS; grouping <= BY_USERS; grouping++) {
        if (!has_usage_by(run, grouping))
            continue;
        write_grouping(run, grouping, out);
        shown = snapshot_table(run->results[grouping], usage_spec.name);
    }
    if (shown)
        write_notes(shown, out);
}

struct buffer usage_csv(const struct run_summary *run, enum grouping grouping)
{
    const struct filter everything = {0};
    struct buffer out = {0};
    struct printer printer;
    if (printer_init(&printer, run->totals->schema,
                     &(struct print_choice){FORMAT_CSV, usage_spec.name}, &everything, &out))
        printer_print(&printer, run->results[grouping], &out);
    printer_free(&printer);
    return out;
}
