/* Prints the comparisons of --verify. */
#include <math.h>

#include "app/doctor/verify.h"
#include "util/unicode.h"
#include "util/units.h"

#define DECIMALS 2

static const char *const verdict_names[VERDICTS] = {"agrees", "differs", "hwtop only", "tool only"};

static const char *status_of(const struct tool_report *report)
{
    if (!report->is_installed)
        return "absent";
    if (count_verdicts(report, DIFFERS))
        return "differs";
    if (*report->failure)
        return "failed";
    return count_verdicts(report, AGREES) ? "agrees" : "not compared";
}

static const char *shown(char out[NUMBER_SIZE], const struct column *column,
                         const struct figure_value *value)
{
    if (isnan(value->number))
        return *value->text ? value->text : "-";
    if (column->unit == UNIT_BYTES)
        return format_into(out, NUMBER_SIZE, "%.0f MiB", value->number / 0x1p20);
    if (column->unit == UNIT_HERTZ)
        return format_into(out, NUMBER_SIZE, "%.0f MHz", value->number / 1e6);
    return format_exact(out, value->number, value->number < 1000 ? DECIMALS : 0);
}

static void add_line(struct buffer *out, const char *const cells[5], const char *reason, bool ascii)
{
    char *line = xformat("  %-9s %-29s %-10s %-14s %s%s%s%s", cells[0], cells[1], cells[2],
                         cells[3], cells[4], *reason ? "  (" : "", reason, *reason ? ")" : "");
    add_displayable(out, line, ascii);
    buffer_add_char(out, '\n');
    free(line);
}

static void add_report_text(struct buffer *out, const struct tool_report *report, bool ascii)
{
    size_t agree = count_verdicts(report, AGREES), differ = count_verdicts(report, DIFFERS);
    if (*report->failure) {
        buffer_printf(out, "\n%s failed: ", report->tool);
        add_displayable(out, report->failure, ascii);
        buffer_add_char(out, '\n');
    }
    if (!report->comparisons.count)
        return;
    buffer_printf(out, "\n%s: %zu of %zu figures agree\n", report->tool, agree, agree + differ);
    add_line(out, (const char *[]){"", "figure", "verdict", "hwtop", report->tool}, "", ascii);
    vector_each(each, &report->comparisons) {
        char ours[NUMBER_SIZE], theirs[NUMBER_SIZE];
        const char *cells[] = {each->subject, each->column->name, verdict_names[each->verdict],
                               shown(ours, each->column, &each->ours),
                               shown(theirs, each->column, &each->theirs)};
        add_line(out, cells, each->reason, ascii);
    }
}

void add_verification_text(struct buffer *out, const struct verification *verification, bool ascii)
{
    size_t absent = 0, agree = 0, differ = 0;
    vector_each(report, &verification->reports) {
        add_report_text(out, report, ascii);
        agree += count_verdicts(report, AGREES);
        differ += count_verdicts(report, DIFFERS);
    }
    buffer_add_char(out, '\n');
    vector_each(report, &verification->reports)
        if (!report->is_installed)
            buffer_printf(out, "%s%s", absent++ ? ", " : "Not installed: ", report->tool);
    buffer_add_string(out, absent ? ".\n" : "");
    if (differ)
        buffer_printf(
            out,
            "%zu of %zu figures differ. If that repeats under a steady load, please report "
            "it with the output of\nhwtop --doctor --verify --format json\n",
            differ, agree + differ);
    else
        buffer_add_string(out, agree ? "All figures that were compared agree.\n"
                                     : "No figure could be compared.\n");
}

static void add_value_json(struct json_writer *json, const char *key,
                           const struct figure_value *value)
{
    if (*value->text)
        json_string(json, key, value->text);
    else
        json_number(json, key, value->number, DECIMALS);
}

void add_verification_json(struct json_writer *json, const struct verification *verification)
{
    json_begin_array(json, "tools");
    vector_each(report, &verification->reports) {
        json_begin_object(json, NULL);
        json_string(json, "tool", report->tool);
        json_string(json, "status", status_of(report));
        json_string(json, "failure", *report->failure ? report->failure : NULL);
        json_string(json, "command", report->command.bytes);
        json_string(json, "output", report->output.bytes);
        json_begin_array(json, "figures");
        vector_each(each, &report->comparisons) {
            json_begin_object(json, NULL);
            json_string(json, "subject", each->subject);
            json_string(json, "figure", each->column->name);
            json_string(json, "verdict", verdict_names[each->verdict]);
            add_value_json(json, "hwtop", &each->ours);
            add_value_json(json, "tool", &each->theirs);
            json_string(json, "reason", *each->reason ? each->reason : NULL);
            json_end_object(json);
        }
        json_end_array(json);
        json_end_object(json);
    }
    json_end_array(json);
}
