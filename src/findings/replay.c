#include "findings/replay.h"

#include "findings/engine.h"
#include "model/request.h"

#define SURVEY_SLICE (20 * MILLISECOND)
#define MOST_MOMENTS 50000

/* A sample in which findings appeared or ended. */
struct change {
    uint64_t position;
    int64_t wall_ns;
    struct table *table;
};

struct replay_findings {
    struct timeline timeline; /* first, so that one can be cast to the other */
    struct timeline *recording;
    const struct schema *schema; /* NULL until a sample has had to be judged */
    struct rule_engine *engine;
    struct snapshot *judged; /* the last that it was given, */
    uint64_t judged_at;      /* and where */

    struct rule_engine *surveyor;
    uint64_t surveyed; /* the next position */
    int64_t slice_end_ns;
    VECTOR(struct change) changes;
};

static struct snapshot *judged_copy(struct rule_engine *engine, const struct snapshot *snapshot)
{
    struct snapshot *copy = snapshot_copy(snapshot);
    rules_evaluate(engine, copy);
    return copy;
}

struct reading {
    struct replay_findings *replay_findings;
    sample_visitor *visit;
    void *context;
    uint64_t wanted; /* the position from which the visitor is called */
    uint64_t run_up; /* where to read from instead, if the judge turns out not to be there */
    bool must_go_back;
};

static bool sample_on(void *context, uint64_t position, struct snapshot *snapshot)
{
    struct reading *reading = context;
    struct replay_findings *replay_findings = reading->replay_findings;
    if (position >= reading->wanted && rules_match_recording(replay_findings->engine, snapshot))
        return reading->visit(reading->context, position, snapshot);

    bool is_there = replay_findings->judged && position - replay_findings->judged_at <= 1;
    if (!is_there && reading->run_up == UINT64_MAX) {
        int64_t interval = MAX(snapshot->interval_ns, SHORTEST_INTERVAL);
        reading->wanted = position;
        reading->run_up =
            rise((uint64_t)(rules_window_ns(replay_findings->engine, snapshot) / interval) + 2,
                 position);
        reading->must_go_back = true;
        return false;
    }
    if (!is_there || position != replay_findings->judged_at) {
        snapshot_unref(replay_findings->judged);
        replay_findings->judged = judged_copy(replay_findings->engine, snapshot);
        replay_findings->judged_at = position;
        replay_findings->schema = snapshot->schema;
    }
    return position < reading->wanted ||
           reading->visit(reading->context, position, replay_findings->judged);
}

static void read_judged(struct timeline *timeline, uint64_t from, sample_visitor *visit,
                        void *context)
{
    struct replay_findings *replay_findings = (struct replay_findings *)timeline;
    struct reading reading = {replay_findings, visit, context, from, UINT64_MAX};
    replay_findings->recording->read(replay_findings->recording, from, sample_on, &reading);
    if (reading.must_go_back)
        replay_findings->recording->read(replay_findings->recording, reading.run_up, sample_on,
                                         &reading);
}

static bool survey_sample(void *context, uint64_t position, struct snapshot *snapshot)
{
    struct replay_findings *replay_findings = context;
    struct snapshot *judged = rules_match_recording(replay_findings->surveyor, snapshot)
                                  ? snapshot_ref(snapshot)
                                  : judged_copy(replay_findings->surveyor, snapshot);
    struct table *changes = judged->now[schema_slot(judged->schema, finding_change_spec.name)];
    if (table_size(changes) && replay_findings->changes.count < MOST_MOMENTS) {
        vector_push(&replay_findings->changes,
                    (struct change){position, snapshot->wall_ns, table_ref(changes)});
        replay_findings->timeline.revision++;
    }
    snapshot_unref(judged);
    replay_findings->surveyed = position + 1;
    return monotonic_ns() < replay_findings->slice_end_ns;
}

bool replay_findings_scan_step(struct replay_findings *replay_findings)
{
    struct timeline *recording = replay_findings->recording;
    struct time_range range =
        replay_findings->schema ? recording->range(recording) : (struct time_range){true};
    uint64_t from = MAX(replay_findings->surveyed, range.first);
    replay_findings->timeline.unread = 0;
    if (range.empty || from > range.last)
        return false;
    replay_findings->slice_end_ns = monotonic_ns() + SURVEY_SLICE;
    recording->read(recording, from, survey_sample, replay_findings);
    if (replay_findings->surveyed <= from || replay_findings->surveyed > range.last)
        return false;
    replay_findings->timeline.unread = (double)(range.last + 1 - replay_findings->surveyed) /
                                       (double)(range.last + 1 - range.first);
    return true;
}

/* The recording's events, with the survey's changes between them in place of its own. */
struct merge {
    struct replay_findings *replay_findings;
    enum direction direction;
    enum severity least;
    sample_visitor *visit;
    void *context;
    size_t next; /* in `changes`; out of range at either end */
    bool stopped;
};

/* The next change, if it comes no later in the search than this position. */
static const struct change *take_change(struct merge *merge, uint64_t position)
{
    if (merge->stopped || merge->next >= merge->replay_findings->changes.count)
        return NULL;
    const struct change *change = &merge->replay_findings->changes.items[merge->next];
    if (COMPARE(change->position, position) == (int)merge->direction)
        return NULL;
    merge->next += (size_t)merge->direction;
    return change;
}

static void offer(struct merge *merge, uint64_t position, struct snapshot *moment,
                  const struct change *change)
{
    int slot = schema_slot(moment->schema, finding_change_spec.name);
    snapshot_drop(moment, slot);
    if (change) {
        snapshot_put(moment, slot, table_ref(change->table));
        moment->wall_ns = change->wall_ns;
    }
    if (worst_event(moment) >= merge->least)
        merge->stopped = !merge->visit(merge->context, position, moment);
    snapshot_unref(moment);
}

static bool merge_event(void *context, uint64_t position, struct snapshot *moment)
{
    struct merge *merge = context;
    const struct change *change;
    while ((change = take_change(merge, position)) && (!moment || change->position != position))
        offer(merge, change->position, snapshot_new(merge->replay_findings->schema), change);
    if (moment && !merge->stopped)
        offer(merge, position, snapshot_copy(moment), change);
    return !merge->stopped;
}

static void read_events(struct timeline *timeline, uint64_t from, enum direction direction,
                        enum severity least, sample_visitor *visit, void *context)
{
    struct replay_findings *replay_findings = (struct replay_findings *)timeline;
    struct timeline *recording = replay_findings->recording;
    struct merge merge = {
        replay_findings, direction,
        least,           visit,
        context,         vector_lower_bound(&replay_findings->changes, &from, compare_u64s)};
    if (!replay_findings->schema) {
        recording->read_events(recording, from, direction, least, visit, context);
        return;
    }
    if (direction == BACKWARDS && !vector_search(&replay_findings->changes, &from, compare_u64s))
        merge.next--;
    recording->read_events(recording, from, direction, least, merge_event, &merge);
    merge_event(&merge, direction == FORWARDS ? UINT64_MAX : 0, NULL);
}

static void summarize(struct timeline *timeline, struct timeline_bucket *buckets, size_t count)
{
    struct replay_findings *replay_findings = (struct replay_findings *)timeline;
    size_t column = 0, ahead = 0;
    replay_findings->recording->summarize(replay_findings->recording, buckets, count);
    vector_each(change, &replay_findings->changes) {
        for (; ahead < count && buckets[ahead].position <= change->position; ahead++)
            column = buckets[ahead].sampled ? ahead : column;
        enum severity severity = worst_change(change->table);
        if (count)
            buckets[column].severity = MAX(buckets[column].severity, severity);
    }
}

static struct timeline *recording_of(struct timeline *timeline)
{
    return ((struct replay_findings *)timeline)->recording;
}

static struct time_range range_of(struct timeline *timeline)
{
    return recording_of(timeline)->range(recording_of(timeline));
}

static uint64_t nearest(struct timeline *timeline, uint64_t position, enum direction direction)
{
    return recording_of(timeline)->nearest(recording_of(timeline), position, direction);
}

static uint64_t at_time(struct timeline *timeline, int64_t wall_ns, uint64_t near)
{
    return recording_of(timeline)->at_time(recording_of(timeline), wall_ns, near);
}

struct replay_findings *replay_findings_new(struct timeline *recording,
                                            const struct thresholds *thresholds)
{
    struct replay_findings *replay_findings = xcalloc(1, sizeof *replay_findings);
    replay_findings->timeline = (struct timeline){.range = range_of,
                                                  .nearest = nearest,
                                                  .at_time = at_time,
                                                  .read = read_judged,
                                                  .read_events = read_events,
                                                  .summarize = summarize};
    replay_findings->recording = recording;
    replay_findings->engine = rule_engine_new(thresholds);
    replay_findings->surveyor = rule_engine_new(thresholds);
    return replay_findings;
}

void replay_findings_free(struct replay_findings *replay_findings)
{
    if (!replay_findings)
        return;
    vector_each(change, &replay_findings->changes)
        table_unref(change->table);
    vector_free(&replay_findings->changes);
    snapshot_unref(replay_findings->judged);
    rule_engine_free(replay_findings->engine);
    rule_engine_free(replay_findings->surveyor);
    free(replay_findings);
}

struct timeline *replay_findings_timeline(struct replay_findings *replay_findings)
{
    return &replay_findings->timeline;
}
