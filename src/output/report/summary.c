/* Makes the few lines that summarise a run, for the terminal and the HTML page. */

#include "model/events.h"
#include "output/report/report.h"
#include "util/unicode.h"

#define SAMPLED "sampled"
#define MAX_ANNOTATIONS_PRINTED 8
#define MAX_TITLE_BYTES 200

static void add_line(summary *lines, const char *label, const char *caveat, const char *format, ...)
    PRINTF_LIKE(4);

static void add_line(summary *lines, const char *label, const char *caveat, const char *format, ...)
{
    char value[1200];
    FORMAT_ARGUMENTS(value, format);
    vector_push(lines, (struct summary_line){xstrdup(label), xstrdup(value), caveat});
}

struct number_text {
    char text[NUMBER_SIZE];
};

static struct number_text in_bytes(double bytes)
{
    struct number_text formatted = {"-"};
    if (!isnan(bytes))
        format_bytes(formatted.text, bytes);
    return formatted;
}

static struct number_text in_seconds(double seconds)
{
    struct number_text formatted = {"-"};
    if (seconds < 600)
        FORMAT(formatted.text, "%.2fs", seconds);
    else if (!isnan(seconds))
        format_duration(formatted.text, seconds);
    return formatted;
}

static const char *reason_for(const struct run_summary *run, const char *name)
{
    const struct field *field = schema_field(run->last->schema, "processes", name);
    return field_reason(run->last, field);
}

char *summary_title(const struct run_summary *run)
{
    struct buffer title = {0};
    if (run->subject == OF_JOB)
        buffer_add_string(&title, text_or(run_summary_text(run, "job", "command", ONLY_ROW), ""));
    else if (run->subject == OF_MACHINE)
        buffer_add_string(&title, text_or(system_value(run->last, "hostname").text, "the machine"));
    else
        filter_describe(run->filter, &title);
    if (run->subject != OF_JOB && run->recorded_filter &&
        !equals(title.bytes, run->recorded_filter))
        buffer_printf(&title, "%s%s", title.length ? " within " : "", run->recorded_filter);
    return title.bytes;
}

static void add_outcome(const struct run_summary *run, summary *lines)
{
    const struct text *signal = run_summary_text(run, "job", "exit_signal", ONLY_ROW);
    const char *state = text_or(run_summary_text(run, "job", "state", ONLY_ROW), "");
    double status = run_summary_number(run, "job", "exit_status", ONLY_ROW);
    const char *caveat =
        equals(state, "ended") ? NULL : "some of the job's processes were still running";
    if (signal)
        add_line(lines, "ended", caveat, "by %s, status %.0f", signal->bytes, status);
    else if (!isnan(status))
        add_line(lines, "ended", caveat, "with status %.0f", status);
    else
        add_line(lines, "ended", NULL, "after the last sample");
}

/*
 * Prefers the kernel's exact total. That total lacks children that were never waited for, so the
 * sampled total is used if it is clearly larger.
 */
static double exact_or_sampled(double exact, double sampled, double slack, const char **caveat)
{
    if (!isnan(exact) && !(sampled > exact * 1.02 + slack))
        return exact;
    *caveat =
        isnan(exact) ? *caveat : "at least this much: a parent did not wait for some children";
    return sampled;
}

/* The total of a rate: seconds of CPU time, or bytes. */
static double amount_of(const struct run_summary *run, enum measure measure, const char **caveat)
{
    double sampled = period_series_total(&run->series[measure]);
    if (measure == USE_CPU)
        return exact_or_sampled(run_summary_job_total(run, "user_seconds") +
                                    run_summary_job_total(run, "system_seconds"),
                                sampled / 100, 0.05, caveat);
    if (measure == USE_READ || measure == USE_WRITE)
        return exact_or_sampled(
            run_summary_job_total(run, measure == USE_READ ? "read_bytes" : "written_bytes"),
            sampled, 65536, caveat);
    return sampled;
}

static double wall_seconds(const struct run_summary *run)
{
    double of_job = run_summary_job_total(run, "wall_seconds");
    return isnan(of_job) ? to_seconds(run->period->covered_ns) : of_job;
}

double summary_mean(const struct run_summary *run, enum measure measure)
{
    if (measure == USE_MEMORY || measure > USE_TRANSMIT || !(wall_seconds(run) > 0))
        return mean_of(run->series[measure].over_time);
    return amount_of(run, measure, &(const char *){0}) * (measure == USE_CPU ? 100 : 1) /
           wall_seconds(run);
}

static void add_times(const struct run_summary *run, summary *lines)
{
    const char *caveat = NULL;
    double wall = wall_seconds(run), cpu = amount_of(run, USE_CPU, &caveat);
    double user = run_summary_job_total(run, "user_seconds"),
           system = run_summary_job_total(run, "system_seconds");
    char parts[96] = "";
    if (cpu == user + system)
        FORMAT(parts, " (%s user, %s system)", in_seconds(user).text, in_seconds(system).text);
    add_line(lines, "wall time",
             run->subject == OF_JOB && run->lacks_part_of_job
                 ? "the samples cover only a part of the job"
                 : NULL,
             "%s", in_seconds(wall).text);
    if (isnan(cpu) || !(wall > 0))
        add_line(lines, "CPU time", "no sample has a CPU time", "-");
    else
        add_line(lines, "CPU time", caveat, "%s%s, %.0f%% of a CPU", in_seconds(cpu).text, parts,
                 summary_mean(run, USE_CPU));
}

static void add_traffic(const struct run_summary *run, summary *lines)
{
    const char *caveat = NULL;
    double read = amount_of(run, USE_READ, &caveat), written = amount_of(run, USE_WRITE, &caveat);
    double received = amount_of(run, USE_RECEIVE, NULL), sent = amount_of(run, USE_TRANSMIT, NULL);
    bool by_tcp = run->subject == OF_JOB || run->subject == OF_PROCESSES;
    add_line(lines, "disk", isnan(read) ? reason_for(run, "read_bytes_per_second") : caveat,
             "%s read, %s written", in_bytes(read).text, in_bytes(written).text);
    add_line(lines, "network",
             isnan(received) ? "no sample found an open connection to measure"
             : by_tcp        ? SAMPLED "; only TCP connections that were open during a sample"
                             : NULL,
             "%s received, %s sent", in_bytes(received).text, in_bytes(sent).text);
}

static double count_named(const struct run_summary *run, const char *event)
{
    vector_each(count, &run->counts)
        if (equals(count->event->bytes, event) && count->any)
            return count->sum;
    return NAN;
}

static void add_counters(const struct run_summary *run, summary *lines)
{
    char number[NUMBER_SIZE], other[NUMBER_SIZE];
    double ipc = count_named(run, "instructions") / count_named(run, "cycles");
    if (!run->counts.count && !isnan(run_summary_job_total(run, "page_faults")))
        add_line(lines, "counters", NULL, "%s page faults, %s context switches",
                 format_grouped(number, run_summary_job_total(run, "page_faults")),
                 format_grouped(other, run_summary_job_total(run, "context_switches")));
    vector_each(count, &run->counts) {
        const char *caveat =
            count->any && !count->all ? "at least this much: some intervals were not counted"
            : count->scaled           ? "an estimate: the counter ran for only part of the time"
                                      : text_or(count->note, NULL);
        add_line(lines, count->event->bytes, caveat, "%s%s%s",
                 count->any ? format_grouped(number, count->sum) : "-", count->unit ? " " : "",
                 text_or(count->unit, ""));
    }
    if (isfinite(ipc))
        add_line(lines, "IPC", NULL, "%.2f", ipc);
}

static void add_cards(const struct run_summary *run, summary *lines)
{
    if (!run->cards.count && table_size(snapshot_table(run->last, "accelerators")))
        add_line(lines, "accelerators", SAMPLED, "none was used");
    vector_each(card, &run->cards) {
        char label[NUMBER_SIZE], busy[NUMBER_SIZE] = "-", energy[2 * NUMBER_SIZE] = "";
        double watt_hours = card->joules / 3600;
        if (watt_hours > 0)
            FORMAT(energy, ", %.*f Wh", watt_hours < 10 ? 2 : 0, watt_hours);
        if (card->busy.weight > 0)
            FORMAT(busy, "%.0f%%", mean_of(card->busy));
        add_line(lines, FORMAT(label, "GPU %.0f", card->index),
                 run->subject == OF_MACHINE ? SAMPLED
                                            : SAMPLED
                     "; busy and energy are for the whole card, while in use",
                 "%s busy, up to %s of memory%s", busy, in_bytes(card->peak_memory).text, energy);
    }
}

void summary_lines(const struct run_summary *run, summary *lines)
{
    char samples[NUMBER_SIZE], missed[NUMBER_SIZE], late[3 * NUMBER_SIZE] = "";
    double missed_ticks =
        value_or(run_summary_total(run->totals, "system", "missed_ticks", (struct key){0}), NAN);
    if (run->subject == OF_JOB)
        add_outcome(run, lines);
    add_times(run, lines);
    add_line(lines, "peak memory", run->peak_caveat, "%s", in_bytes(run->peak_memory).text);
    add_traffic(run, lines);
    add_counters(run, lines);
    add_cards(run, lines);
    if (missed_ticks > 0)
        FORMAT(late, ", and %s more %s skipped because hwtop was late",
               format_grouped(missed, missed_ticks), missed_ticks == 1 ? "was" : "were");
    add_line(lines, "samples", NULL, "%s%s", format_grouped(samples, (double)run->period->samples),
             late);
}

void summary_free(summary *lines)
{
    vector_each(line, lines) {
        free(line->label);
        free(line->value);
    }
    vector_free(lines);
}

char *format_in_run(char out[TIME_TEXT_SIZE], const struct run_summary *run, int64_t wall_ns)
{
    return format_local(out, run->period->clock > 20 * 3600 ? "%m-%d %T" : "%T", wall_ns);
}

/* When a finding held, when its words were true, and what explains it. The caller frees this. */
static char *describe_circumstances(const struct run_summary *run, const struct annotation *finding)
{
    char time[TIME_TEXT_SIZE];
    struct buffer text = {0};
    buffer_printf(&text, "from %s", format_in_run(time, run, finding->from_ns));
    buffer_printf(&text, " to %s",
                  finding->is_open ? "the end" : format_in_run(time, run, finding->to_ns));
    if (finding->as_of_ns)
        buffer_printf(&text, "; as of %s", format_in_run(time, run, finding->as_of_ns));
    if (finding->explained_by)
        buffer_printf(&text, "; explained by %s", finding->explained_by->bytes);
    return text.bytes;
}

static void add_annotations(const struct run_summary *run, summary *lines)
{
    size_t count = 0;
    for (int explained = 0; explained <= 1; explained++) {
        vector_each(finding, &run->annotations) {
            if (!finding->is_finding || (finding->explained_by != NULL) != explained ||
                count++ >= MAX_ANNOTATIONS_PRINTED)
                continue;
            char *circumstances = describe_circumstances(run, finding);
            add_line(lines, "finding", NULL, "%s  [%s]", text_or(finding->text, ""), circumstances);
            free(circumstances);
        }
    }
    size_t findings = count;
    vector_each(event, &run->annotations)
        if (!event->is_finding && severity_named(event->severity) == SEVERITY_CRITICAL &&
            count++ < MAX_ANNOTATIONS_PRINTED)
            add_line(lines, "event", NULL, "%s", text_or(event->text, ""));
    if (count > MAX_ANNOTATIONS_PRINTED)
        add_line(lines, "", NULL, "and %zu more", count - MAX_ANNOTATIONS_PRINTED);
    if (!findings)
        add_line(lines, "findings",
                 to_seconds(run->period->covered_ns) < 3 ? "the run was too short to tell" : NULL,
                 "none");
}

void write_summary(const struct run_summary *run, bool ascii, struct buffer *out)
{
    summary lines = {0};
    char *title = summary_title(run), cut[MAX_TITLE_BYTES];
    int width = 0;
    summary_lines(run, &lines);
    add_annotations(run, &lines);
    buffer_add_string(out, "hwtop: ");
    add_displayable(out, FORMAT(cut, "%s", title), ascii);
    buffer_add_string(out, strlen(title) < sizeof cut ? "\n" : "...\n");
    vector_each(line, &lines)
        width = MAX(width, display_width(line->label, ascii));
    vector_each(line, &lines) {
        buffer_add_string(out, "  ");
        add_displayable(out, line->label, ascii);
        buffer_repeat(out, ' ', width + 2 - display_width(line->label, ascii));
        add_displayable(out, line->value, ascii);
        buffer_add_string(out, line->caveat ? "  [" : "");
        add_displayable(out, line->caveat ? line->caveat : "", ascii);
        buffer_add_string(out, line->caveat ? "]\n" : "\n");
    }
    write_job_time_text(run, ascii, out);
    summary_free(&lines);
    free(title);
}
