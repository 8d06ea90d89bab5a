#include "findings/replay.h"

#include "findings/engine.h"
#include "model/request.h"

#define SCAN_SLICE (20 * MILLISECOND)
#define CHANGE_LIMIT 50000

/* A sample in which findings appeared or ended. */
struct change {
    uint64_t position;
    int64_t wall_ns;
    struct table *table;
};

struct replay_findings {
    struct timeline timeline; /* first, so that one can be cast to the other */
    struct timeline *recording;
    const struct schema *schema; /* NULL until a sample has had to be evaluated */
    struct rule_engine *engine;
    struct snapshot *evaluated; /* the last sample that `engine` evaluated */
    uint64_t evaluated_at;      /* that sample's position */

    struct rule_engine *background_engine;
    uint64_t scan_position; /* where `background_engine` continues */
    int64_t slice_end_ns;
    VECTOR(struct change) changes;
};

static struct snapshot *evaluated_copy(struct rule_engine *engine, const struct snapshot *snapshot)
{
    struct snapshot *copy = snapshot_copy(snapshot);
    rules_evaluate(engine, copy);
    return copy;
}

struct read_state {
    struct replay_findings *replay;
    sample_visitor *visit;
    void *context;
    uint64_t wanted;       /* the position from which the visitor is called */
    uint64_t look_back_to; /* where to restart if the engine has not seen the samples before */
    bool must_look_back;
};

static bool visit_with_findings(void *context, uint64_t position, struct snapshot *snapshot)
{
    struct read_state *state = context;
    struct replay_findings *replay = state->replay;
    if (position >= state->wanted && rules_match_recording(replay->engine, snapshot))
        return state->visit(state->context, position, snapshot);

    bool engine_is_here = replay->evaluated && position - replay->evaluated_at <= 1;
    if (!engine_is_here && state->look_back_to == UINT64_MAX) {
        int64_t interval = MAX(snapshot->interval_ns, SHORTEST_INTERVAL);
        state->wanted = position;
        state->look_back_to =
            rise((uint64_t)(rules_window_ns(replay->engine, snapshot) / interval) + 2, position);
        state->must_look_back = true;
        return false;
    }
    if (!engine_is_here || position != replay->evaluated_at) {
        snapshot_unref(replay->evaluated);
        replay->evaluated = evaluated_copy(replay->engine, snapshot);
        replay->evaluated_at = position;
        replay->schema = snapshot->schema;
    }
    return position < state->wanted || state->visit(state->context, position, replay->evaluated);
}

static void read_with_findings(struct timeline *timeline, uint64_t from, sample_visitor *visit,
                               void *context)
{
    struct replay_findings *replay = (struct replay_findings *)timeline;
    struct read_state state = {replay, visit, context, from, UINT64_MAX};
    replay->recording->read(replay->recording, from, visit_with_findings, &state);
    if (state.must_look_back)
        replay->recording->read(replay->recording, state.look_back_to, visit_with_findings, &state);
}

static bool scan_sample(void *context, uint64_t position, struct snapshot *snapshot)
{
    struct replay_findings *replay = context;
    struct snapshot *evaluated = rules_match_recording(replay->background_engine, snapshot)
                                     ? snapshot_ref(snapshot)
                                     : evaluated_copy(replay->background_engine, snapshot);
    struct table *changes =
        evaluated->now[schema_slot(evaluated->schema, finding_change_spec.name)];
    if (table_size(changes) && replay->changes.count < CHANGE_LIMIT) {
        vector_push(&replay->changes,
                    (struct change){position, snapshot->wall_ns, table_ref(changes)});
        replay->timeline.revision++;
    }
    snapshot_unref(evaluated);
    replay->scan_position = position + 1;
    return monotonic_ns() < replay->slice_end_ns;
}

bool replay_findings_scan_step(struct replay_findings *replay)
{
    struct timeline *recording = replay->recording;
    struct time_range range =
        replay->schema ? recording->range(recording) : (struct time_range){true};
    uint64_t from = MAX(replay->scan_position, range.first);
    replay->timeline.unread = 0;
    if (range.empty || from > range.last)
        return false;
    replay->slice_end_ns = monotonic_ns() + SCAN_SLICE;
    recording->read(recording, from, scan_sample, replay);
    if (replay->scan_position <= from || replay->scan_position > range.last)
        return false;
    replay->timeline.unread =
        (double)(range.last + 1 - replay->scan_position) / (double)(range.last + 1 - range.first);
    return true;
}

/* Merges the recording's events with the changes that the scan found, which replace stored ones. */
struct merge {
    struct replay_findings *replay;
    enum direction direction;
    enum severity least;
    sample_visitor *visit;
    void *context;
    size_t next; /* an index into `changes`; out of range after either end */
    bool stopped;
};

/* The next change in the direction of the search, or NULL if it lies beyond `position`. */
static const struct change *take_change(struct merge *merge, uint64_t position)
{
    if (merge->stopped || merge->next >= merge->replay->changes.count)
        return NULL;
    const struct change *change = &merge->replay->changes.items[merge->next];
    if (COMPARE(change->position, position) == (int)merge->direction)
        return NULL;
    merge->next += (size_t)merge->direction;
    return change;
}

static void visit_merged(struct merge *merge, uint64_t position, struct snapshot *sample,
                         const struct change *change)
{
    int slot = schema_slot(sample->schema, finding_change_spec.name);
    snapshot_drop(sample, slot);
    if (change) {
        snapshot_put(sample, slot, table_ref(change->table));
        sample->wall_ns = change->wall_ns;
    }
    if (worst_event(sample) >= merge->least)
        merge->stopped = !merge->visit(merge->context, position, sample);
    snapshot_unref(sample);
}

static bool merge_event(void *context, uint64_t position, struct snapshot *sample)
{
    struct merge *merge = context;
    const struct change *change;
    while ((change = take_change(merge, position)) && (!sample || change->position != position))
        visit_merged(merge, change->position, snapshot_new(merge->replay->schema), change);
    if (sample && !merge->stopped)
        visit_merged(merge, position, snapshot_copy(sample), change);
    return !merge->stopped;
}

static void read_events(struct timeline *timeline, uint64_t from, enum direction direction,
                        enum severity least, sample_visitor *visit, void *context)
{
    struct replay_findings *replay = (struct replay_findings *)timeline;
    struct timeline *recording = replay->recording;
    struct merge merge = {replay,  direction,
                          least,   visit,
                          context, vector_lower_bound(&replay->changes, &from, compare_u64s)};
    if (!replay->schema) {
        recording->read_events(recording, from, direction, least, visit, context);
        return;
    }
    if (direction == BACKWARDS && !vector_search(&replay->changes, &from, compare_u64s))
        merge.next--;
    recording->read_events(recording, from, direction, least, merge_event, &merge);
    merge_event(&merge, direction == FORWARDS ? UINT64_MAX : 0, NULL);
}

static void summarize(struct timeline *timeline, struct timeline_bucket *buckets, size_t count)
{
    struct replay_findings *replay = (struct replay_findings *)timeline;
    size_t bucket = 0, next = 0;
    replay->recording->summarize(replay->recording, buckets, count);
    vector_each(change, &replay->changes) {
        for (; next < count && buckets[next].position <= change->position; next++)
            bucket = buckets[next].sampled ? next : bucket;
        enum severity severity = worst_change(change->table);
        if (count)
            buckets[bucket].severity = MAX(buckets[bucket].severity, severity);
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
    struct replay_findings *replay = xcalloc(1, sizeof *replay);
    replay->timeline = (struct timeline){.range = range_of,
                                         .nearest = nearest,
                                         .at_time = at_time,
                                         .read = read_with_findings,
                                         .read_events = read_events,
                                         .summarize = summarize};
    replay->recording = recording;
    replay->engine = rule_engine_new(thresholds);
    replay->background_engine = rule_engine_new(thresholds);
    return replay;
}

void replay_findings_free(struct replay_findings *replay)
{
    if (!replay)
        return;
    vector_each(change, &replay->changes)
        table_unref(change->table);
    vector_free(&replay->changes);
    snapshot_unref(replay->evaluated);
    rule_engine_free(replay->engine);
    rule_engine_free(replay->background_engine);
    free(replay);
}

struct timeline *replay_findings_timeline(struct replay_findings *replay)
{
    return &replay->timeline;
}
