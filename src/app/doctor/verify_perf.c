/*
 * Compares the counter figures with `perf stat`. Both count the whole machine during the same
 * second. perf gets the events by its own names, so that it checks hwtop's encodings too.
 */
#include <math.h>

#include "app/doctor/verify.h"
#include "model/value.h"
#include "util/find_program.h"
#include "util/parse.h"

#define WINDOW SECOND
#define TOLERANCE 0.1 /* a share of perf's value */
#define STARTED "started\n"
#define CLOCK "cpu-clock"
#define TOP_DOWN "topdown-retiring,topdown-bad-spec,topdown-fe-bound,topdown-be-bound"

/* A column uses the first of its rows whose events perf can count. */
static const struct perf_figure {
    const char *table, *column; /* hwtop's figure is the sum of the table's rows */
    const char *events;         /* as perf takes them */
    double scale;
    double amount;        /* a difference that is tolerated in addition to TOLERANCE */
    const char *of, *per; /* the events of a ratio; without them, the figure is a rate */
} figures[] = {
    // clang-format off
    {"cpu_counters", "context_switches_per_second", "context-switches", 1, 100},
    {"cpu_counters", "page_faults_per_second", "page-faults", 1, 500},
    {"system", "cycles_per_second", "cycles", 1, 2e7},
    {"system", "instructions_per_second", "instructions", 1, 2e7},
    {"system", "cache_miss_percent", "{cache-references,cache-misses}", 100, 1,
        "cache-misses", "cache-references"},
    {"system", "branch_miss_percent", "{branches,branch-misses}", 100, 0.2,
        "branch-misses", "branches"},
    {"system", "frontend_stall_percent", "{slots," TOP_DOWN "}", 100, 2,
        "topdown-fe-bound", TOP_DOWN},
    {"system", "frontend_stall_percent", "{ls_not_halted_cyc,de_op_queue_empty}", 100, 2,
        "de_op_queue_empty", "ls_not_halted_cyc"},
    {"system", "frontend_stall_percent", "{ls_not_halted_cyc,de_dis_uop_queue_empty_di0}", 100, 2,
        "de_dis_uop_queue_empty_di0", "ls_not_halted_cyc"},
    {"system", "backend_stall_percent", "{slots," TOP_DOWN "}", 100, 2,
        "topdown-be-bound", TOP_DOWN},
    {"sockets", "memory_read_bytes_per_second", "unc_m_cas_count.rd", 64, 2e7},
    {"sockets", "memory_read_bytes_per_second",
        "unc_m_cas_count_sch0.rd,unc_m_cas_count_sch1.rd", 64, 2e7},
    {"sockets", "memory_read_bytes_per_second", "umc_cas_cmd.rd", 64, 2e7},
    {"sockets", "memory_write_bytes_per_second", "unc_m_cas_count.wr", 64, 2e7},
    {"sockets", "memory_write_bytes_per_second",
        "unc_m_cas_count_sch0.wr,unc_m_cas_count_sch1.wr", 64, 2e7},
    {"sockets", "memory_write_bytes_per_second", "umc_cas_cmd.wr", 64, 2e7},
    {"sockets", "package_power_watts", "power/energy-pkg/", 1, 1},
    {"sockets", "dram_power_watts", "power/energy-ram/", 1, 1},
    // clang-format on
};

struct chosen_figure {
    const struct perf_figure *figure;
    const struct field *field;
    double sum, known_ns; /* for hwtop's mean over the window */
};

struct perf_check {
    struct sample_source *source;
    struct tool_report *report;
    struct path program;
    VECTOR(struct chosen_figure) chosen;
    struct snapshot *latest;
    struct buffer events; /* the list for perf: the clock, and the events of `chosen` */
};

static bool list_has(const char *list, const char *name)
{
    char padded[512], wanted[128];
    return strstr(FORMAT(padded, ",%s,", list), FORMAT(wanted, ",%s,", name)) != NULL;
}

/* perf prints a line for each core type or box, as "cpu_atom/cycles/" or "name [uncore_imc_0]". */
static const char *plain_name(char *printed)
{
    char *slash = strchr(printed, '/');
    if (slash && starts_with(printed, "cpu_")) {
        printed = slash + 1;
        printed[strcspn(printed, "/")] = '\0';
    }
    printed[strcspn(printed, " ")] = '\0';
    return printed;
}

/* Adds up the lines "count;unit;event;..." of these events. NAN if one was not counted. */
static double sum_counts(const char *output, const char *events)
{
    double sum = 0;
    bool found = false;
    for (const char *line = output; line; line = next_line(line)) {
        char copy[256], *rest = FORMAT(copy, "%.*s", (int)strcspn(line, "\n"), line);
        const char *printed = strsep(&rest, ";");
        strsep(&rest, ";");
        char *name = strsep(&rest, ";");
        double count;
        if (!name || !list_has(events, plain_name(name)))
            continue;
        sum += scan_decimal(&printed, &count) ? count : NAN;
        found = true;
    }
    return found ? sum : NAN;
}

/* The clock event of all CPUs, in milliseconds, shows how long perf counted. */
static double perf_value(const struct perf_figure *figure, const char *output, double cpus)
{
    double seconds = sum_counts(output, CLOCK) / 1000 / cpus;
    return figure->scale * (figure->of
                                ? sum_counts(output, figure->of) / sum_counts(output, figure->per)
                                : sum_counts(output, figure->events) / seconds);
}

static double hwtop_value(const struct snapshot *snapshot, const struct field *field)
{
    int slot = field->relation->slot;
    const struct table *table = snapshot->now[slot];
    double sum = table_size(table) ? 0 : NAN;
    for (size_t i = 0; i < table_size(table); i++) {
        struct row_pair row = row_pair_find(snapshot, slot, table->rows.items[i]->key);
        sum += value_or(field_value(snapshot, field, row), NAN);
    }
    return sum;
}

/* Takes the samples of one window. The first is left out, because it began before perf counted. */
static void sample_window(struct perf_check *check)
{
    vector_each(each, &check->chosen)
        each->sum = each->known_ns = 0;
    snapshot_unref(check->latest);
    check->latest = take_sample_after(check->source, monotonic_ns());
    int64_t end_ns = monotonic_ns() + WINDOW;
    while (check->latest && check->latest->time_ns < end_ns) {
        struct snapshot *next = take_sample_after(check->source, check->latest->time_ns);
        vector_each(each, &check->chosen) {
            double value = next ? hwtop_value(next, each->field) : NAN;
            if (!next || isnan(value))
                continue;
            each->sum += value * (double)next->interval_ns;
            each->known_ns += (double)next->interval_ns;
        }
        snapshot_unref(check->latest);
        check->latest = next;
    }
}

static void compare_figure(const struct perf_check *check, const struct chosen_figure *chosen)
{
    const struct perf_figure *figure = chosen->figure;
    double ours = chosen->known_ns > 0 ? chosen->sum / chosen->known_ns : NAN;
    double theirs = perf_value(figure, check->report->output.bytes,
                               system_value(check->latest, "cpu_count").number);
    struct comparison comparison = {"machine", chosen->field->column, {ours}, {theirs}};
    if (!isfinite(theirs)) {
        comparison.theirs.number = NAN;
        comparison.verdict = ONLY_HWTOP;
        FORMAT(comparison.reason, "perf did not count it");
    } else if (isnan(ours)) {
        const char *reason = field_reason(check->latest, chosen->field);
        comparison.verdict = ONLY_TOOL;
        FORMAT(comparison.reason, "%s", reason ? reason : "");
    } else if (fabs(ours - theirs) > figure->amount + TOLERANCE * theirs) {
        comparison.verdict = DIFFERS;
    }
    if (!isnan(ours) || isfinite(theirs))
        add_comparison(check->report, &comparison);
}

/*
 * perf counts while its command runs. The command is `cat`: it repeats its input once it has
 * started, and ends when its input is closed.
 */
static void run_perf(struct perf_check *check, const char *events, bool with_window)
{
    const char *argv[] = {
        check->program.text, "stat", "-a", "-x;", "-e", events, "--", "cat", NULL};
    struct tool_run run;
    tool_start(&run, argv, STARTED);
    bool samples = with_window && tool_await(&run, STARTED);
    if (samples)
        sample_window(check);
    tool_finish(&run);
    if (with_window && !(samples && check->latest) && !*run.failure)
        FORMAT(run.failure, "hwtop got no sample while perf counted");
    keep_run(check->report, argv, &run);
}

/* perf refuses a whole list for one name that it does not know, so each is tried alone. */
static bool perf_can_count(struct perf_check *check, const char *events)
{
    run_perf(check, events, false);
    return !*check->report->failure && !strstr(check->report->output.bytes, "<not supported>");
}

static void choose_figures(struct perf_check *check)
{
    const char *last_column = "";
    buffer_add_string(&check->events, CLOCK);
    array_each(figure, figures) {
        bool is_listed = list_has(check->events.bytes, figure->events);
        if (equals(figure->column, last_column) ||
            (!is_listed && !perf_can_count(check, figure->events)))
            continue;
        if (!is_listed)
            buffer_printf(&check->events, ",%s", figure->events);
        const struct field *field =
            schema_field(check->source->schema, figure->table, figure->column);
        vector_push(&check->chosen, (struct chosen_figure){figure, field});
        last_column = figure->column;
    }
}

static void request_figures(const struct perf_check *check)
{
    struct request request = {VERIFY_INTERVAL};
    vector_each(each, &check->chosen)
        request_field(&request, each->field);
    source_request(check->source, &request);
}

void verify_perf(struct verification *verification)
{
    struct tool_report *report = vector_push(&verification->reports, (struct tool_report){"perf"});
    struct perf_check check = {verification->source, report};
    report->is_installed = find_program("perf", NULL, &check.program);
    if (!report->is_installed || !perf_can_count(&check, CLOCK))
        return;
    choose_figures(&check);
    request_figures(&check);
    for (int round = 0; round < VERIFY_ROUNDS; round++) {
        run_perf(&check, check.events.bytes, true);
        vector_each(figure, &check.chosen)
            if (!*report->failure)
                compare_figure(&check, figure);
        if (*report->failure || !count_verdicts(report, DIFFERS))
            break;
    }
    snapshot_unref(check.latest);
    vector_free(&check.chosen);
    buffer_free(&check.events);
}
