/* Finds positions on a log's timeline. It uses only segment summaries and frame headers. */
#include <math.h>

#include "log/reader.h"

#define SHORTEST_GAP SECOND

static int compare_position(const void *position, const void *item)
{
    const struct segment *segment = *(struct segment *const *)item;
    return *(const uint64_t *)position >= segment->position + segment->count;
}

size_t log_segment_from(const struct log *log, uint64_t position)
{
    return vector_lower_bound(&log->segments, &position, compare_position);
}

static uint64_t last_of(const struct segment *segment)
{
    return segment->position + segment->count - 1;
}

static uint64_t nearest_existing(const struct log *log, uint64_t position, enum direction direction)
{
    size_t index = log_segment_from(log, position);
    if (index == log->segments.count)
        return index ? last_of(log->segments.items[index - 1]) : 0;
    const struct segment *next = log->segments.items[index];
    if (position >= next->position)
        return position;
    return direction == BACKWARDS && index ? last_of(log->segments.items[index - 1])
                                           : next->position;
}

uint64_t log_nearest(struct timeline *timeline, uint64_t position, enum direction direction)
{
    const struct log *log = (struct log *)timeline;
    uint64_t first = nearest_existing(log, log->window.first, FORWARDS);
    uint64_t last = nearest_existing(log, log->window.last, BACKWARDS);
    position = nearest_existing(log, position, direction);
    return CLAMP(position, first, last);
}

static const struct segment *segment_of(const struct log *log, uint64_t position)
{
    return log->segments.items[log_segment_from(log, position)];
}

static int64_t time_of(const struct log *log, uint64_t position)
{
    const struct segment *segment = segment_of(log, position);
    struct frame_iterator iterator;
    if (position == last_of(segment))
        return segment->last_ns;
    if (position > segment->position && frame_iterator_begin(&iterator, segment))
        while (frame_iterator_next(&iterator))
            if (frame_iterator_position(&iterator) == position)
                return iterator.frame.time_ns;
    return segment->first_ns;
}

struct time_range log_time_range(struct timeline *timeline)
{
    struct log *log = (struct log *)timeline;
    if (!log->segments.count)
        return (struct time_range){.empty = true};
    uint64_t first = nearest_existing(log, log->window.first, FORWARDS);
    uint64_t last = nearest_existing(log, log->window.last, BACKWARDS);
    if (first < log->window.first || first > log->window.last) /* the whole window is damaged */
        return (struct time_range){.empty = true};
    struct time_range range = {false, first, last, time_of(log, first), time_of(log, last)};
    log_close_file(log);
    return range;
}

/* The position of the first sample at or after `wall_ns`, or one past the segment's last sample. */
static uint64_t first_from(const struct segment *segment, int64_t wall_ns)
{
    struct frame_iterator iterator;
    if (wall_ns <= segment->first_ns)
        return segment->position;
    if (wall_ns <= segment->last_ns && frame_iterator_begin(&iterator, segment))
        while (frame_iterator_next(&iterator))
            if (iterator.frame.time_ns >= wall_ns)
                return frame_iterator_position(&iterator);
    /* If damage stopped the search, the sample is at the damage or somewhere after it. */
    return wall_ns <= segment->last_ns ? segment->position + iterator.samples_read
                                       : last_of(segment) + 1;
}

uint64_t log_at_time(struct timeline *timeline, int64_t wall_ns, uint64_t near)
{
    struct log *log = (struct log *)timeline;
    const struct segment *best = NULL;
    int64_t best_wait = INT64_MAX;
    uint64_t best_distance = 0;
    vector_each(each, &log->segments) {
        const struct segment *segment = *each;
        /* The instant at which an interval begins belongs to the sample before. */
        int64_t covers_from = segment->first_ns - segment->first_interval_ms * MILLISECOND + 1;
        int64_t wait = covers_from > wall_ns ? covers_from - MAX(wall_ns, 0) : 0;
        uint64_t distance = rise(near, segment->position) + rise(last_of(segment), near);
        if (segment->last_ns < wall_ns || wait > best_wait ||
            (wait == best_wait && distance >= best_distance))
            continue;
        best = segment;
        best_wait = wait;
        best_distance = distance;
    }
    uint64_t position = best ? first_from(best, wall_ns) : UINT64_MAX;
    log_close_file(log);
    return log_nearest(timeline, position, FORWARDS);
}

bool log_limit(struct log *log, int64_t from_ns, int64_t to_ns)
{
    uint64_t first = UINT64_MAX, end = 0;
    vector_each(each, &log->segments) {
        const struct segment *segment = *each;
        if (segment->last_ns < from_ns || segment->first_ns > to_ns)
            continue;
        if (first == UINT64_MAX)
            first = first_from(segment, from_ns);
        end = to_ns < segment->last_ns ? first_from(segment, to_ns + 1) : last_of(segment) + 1;
    }
    log_close_file(log);
    if (first >= end)
        return false;
    log->window.first = first;
    log->window.last = to_ns == INT64_MAX ? UINT64_MAX : end - 1;
    return true;
}

int64_t gap_between(const struct segment *earlier, const struct segment *later)
{
    int64_t gap = later->first_ns - later->first_interval_ms * MILLISECOND - earlier->last_ns;
    return gap >= SHORTEST_GAP ? gap : 0;
}

struct histogram {
    struct timeline_bucket *buckets;
    double *weights;
    size_t count;
    struct time_range range;
    double origin_ns, width_ns;
};

static double timeline_time(const struct segment *segment, double wall_ns)
{
    return (double)segment->timeline_ns + fmin(wall_ns, (double)segment->last_ns) -
           (double)segment->first_ns;
}

static size_t bucket_at(const struct histogram *histogram, double timeline_ns)
{
    double place = floor((timeline_ns - histogram->origin_ns) / histogram->width_ns);
    return (size_t)CLAMP(place, 0, (double)histogram->count - 1);
}

/* One or more samples in a row. Their times are on the scale of `timeline_ns`. */
struct sample_run {
    double from_ns, to_ns, load;
    uint64_t position, samples;
    uint8_t severity;
};

static void add_run(struct histogram *histogram, struct sample_run run)
{
    if (run.position + run.samples <= histogram->range.first ||
        run.position > histogram->range.last)
        return;
    size_t last = bucket_at(histogram, run.to_ns);
    for (size_t i = bucket_at(histogram, run.from_ns); i <= last; i++) {
        struct timeline_bucket *bucket = &histogram->buckets[i];
        if (!bucket->sampled)
            bucket->position = run.position;
        bucket->sampled = true;
        histogram->weights[i] += (double)run.samples;
        bucket->load += (run.load - bucket->load) * (double)run.samples / histogram->weights[i];
    }
    struct timeline_bucket *marked =
        &histogram->buckets[run.samples > 1 ? bucket_at(histogram, (run.from_ns + run.to_ns) / 2)
                                            : last];
    marked->severity = MAX(marked->severity, MIN(run.severity, SEVERITY_CRITICAL));
}

static void add_segment(struct histogram *histogram, const struct segment *segment)
{
    double from = (double)segment->timeline_ns - (double)(segment->first_interval_ms * MILLISECOND);
    double each = (timeline_time(segment, (double)segment->last_ns) - from) / segment->count;
    struct frame_iterator iterator;
    if (each * segment->samples_per_slice <= histogram->width_ns) {
        for (uint32_t done = 0, i = 0; done < segment->count;
             done += segment->samples_per_slice, i++) {
            uint32_t samples = MIN(segment->samples_per_slice, segment->count - done);
            add_run(histogram,
                    (struct sample_run){from + each * done, from + each * (done + samples),
                                        (double)segment->loads[i] / samples,
                                        segment->position + done, samples, segment->severities[i]});
        }
    } else if (frame_iterator_begin(&iterator, segment)) {
        while (frame_iterator_next(&iterator)) {
            double to = timeline_time(segment, (double)iterator.frame.time_ns);
            add_run(histogram, (struct sample_run){fmin(from, to), to, iterator.frame.load,
                                                   frame_iterator_position(&iterator), 1,
                                                   iterator.frame.severity});
            from = to;
        }
    }
}

void log_summarize(struct timeline *timeline, struct timeline_bucket *buckets, size_t count)
{
    struct log *log = (struct log *)timeline;
    struct time_range range = log_time_range(timeline);
    memset(buckets, 0, count * sizeof *buckets);
    if (range.empty || !count)
        return;
    size_t first = log_segment_from(log, range.first), last = log_segment_from(log, range.last);
    const struct segment *start = log->segments.items[first];
    double from = timeline_time(start, (double)range.first_ns) -
                  (double)(start->first_interval_ms * MILLISECOND);
    double to = timeline_time(log->segments.items[last], (double)range.last_ns);
    struct histogram histogram = {buckets, xcalloc(count, sizeof(double)),    count, range,
                                  from,    fmax(to - from, 1) / (double)count};
    for (size_t i = first; i <= last; i++) {
        const struct segment *segment = log->segments.items[i];
        add_segment(&histogram, segment);
        if (i > first && gap_between(log->segments.items[i - 1], segment))
            buckets[bucket_at(&histogram, (double)segment->timeline_ns -
                                              (double)(segment->first_interval_ms * MILLISECOND))]
                .after_gap = true;
    }
    free(histogram.weights);
    log_close_file(log);
}
