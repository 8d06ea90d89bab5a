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

struct retrial {
    struct timeline timeline; /* first, so that one can be cast to the other */
    struct timeline *recording;
    const struct schema *schema; /* NULL until a sample has had to be judged */
    struct judge *judge;
    struct snapshot *judged; /* the last that it was given, */
    uint64_t judged_at;      /* and where */

    struct judge *surveyor;
    uint64_t surveyed; /* the next position */
    int64_t slice_end_ns;
    VECTOR(struct change) changes;
};

static struct snapshot *judged_copy(struct judge *judge, const struct snapshot *snapshot)
{
    struct snapshot *copy = snapshot_copy(snapshot);
    judge_sample(judge, copy);
    return copy;
}

struct reading {
    struct retrial *retrial;
    sample_visitor *visit;
    void *context;
    uint64_t wanted; /* the position from which the visitor is called */
    uint64_t run_up; /* where to read from instead, if the judge turns out not to be there */
    bool must_go_back;
};

static bool pass_on(void *context, uint64_t position, struct snapshot *snapshot)
{
    struct reading *reading = context;
    struct retrial *retrial = reading->retrial;
    if (position >= reading->wanted && judge_agrees(retrial->judge, snapshot))
        return reading->visit(reading->context, position, snapshot);

    bool is_there = retrial->judged && position - retrial->judged_at <= 1;
    if (!is_there && reading->run_up == UINT64_MAX) {
        int64_t interval = MAX(snapshot->interval_ns, SHORTEST_INTERVAL);
        reading->wanted = position;
        reading->run_up =
            rise((uint64_t)(judge_window_ns(retrial->judge, snapshot) / interval) + 2, position);
        reading->must_go_back = true;
        return false;
    }
    if (!is_there || position != retrial->judged_at) {
        snapshot_unref(retrial->judged);
        retrial->judged = judged_copy(retrial->judge, snapshot);
        retrial->judged_at = position;
        retrial->schema = snapshot->schema;
    }
    return position < reading->wanted ||
           reading->visit(reading->context, position, retrial->judged);
}

static void read_judged(struct timeline *timeline, uint64_t from, sample_visitor *visit,
                        void *context)
{
    struct retrial *retrial = (struct retrial *)timeline;
    struct reading reading = {retrial, visit, context, from, UINT64_MAX};
    retrial->recording->read(retrial->recording, from, pass_on, &reading);
    if (reading.must_go_back)
        retrial->recording->read(retrial->recording, reading.run_up, pass_on, &reading);
}

static bool survey_sample(void *context, uint64_t position, struct snapshot *snapshot)
{
    struct retrial *retrial = context;
    struct snapshot *judged = judge_agrees(retrial->surveyor, snapshot)
                                  ? snapshot_ref(snapshot)
                                  : judged_copy(retrial->surveyor, snapshot);
    struct table *changes = judged->now[schema_slot(judged->schema, finding_change_spec.name)];
    if (table_size(changes) && retrial->changes.count < MOST_MOMENTS) {
        vector_push(&retrial->changes,
                    (struct change){position, snapshot->wall_ns, table_ref(changes)});
        retrial->timeline.revision++;
    }
    snapshot_unref(judged);
    retrial->surveyed = position + 1;
    return monotonic_ns() < retrial->slice_end_ns;
}

bool retrial_survey(struct retrial *retrial)
{
    struct timeline *recording = retrial->recording;
    struct time_range range =
        retrial->schema ? recording->range(recording) : (struct time_range){true};
    uint64_t from = MAX(retrial->surveyed, range.first);
    retrial->timeline.unread = 0;
    if (range.empty || from > range.last)
        return false;
    retrial->slice_end_ns = monotonic_ns() + SURVEY_SLICE;
    recording->read(recording, from, survey_sample, retrial);
    if (retrial->surveyed <= from || retrial->surveyed > range.last)
        return false;
    retrial->timeline.unread =
        (double)(range.last + 1 - retrial->surveyed) / (double)(range.last + 1 - range.first);
    return true;
}

/* The recording's events, with the survey's changes between them in place of its own. */
struct merge {
    struct retrial *retrial;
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
    if (merge->stopped || merge->next >= merge->retrial->changes.count)
        return NULL;
    const struct change *change = &merge->retrial->changes.items[merge->next];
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
        offer(merge, change->position, snapshot_new(merge->retrial->schema), change);
    if (moment && !merge->stopped)
        offer(merge, position, snapshot_copy(moment), change);
    return !merge->stopped;
}

static void read_events(struct timeline *timeline, uint64_t from, enum direction direction,
                        enum severity least, sample_visitor *visit, void *context)
{
    struct retrial *retrial = (struct retrial *)timeline;
    struct timeline *recording = retrial->recording;
    struct merge merge = {retrial, direction,
                          least,   visit,
                          context, vector_lower_bound(&retrial->changes, &from, compare_u64s)};
    if (!retrial->schema) {
        recording->read_events(recording, from, direction, least, visit, context);
        return;
    }
    if (direction == BACKWARDS && !vector_search(&retrial->changes, &from, compare_u64s))
        merge.next--;
    recording->read_events(recording, from, direction, least, merge_event, &merge);
    merge_event(&merge, direction == FORWARDS ? UINT64_MAX : 0, NULL);
}

static void summarize(struct timeline *timeline, struct timeline_bucket *buckets, size_t count)
{
    struct retrial *retrial = (struct retrial *)timeline;
    size_t column = 0, ahead = 0;
    retrial->recording->summarize(retrial->recording, buckets, count);
    vector_each(change, &retrial->changes) {
        for (; ahead < count && buckets[ahead].position <= change->position; ahead++)
            column = buckets[ahead].sampled ? ahead : column;
        enum severity severity = worst_change(change->table);
        if (count)
            buckets[column].severity = MAX(buckets[column].severity, severity);
    }
}

static struct timeline *recording_of(struct timeline *timeline)
{
    return ((struct retrial *)timeline)->recording;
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

struct retrial *retrial_new(struct timeline *recording, const struct thresholds *thresholds)
{
    struct retrial *retrial = xcalloc(1, sizeof *retrial);
    retrial->timeline = (struct timeline){.range = range_of,
                                          .nearest = nearest,
                                          .at_time = at_time,
                                          .read = read_judged,
                                          .read_events = read_events,
                                          .summarize = summarize};
    retrial->recording = recording;
    retrial->judge = judge_new(thresholds);
    retrial->surveyor = judge_new(thresholds);
    return retrial;
}

void retrial_free(struct retrial *retrial)
{
    if (!retrial)
        return;
    vector_each(change, &retrial->changes)
        table_unref(change->table);
    vector_free(&retrial->changes);
    snapshot_unref(retrial->judged);
    judge_free(retrial->judge);
    judge_free(retrial->surveyor);
    free(retrial);
}

struct timeline *retrial_timeline(struct retrial *retrial)
{
    return &retrial->timeline;
}
