/*
 * The life of one condition: it is first seen, it lasts long enough to be a finding, and it ends.
 */

#include "findings/engine.h"
#include "findings/internal.h"

/* A text that changed in every sample would be hard to read, and costly to record. */
#define TEXT_REFRESH_PERIOD (5 * SECOND)
#define ALERT_LIMIT 8192
#define SMOOTHING_TIME (5 * SECOND)
#define TEXT_SIZE 1024

double rule_threshold(struct rule_row row)
{
    return threshold_of(row.evaluation, row.evaluation->rule)->value;
}

static struct key alert_key(struct rule_row row)
{
    return row.identity ? (struct key){row.identity} : row.pair.now->key;
}

static uint64_t alert_id(struct rule_row row)
{
    struct key key = alert_key(row);
    uint64_t parts[] = {hash_string(row.evaluation->rule->kind),
                        hash_string(row.relation->spec->name), key.id, key.generation};
    return hash_bytes(parts, sizeof parts);
}

/* The running rule's state for this row, if that has a finding. */
static struct alert_state *reported_alert(struct rule_row row)
{
    uint64_t id = alert_id(row);
    struct alert_state *alert = vector_search(&row.evaluation->alerts, &id, compare_u64s);
    return alert && alert->finding ? alert : NULL;
}

bool rule_has_finding(struct rule_row row)
{
    return reported_alert(row) != NULL;
}

/* Finds or adds the running rule's state for this row. NULL if ALERT_LIMIT has been reached. */
static struct alert_state *alert_for(struct rule_row row)
{
    struct evaluation *evaluation = row.evaluation;
    struct key key = alert_key(row);
    uint64_t id = alert_id(row);
    size_t at = vector_lower_bound(&evaluation->alerts, &id, compare_u64s);
    if (at < evaluation->alerts.count && evaluation->alerts.items[at].id == id)
        return &evaluation->alerts.items[at];
    if (evaluation->alerts.count == ALERT_LIMIT)
        return NULL;
    bool by_key =
        !row.identity && row.relation == cached_relation(evaluation, evaluation->check->table);
    vector_insert(&evaluation->alerts, at,
                  (struct alert_state){id, evaluation->rule, evaluation->check, key, by_key});
    return &evaluation->alerts.items[at];
}

/*
 * The time since the table's last counted reading. This is 0 if the table has not been read again:
 * some tables are read less often than the rules run.
 */
static int64_t count_new_reading(struct evaluation *evaluation, struct alert_state *alert)
{
    int slot = cached_relation(evaluation, alert->check->table)->slot;
    const struct table *now = evaluation->snapshot->now[slot],
                       *before = evaluation->snapshot->before[slot];
    int64_t since = alert->read_ns;
    if (!now)
        return 0;
    if (!since)
        since = before && !(alert->rule->flags & RULE_INSTANT) ? before->time_ns : now->time_ns;
    alert->read_ns = now->time_ns;
    return MAX(now->time_ns - since, 0);
}

bool rule_condition_met(struct rule_row row)
{
    struct evaluation *evaluation = row.evaluation;
    const struct snapshot *snapshot = evaluation->snapshot;
    struct alert_state *alert = alert_for(row);
    if (!alert)
        return false;
    int64_t after_ns = threshold_of(evaluation, alert->rule)->after_ns;
    alert->held_ns += count_new_reading(evaluation, alert);
    if (alert->rule->flags & RULE_WINDOWED && !alert->finding)
        alert->held_ns = MAX(snapshot->time_ns - alert->window.times_ns[0], after_ns);
    if (!alert->first_wall_ns)
        alert->first_wall_ns = MAX(snapshot->wall_ns - alert->held_ns, 1);
    alert->subject_relation = row.relation;
    alert->subject_key = row.pair.now->key;
    alert->seen_in = evaluation->number;
    alert->seen_ns = snapshot->time_ns;
    alert->last_wall_ns = snapshot->wall_ns;
    if (alert->finding)
        return !after_ns || snapshot->time_ns - alert->reported_ns >= TEXT_REFRESH_PERIOD - JITTER;

    size_t others = 0;
    if (alert->held_ns < after_ns - JITTER)
        return false;
    vector_each(other, &evaluation->alerts)
        if ((others += other->rule == alert->rule && other->finding) == FINDINGS_PER_RULE_LIMIT)
            break;
    if (others == FINDINGS_PER_RULE_LIMIT)
        evaluation->over_limit = alert->rule;
    return others < FINDINGS_PER_RULE_LIMIT;
}

void rule_check_again(struct rule_row row)
{
    struct alert_state *alert = alert_for(row);
    if (alert)
        alert->tracked_in = row.evaluation->number;
}

double rule_held_seconds(struct rule_row row)
{
    return to_seconds(alert_for(row)->held_ns);
}

static void set_words(struct row *finding, enum severity severity, const char *text,
                      const struct snapshot *snapshot)
{
    char time[TIME_TEXT_SIZE];
    row_set_string(finding, FINDING_SEVERITY, severity_name(severity));
    row_set_string(finding, FINDING_TEXT, text);
    row_set_string(finding, FINDING_AS_OF, format_utc(time, snapshot->wall_ns));
    row_set(finding, FINDING_AS_OF_NS, snapshot->wall_ns);
}

void rule_report(struct rule_row row, enum severity severity, const char *format, ...)
{
    char text[TEXT_SIZE], time[TIME_TEXT_SIZE];
    FORMAT_ARGUMENTS(text, format);

    struct evaluation *evaluation = row.evaluation;
    struct alert_state *alert = alert_for(row);
    struct row *finding =
        row_new(evaluation->changes->spec, (struct key){alert->id, (uint64_t)alert->first_wall_ns});
    set_words(finding, severity, text, evaluation->snapshot);
    row_set_string(finding, FINDING_KIND, alert->rule->kind);
    row_set_string(finding, FINDING_STARTED, format_utc(time, alert->first_wall_ns));
    set_finding_order(finding, alert);
    describe_subject(finding, row);
    if (!alert->finding || severity > alert->worst)
        table_share(evaluation->changes, finding);
    row_unref(alert->finding);
    alert->finding = finding;
    alert->worst = MAX(alert->worst, severity);
    alert->reported_ns = evaluation->snapshot->time_ns;
    evaluation->findings_changed = true;
}

void rule_set_subject(struct rule_row row, const char *subject)
{
    row_set_string(alert_for(row)->finding, FINDING_SUBJECT, subject);
}

void rule_set_evidence(struct rule_row row, struct rule_row evidence)
{
    if (evidence.pair.now)
        describe_evidence(alert_for(row)->finding, evidence);
}

void rule_set_closing_text(struct rule_row row, enum severity severity, const char *format, ...)
{
    char text[TEXT_SIZE];
    struct alert_state *alert = reported_alert(row);
    if (!alert)
        return;
    FORMAT_ARGUMENTS(text, format);
    if (!alert->closing)
        alert->closing = row_new(row.evaluation->changes->spec, alert->finding->key);
    set_words(alert->closing, severity, text, row.evaluation->snapshot);
}

void rule_end_finding(struct rule_row row)
{
    struct alert_state *alert = reported_alert(row);
    if (alert)
        alert->must_end = true;
}

const double *rule_smooth(struct rule_row row, const double values[SMOOTHED_VALUES])
{
    struct evaluation *evaluation = row.evaluation;
    struct alert_state *alert = alert_for(row);
    if (!alert)
        return values;
    int64_t step_ns = MAX(evaluation->snapshot->interval_ns, SECOND);
    alert->tracked_in = evaluation->number;
    alert->smoothed_ns = MIN(alert->smoothed_ns, SMOOTHING_TIME) + step_ns;
    for (int i = 0; i < SMOOTHED_VALUES; i++)
        alert->means[i] +=
            (values[i] - alert->means[i]) * (double)step_ns / (double)alert->smoothed_ns;
    return alert->means;
}

/* A rise of less than this part of the window's whole rise is noise. */
#define LEAST_RISE 0.02

static void note_rise(struct sample_window *window, double value, int64_t now_ns)
{
    double least = window->count ? (window->values[window->count - 1] - window->values[0]) : 0;
    window->has_just_risen = !window->count || value > window->level + fmax(least, 0) * LEAST_RISE;
    if (window->has_just_risen)
        window->risen_ns = now_ns;
    if (window->has_just_risen || value < window->level)
        window->level = value;
}

const struct sample_window *rule_track(struct rule_row row, double value)
{
    struct evaluation *evaluation = row.evaluation;
    struct alert_state *alert = alert_for(row);
    if (!alert)
        return NULL;
    struct sample_window *window = &alert->window;
    int64_t now_ns = evaluation->snapshot->time_ns;
    int64_t step_ns = threshold_of(evaluation, alert->rule)->after_ns / (WINDOW_SAMPLES - 1);
    if (alert->tracked_in + 1 < evaluation->number)
        window->count = 0;
    alert->tracked_in = evaluation->number;
    note_rise(window, value, now_ns);
    window->has_stopped = !window->has_just_risen && now_ns - window->risen_ns >= step_ns - JITTER;
    if (!window->count || now_ns - window->times_ns[window->count - 1] >= step_ns - JITTER) {
        for (int i = 1; window->count == WINDOW_SAMPLES && i < WINDOW_SAMPLES; i++) {
            window->values[i - 1] = window->values[i];
            window->times_ns[i - 1] = window->times_ns[i];
        }
        window->count = MIN(window->count + 1, WINDOW_SAMPLES);
        window->values[window->count - 1] = value;
        window->times_ns[window->count - 1] = now_ns;
    }
    return window->count == WINDOW_SAMPLES ? window : NULL;
}

void rule_suspect_growth(struct rule_row row, double value, double least_per_second)
{
    struct alert_state *alert = alert_for(row);
    if (!alert)
        return;
    double seconds = to_seconds(row.evaluation->snapshot->time_ns - alert->window.times_ns[0]);
    alert->has_fallen |= value < alert->highest;
    alert->highest = fmax(alert->highest, value);
    if (!alert->has_fallen && value - alert->window.values[0] > least_per_second * seconds &&
        value > alert->window.values[0])
        alert->suspected_in = row.evaluation->number;
}

const double *rule_accumulate(struct rule_row row, double first, double second)
{
    static const double nothing[2];
    struct alert_state *alert = alert_for(row);
    if (!alert)
        return nothing;
    alert->sums[0] += first;
    alert->sums[1] += second;
    return alert->sums;
}

static void end_finding(struct evaluation *evaluation, struct alert_state *alert)
{
    char time[TIME_TEXT_SIZE];
    struct row *finding = row_edit(&alert->finding);
    if (alert->closing) {
        static const int words[] = {FINDING_SEVERITY, FINDING_TEXT, FINDING_AS_OF,
                                    FINDING_AS_OF_NS};
        array_each(column, words)
            row_copy_cell(finding, *column, alert->closing, *column);
        row_set(finding, FINDING_IS_CLOSING, true);
        row_unref(alert->closing);
    }
    row_set_string(finding, FINDING_ENDED, format_utc(time, alert->last_wall_ns));
    row_set(finding, FINDING_END_NS, alert->last_wall_ns);
    table_take(evaluation->changes, finding);
    alert->finding = alert->closing = NULL;
    alert->cause = NULL;
    alert->must_end = false;
    evaluation->findings_changed = true;
}

/*
 * While the condition is false, the elapsed time is subtracted from `held_ns`. A finding stays
 * until the condition has been false for `clear_after`.
 */
bool alert_update(struct evaluation *evaluation, struct alert_state *alert)
{
    if (alert->seen_in == evaluation->number)
        return true;
    int64_t missed_ns = count_new_reading(evaluation, alert);
    bool continuous = alert->rule->flags & RULE_CONTINUOUS;
    if (alert->finding) {
        if (!alert->is_gone && !continuous && !alert->must_end &&
            evaluation->snapshot->time_ns - alert->seen_ns <
                clear_after_ns(evaluation, alert->rule) - JITTER)
            return true;
        end_finding(evaluation, alert);
    } else if (!alert->is_gone && !continuous && (alert->held_ns -= missed_ns) > 0 &&
               !(alert->rule->flags & RULE_WINDOWED)) {
        return true;
    }
    alert->held_ns = alert->first_wall_ns = alert->read_ns = 0;
    alert->worst = SEVERITY_NONE;
    return alert->tracked_in == evaluation->number;
}
