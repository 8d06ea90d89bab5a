#include "sink/check.h"

#include "findings/engine.h"
#include "log/frame.h"
#include "query/snapshot_filter.h"
#include "query/view.h"

/* Most rules need a condition to last 3 to 5 seconds. A live check allows them one more reading. */
#define LEAST_WATCH (4900 * MILLISECOND)
#define USUAL_WATCH (5900 * MILLISECOND)
/* A live check waits for a rule that needs up to this long. Nagios gives a plug-in 60 seconds. */
#define LONGEST_WAIT (45 * SECOND)
/* A recording may lack this much time and two intervals, at its end or in all. */
#define GAP_TOLERANCE (30 * SECOND)
/* A job that has stood still for this long may be hung, and needs the rule's whole time to tell. */
#define STALL_KIND "job_stalled"
#define FIRST_SIGN_OF_STALL "2s"
#define LEAST_JOB_WATCH_SECONDS 5
#define LONGEST_JOB_WAIT (15 * SECOND)
#define PROBLEM_LIMIT 10000
#define NAMED_PROBLEMS 3

/* A finding at its worst, or an event. */
struct problem {
    uint64_t id; /* first, for compare_u64s */
    enum severity severity;
    struct text *text;
    int64_t seen_ns; /* the wall time of the last sample that had it */
};

struct check_sink {
    struct sink sink;
    struct check_options options;
    struct check_result *result;
    VECTOR(struct problem) problems; /* by id */
    /* A snapshot does not show a condition that is no finding yet, so the rules run here too. */
    struct rule_engine *engine;
    struct snapshot *last; /* narrowed by the filter */
    int64_t began_ns, covered_ns, samples;
};

static void note_problem(struct check_sink *check, struct problem problem)
{
    size_t at = vector_lower_bound(&check->problems, &problem.id, compare_u64s);
    if (at == check->problems.count || check->problems.items[at].id != problem.id) {
        /* Beyond the limit, only a problem that changes the answer is added. */
        if (check->problems.count >= PROBLEM_LIMIT && check->result->counts[problem.severity])
            return;
        vector_insert(&check->problems, at, (struct problem){problem.id});
    }
    struct problem *known = &check->problems.items[at];
    known->seen_ns = problem.seen_ns;
    if (problem.severity < known->severity)
        return;
    check->result->counts[known->severity] -= known->severity != SEVERITY_NONE;
    check->result->counts[problem.severity]++;
    known->severity = problem.severity;
    text_unref(known->text);
    known->text = text_ref(problem.text);
}

/* Programs fail and containers stop all day. Of such events, only crashes and OOM kills count. */
static bool is_routine(const struct snapshot *snapshot, const struct relation *events,
                       struct row_pair event, enum severity severity)
{
    bool is_about_process = field_value(snapshot, relation_field(events, "pid"), event).known;
    return severity < (is_about_process ? SEVERITY_CRITICAL : SEVERITY_WARNING);
}

static void note_problems(struct check_sink *check, const struct snapshot *snapshot,
                          const char *table)
{
    const struct relation *relation = schema_relation(snapshot->schema, table);
    if (!table_size(snapshot->now[relation->slot]))
        return;
    const struct field *severities = relation_field(relation, "severity");
    const struct field *texts = relation_field(relation, "text");
    bool are_events = relation->spec->kind == TABLE_EVENTS;
    struct view view = {0};
    view_build(&view, snapshot, &(struct query){relation, check->sink.context->filter});
    vector_each(pair, &view.rows) {
        enum severity severity = severity_named(field_value(snapshot, severities, *pair).text);
        uint64_t identity[] = {pair->now->key.id, pair->now->key.generation,
                               are_events ? (uint64_t)snapshot->wall_ns : 0};
        if (!are_events || !is_routine(snapshot, relation, *pair, severity))
            note_problem(check,
                         (struct problem){hash_bytes(identity, sizeof identity), severity,
                                          row_text(pair->now, texts->index), snapshot->wall_ns});
    }
    view_free(&view);
}

static int64_t mean_interval_ns(const struct check_sink *check)
{
    return check->covered_ns / MAX(check->samples, 1);
}

/* A recorder's rules have also seen the samples before the checked period. */
static struct undecided_rule find_undecided(const struct check_sink *check)
{
    double seconds = (double)check->last->sequence * to_seconds(mean_interval_ns(check));
    return rules_find_undecided(check->engine,
                                check->sink.context->source->is_finite ? seconds : 0);
}

static bool has_sign_of_stall(const struct check_sink *check)
{
    const struct table *findings = snapshot_table(check->last, "findings");
    for (size_t i = 0; !check->sink.context->source->is_finite && i < table_size(findings); i++)
        if (equals(row_string(findings->rows.items[i], FINDING_KIND), STALL_KIND))
            return true;
    return false;
}

/* Jobs are watched only from the second or third sample on. */
static bool has_unexamined_job(const struct snapshot *snapshot)
{
    const struct relation *jobs = schema_relation(snapshot->schema, "job_processes");
    const struct table *table = snapshot->now[jobs->slot];
    for (size_t i = 0; i < table_size(table); i++) {
        struct row_pair pair = {table->rows.items[i]};
        if (!field_value(snapshot, relation_field(jobs, "owner_pid"), pair).known &&
            !field_value(snapshot, relation_field(jobs, "note"), pair).known &&
            value_or(field_value(snapshot, relation_field(jobs, "window_seconds"), pair), 0) <
                LEAST_JOB_WATCH_SECONDS)
            return true;
    }
    return false;
}

static bool should_watch_longer(const struct check_sink *check)
{
    struct undecided_rule undecided = find_undecided(check);
    return (undecided.kind && undecided.needs_ns <= LONGEST_WAIT) ||
           (check->covered_ns < LONGEST_WAIT && has_sign_of_stall(check)) ||
           (check->covered_ns < LONGEST_JOB_WAIT && has_unexamined_job(check->last));
}

static void add_needs(struct sink *sink, struct request *request)
{
    slots_add(&request->slots, schema_slot(sink->context->source->schema, "findings"));
    slots_add(&request->slots, schema_slot(sink->context->source->schema, "filesystems"));
}

static bool take(struct sink *sink, struct snapshot *snapshot, struct buffer *problem)
{
    struct check_sink *check = (struct check_sink *)sink;
    note_problems(check, snapshot, "findings");
    note_problems(check, snapshot, "events");
    if (!check->last)
        check->began_ns = snapshot->wall_ns - snapshot->interval_ns;
    check->covered_ns = MIN(check->covered_ns + snapshot->interval_ns, TIME_LIMIT);
    check->samples++;

    struct snapshot *narrowed = snapshot_narrow(snapshot, sink->context->filter, check->last);
    rules_evaluate(check->engine, narrowed);
    snapshot_unref(check->last);
    check->last = narrowed;

    bool waits = should_watch_longer(check) && !check->result->counts[SEVERITY_CRITICAL];
    sink->ends_run = check->options.ends_run && check->covered_ns >= USUAL_WATCH && !waits;
    return true;
}

static int64_t gap_tolerance_ns(const struct check_sink *check)
{
    return GAP_TOLERANCE + 2 * mean_interval_ns(check);
}

/* Each explain_ function adds a sentence to `out` and returns true, if it has found a cause. */

static bool explain_staleness(const struct check_sink *check, struct buffer *out)
{
    char time[TIME_TEXT_SIZE], length[NUMBER_SIZE];
    int64_t age_ns = check->options.to_ns - check->last->wall_ns;
    if (!check->options.to_ns || llabs(age_ns) <= gap_tolerance_ns(check))
        return false;
    buffer_printf(out, "the recording %s: its last sample is from %s, %s too %s",
                  age_ns > 0 ? "is stale" : "has another clock",
                  format_local(time, "%F %T", check->last->wall_ns),
                  format_duration(length, to_seconds(llabs(age_ns))),
                  age_ns > 0 ? "early" : "late");
    return true;
}

static bool explain_short_watch(const struct check_sink *check, struct buffer *out)
{
    char covered[NUMBER_SIZE], needed[NUMBER_SIZE];
    const struct check_options *options = &check->options;
    struct undecided_rule undecided = find_undecided(check);
    int64_t period_ns =
        check->last->wall_ns - (options->from_ns ? options->from_ns : check->began_ns);
    format_duration(covered, to_seconds(check->covered_ns));
    if (check->covered_ns < LEAST_WATCH)
        buffer_printf(out, "%s is too short to tell; the rules need at least 5s", covered);
    else if (check->covered_ns + mean_interval_ns(check) < options->duration_ns)
        buffer_printf(out, "the samples end after %s of %s", covered,
                      format_duration(needed, to_seconds(options->duration_ns)));
    else if (options->to_ns &&
             period_ns - check->covered_ns > MAX(gap_tolerance_ns(check), period_ns / 20))
        buffer_printf(out, "the recording covers only %s of the period of %s", covered,
                      format_duration(needed, to_seconds(period_ns)));
    else if (has_sign_of_stall(check))
        buffer_printf(
            out, "%s is too short to tell: a job stands still, and may be hung; try --duration 90",
            covered);
    else if (undecided.kind)
        buffer_printf(out, "%s is too short to tell: there are signs of %s, which needs over %s",
                      covered, undecided.kind,
                      format_duration(needed, to_seconds(undecided.needs_ns)));
    return out->length > 0;
}

static bool explain_blindness(const struct check_sink *check, struct buffer *out)
{
    const struct snapshot *last = check->last;
    const struct table *processes = snapshot_table(last, "processes");
    const struct missing_reason *hidden = processes ? table_reason(processes, WHOLE_TABLE) : NULL;
    const struct table *late = rules_find_late_table(check->engine, last);
    if (!rules_are_on(check->engine))
        buffer_printf(out, "the settings switch off every rule");
    else if (!processes || !system_value(last, "memory_total_bytes").known)
        buffer_printf(out, "the machine's %s cannot be read", processes ? "memory" : "processes");
    else if (hidden && hidden->code != REASON_LIMIT &&
             (hidden->code != REASON_RECORDED || !check->sink.context->source->is_finite))
        buffer_printf(out, "processes: %s", hidden->sentence->bytes);
    else if (late)
        vector_each(missing, &late->missing_reasons)
            if (missing->code == REASON_TIMED_OUT && !out->length)
                buffer_printf(out, "%s: %s", late->spec->name, missing->sentence->bytes);
    if (!out->length && check->options.doubt)
        buffer_add_string(out, check->options.doubt);
    return out->length > 0;
}

/* The most serious comes first, and then the latest. */
static int compare_problems(const void *left, const void *right)
{
    const struct problem *a = left, *b = right;
    return a->severity != b->severity ? COMPARE(b->severity, a->severity)
           : a->seen_ns != b->seen_ns ? COMPARE(b->seen_ns, a->seen_ns)
                                      : strcmp(text_or(a->text, ""), text_or(b->text, ""));
}

static void name_problems(struct check_sink *check, struct buffer *out)
{
    char time[TIME_TEXT_SIZE];
    vector_sort(&check->problems, compare_problems);
    for (size_t i = 0; i < MIN(check->problems.count, NAMED_PROBLEMS); i++) {
        const struct problem *problem = &check->problems.items[i];
        buffer_printf(out, "%s%s%s", out->length ? "; " : "",
                      problem->severity < SEVERITY_WARNING ? "notice: " : "",
                      text_or(problem->text, ""));
        if (problem->seen_ns != check->last->wall_ns)
            buffer_printf(out, " (last seen at %s)", format_local(time, "%T", problem->seen_ns));
    }
    if (check->problems.count > NAMED_PROBLEMS)
        buffer_printf(out, "; and %zu more", check->problems.count - NAMED_PROBLEMS);
}

/* A problem that was found is an answer, however short the watch. Old news is none. */
static enum check_status decide(struct check_sink *check, struct buffer *out)
{
    char covered[NUMBER_SIZE];
    const size_t *counts = check->result->counts;
    const char *only = check->sink.context->recorded_filter.bytes;
    enum check_status status = counts[SEVERITY_CRITICAL]  ? CHECK_CRITICAL
                               : counts[SEVERITY_WARNING] ? CHECK_WARNING
                                                          : CHECK_OK;
    if (explain_staleness(check, out) ||
        (status == CHECK_OK && (explain_short_watch(check, out) || explain_blindness(check, out))))
        return CHECK_UNKNOWN;
    if (status == CHECK_OK)
        buffer_printf(out, "no warning in %s",
                      format_duration(covered, to_seconds(check->covered_ns)));
    name_problems(check, out);
    if (only && *only)
        buffer_printf(out, " (recorded only %s)", only);
    return status;
}

static bool finish(struct sink *sink, enum run_outcome outcome, struct buffer *problem)
{
    struct check_sink *check = (struct check_sink *)sink;
    struct check_result *result = check->result;
    result->watched_ns = check->covered_ns;
    result->status = CHECK_UNKNOWN;
    if (outcome == RUN_COMPLETE && check->last)
        result->status = decide(check, &result->text);
    else if (outcome == RUN_COMPLETE)
        buffer_printf(&result->text, "there was no sample to check");

    vector_each(known, &check->problems)
        text_unref(known->text);
    vector_free(&check->problems);
    rule_engine_free(check->engine);
    snapshot_unref(check->last);
    free(check);
    return true;
}

static const struct sink_ops check_ops = {.add_needs = add_needs, .take = take, .finish = finish};

struct sink *check_sink_new(struct sink_context *context, struct check_options options,
                            struct check_result *result)
{
    struct check_sink *check = xcalloc(1, sizeof *check);
    struct thresholds early = *options.thresholds;
    struct buffer unused = {0};
    if (thresholds_have_on(&early, STALL_KIND))
        thresholds_set(&early, STALL_KIND, FIRST_SIGN_OF_STALL, &unused);
    *check = (struct check_sink){
        {&check_ops, context}, options, result, .engine = rule_engine_new(&early)};
    return &check->sink;
}
