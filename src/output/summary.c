#include "output/summary.h"

#include "findings/incidents/incidents.h"
#include "query/period/baseline.h"
#include "util/unicode.h"

static const struct {
    const char *label, *suffix;
    int total; /* the column with the measure's total, or 0 */
} measures[MACHINE_MEASURES] = {
    [MEASURE_CPU] = {"CPU", "%", MACHINE_CPU_TIME},
    [MEASURE_MEMORY] = {"memory", ""},
    [MEASURE_READ] = {"disk read", "/s", MACHINE_READ_BYTES},
    [MEASURE_WRITE] = {"disk write", "/s", MACHINE_WRITTEN_BYTES},
    [MEASURE_RECEIVE] = {"network in", "/s", MACHINE_RECEIVED_BYTES},
    [MEASURE_TRANSMIT] = {"network out", "/s", MACHINE_SENT_BYTES},
    [MEASURE_CARD_BUSY] = {"cards busy", "%"},
    [MEASURE_CARD_MEMORY] = {"card memory", ""},
};

struct page {
    const struct printer *printer;
    const struct snapshot *result;
    const struct summary_heading *heading;
    struct buffer *out;
};

static void add_period(struct buffer *out, const struct period *period)
{
    char from[TIME_TEXT_SIZE], to[TIME_TEXT_SIZE], length[NUMBER_SIZE], count[NUMBER_SIZE];
    format_local(from, "%F %T", period->from_ns);
    format_local(to, "%F %T %Z", period->to_ns);
    size_t date = strcspn(from, " ") + 1;
    buffer_printf(out, "%s to %s  %s in %s sample%s", from,
                  strncmp(from, to, date) ? to : to + date,
                  format_duration(length, to_seconds(period->covered_ns)),
                  format_grouped(count, (double)period->samples), period->samples == 1 ? "" : "s");
    if (period->gaps)
        buffer_printf(
            out, "; nothing is known of %s in %llu gap%s",
            format_duration(length, fmax(period->clock - to_seconds(period->covered_ns), 0)),
            (unsigned long long)period->gaps, period->gaps == 1 ? "" : "s");
    buffer_add_char(out, '\n');
}

static void add_scope(const struct page *page, const char *label, const char *filter)
{
    if (!filter || !*filter)
        return;
    buffer_add_string(page->out, label);
    add_displayable(page->out, filter, page->printer->ascii);
    buffer_add_char(page->out, '\n');
}

static void add_heading(const struct page *page)
{
    struct buffer filter = {0};
    add_displayable(page->out, host_name(page->printer->host, page->result, "-"),
                    page->printer->ascii);
    buffer_add_string(page->out, "  ");
    add_period(page->out, page->heading->period);
    if (page->heading->baseline) {
        buffer_add_string(page->out, "The baseline (WAS) is ");
        add_period(page->out, page->heading->baseline);
    }
    filter_describe(page->printer->filter, &filter);
    add_scope(page, "Only ", filter.bytes);
    add_scope(page, "Recorded with ", page->heading->recorded_filter);
    buffer_free(&filter);
}

static void add_figure(struct buffer *out, const struct row *row, int column, const char *suffix)
{
    const struct column *declared = &machine_spec.columns[column];
    char number[NUMBER_SIZE], cell[2 * NUMBER_SIZE];
    struct value value = {row_has(row, column), .number = (double)row_number(row, column)};
    value.number *= declared->scale != 0 ? declared->scale : 1;
    buffer_printf(
        out, " %9s",
        FORMAT(cell, "%s%s", value_brief(number, declared, value), value.known ? suffix : ""));
}

static void add_measure(const struct page *page, const struct row *row, const struct row *baseline,
                        int measure)
{
    char time[TIME_TEXT_SIZE] = "-";
    int total = measures[measure].total, peak_ns = MACHINE_COLUMN(measure, MACHINE_PEAK_NS);
    buffer_printf(page->out, "%-13s", measures[measure].label);
    for (int figure = MACHINE_MEAN; figure <= MACHINE_PEAK; figure++) {
        add_figure(page->out, row, MACHINE_COLUMN(measure, figure), measures[measure].suffix);
        if (baseline)
            add_figure(page->out, baseline, MACHINE_COLUMN(measure, figure),
                       measures[measure].suffix);
    }
    if (row_has(row, peak_ns))
        format_in_period(time, page->heading->period, row_number(row, peak_ns));
    buffer_printf(page->out, "  %-*s", total ? 11 : 0, time);
    if (total)
        add_figure(page->out, row, total, "");
    if (total && baseline)
        add_figure(page->out, baseline, total, "");
    buffer_add_char(page->out, '\n');
}

static void add_watt_hours(struct buffer *out, const struct row *row)
{
    char cell[NUMBER_SIZE] = "-";
    double watt_hours = (double)row_number(row, MACHINE_CARD_ENERGY) *
                        machine_spec.columns[MACHINE_CARD_ENERGY].scale / 3600;
    if (row_has(row, MACHINE_CARD_ENERGY) && watt_hours < 1000)
        FORMAT(cell, "%.*fWh", watt_hours < 10 ? 2 : 0, watt_hours);
    else if (row_has(row, MACHINE_CARD_ENERGY))
        FORMAT(cell, "%.1fkWh", watt_hours / 1000);
    buffer_printf(out, " %9s", cell);
}

/* Energy has only a total, so the columns up to TOTAL stay empty. */
static void add_card_energy(const struct page *page, const struct row *row,
                            const struct row *baseline)
{
    buffer_printf(page->out, "%-*s", baseline ? 66 : 46, "card energy");
    add_watt_hours(page->out, row);
    if (baseline)
        add_watt_hours(page->out, baseline);
    buffer_add_char(page->out, '\n');
}

/* The table has one row and many columns, so text turns it into a line for each measure. */
static void add_machine(const struct page *page, const struct section *section)
{
    const struct row *row = view_row_pair(&section->view, 0).now;
    const struct table *was =
        page->heading->baseline ? snapshot_table(page->result, BASELINE_PREFIX "machine") : NULL;
    const struct row *baseline = table_find_id(was, 0);
    buffer_add_string(page->out,
                      baseline ? "WHOLE MACHINE      MEAN       WAS      PEAK       WAS  AT        "
                                 "      TOTAL       WAS\n"
                               : "WHOLE MACHINE      MEAN      PEAK  AT              TOTAL\n");
    for (int measure = 0; measure < MACHINE_MEASURES; measure++)
        if (measure < MEASURE_CARD_BUSY || row_has(row, MACHINE_COLUMN(measure, MACHINE_PEAK)))
            add_measure(page, row, baseline, measure);
    if (row_has(row, MACHINE_CARD_ENERGY))
        add_card_energy(page, row, baseline);
}

static void add_incident(const struct page *page, const struct row *incident)
{
    const struct period *period = page->heading->period;
    char from[TIME_TEXT_SIZE], to[TIME_TEXT_SIZE] = "the end", span[2 * TIME_TEXT_SIZE + 8];
    int width = (int)strlen(format_in_period(from, period, incident_start_ns(incident)));
    if (row_has(incident, INCIDENT_END_NS))
        format_in_period(to, period, row_number(incident, INCIDENT_END_NS));
    buffer_printf(page->out, "%-*s  %-8s  ", 2 * width + 4,
                  equals(from, to) ? from : FORMAT(span, "%s to %s", from, to),
                  severity_name(incident_severity(incident)));
    add_displayable(page->out, row_string(incident, INCIDENT_TEXT), page->printer->ascii);
    buffer_add_char(page->out, '\n');
}

static void add_incidents(const struct page *page, const struct section *section)
{
    const char *reason =
        table_reason_sentence(page->result->now[section->relation->slot], WHOLE_TABLE);
    buffer_add_string(page->out, section->count ? "What happened\n" : "No incidents.\n");
    for (size_t line = 0; line < section->count; line++)
        add_incident(page, view_row_pair(&section->view, line).now);
    if (reason)
        buffer_printf(page->out, "# incidents: %s\n", reason);
}

/* Side by side, there is room only for the main figures. */
static void keep_main_figures(struct section *section)
{
    for (size_t i = section->fields.count; i--;)
        if (section->fields.items[i]->column->priority < 14)
            vector_remove(&section->fields, i);
}

static void add_table(const struct page *page, struct section *section)
{
    const struct table_spec *spec = section->relation->spec;
    bool is_usage = equals(spec->name, usage_spec.name);
    if (page->heading->limits_rows && order_descends(&section->order))
        section->count = MIN(section->count, SUMMARY_ROWS);
    if (is_usage)
        buffer_printf(page->out, "Who used it, by %s\n", grouping_names[page->heading->grouping]);
    if (is_usage && section->by_default && page->heading->baseline)
        keep_main_figures(section);
    print_text_section(page->out, section, page->result, page->printer->ascii);
    if (section->count < section->view.lines.count && page->heading->limits_rows)
        buffer_printf(page->out, "# %s: --top %zu shows all rows\n", spec->name,
                      section->view.lines.count);
}

static void print_summary_text(const struct page *page)
{
    buffer_repeat(page->out, '\n', printer_continues(page->printer));
    add_heading(page);
    vector_each(section, &page->printer->sections) {
        const char *name = section->by_default ? section->relation->spec->name : "";
        if (section->if_any && !section->count)
            continue;
        buffer_add_char(page->out, '\n');
        if (equals(name, machine_spec.name) && section->count)
            add_machine(page, section);
        else if (equals(name, incident_spec.name))
            add_incidents(page, section);
        else
            add_table(page, section);
    }
}

static void add_json_period(struct json_writer *json, const char *prefix,
                            const struct period *period)
{
    char time[TIME_TEXT_SIZE], key[64];
    json_string(json, FORMAT(key, "%sfrom", prefix), format_utc(time, period->from_ns));
    json_string(json, FORMAT(key, "%sto", prefix), format_utc(time, period->to_ns));
    json_number(json, FORMAT(key, "%scovered_seconds", prefix), to_seconds(period->covered_ns), 6);
    json_unsigned(json, FORMAT(key, "%ssamples", prefix), period->samples);
    json_unsigned(json, FORMAT(key, "%sgaps", prefix), period->gaps);
    json_unsigned(json, FORMAT(key, "%sreboots", prefix), period->reboots);
}

static void print_summary_json(const struct page *page)
{
    struct json_writer json = {page->out};
    json_begin_object(&json, NULL);
    json_string(&json, "host", host_name(page->printer->host, page->result, NULL));
    add_json_period(&json, "", page->heading->period);
    if (page->heading->baseline)
        add_json_period(&json, BASELINE_PREFIX, page->heading->baseline);
    json_string(&json, "by", grouping_names[page->heading->grouping]);
    print_json_sections(page->printer, page->result, &json);
    json_end_object(&json);
    json_end_line(&json);
}

/* The largest changes go first. Functions are shown only if both periods have stacks. */
static void prepare_comparison(struct printer *printer, const struct snapshot *result)
{
    vector_each(section, &printer->sections) {
        const struct field *change = relation_find_field(section->relation, CHANGE_COLUMN);
        if (change && section->order.busiest)
            section->order.field = change;
        if (change && !result->now[change->slot]) {
            section->if_any = true;
            section->limit = 0;
        }
    }
}

void print_summary(struct printer *printer, const struct snapshot *result,
                   const struct summary_heading *heading, struct buffer *out)
{
    struct page page = {printer, result, heading, out};
    if (heading->baseline)
        prepare_comparison(printer, result);
    if (printer->format != FORMAT_TEXT && printer->format != FORMAT_JSON) {
        printer_print(printer, result, out);
        return;
    }
    printer_build_views(printer, result);
    if (printer->format == FORMAT_JSON)
        print_summary_json(&page);
    else
        print_summary_text(&page);
    printer_count_sample(printer);
}
