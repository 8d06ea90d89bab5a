/* Finding places on a log's timeline, from the chapters' summaries and the frames' headers. */
#include <math.h>

#include "log/reader.h"

#define SHORTEST_GAP SECOND

static int compare_position(const void *position, const void *item)
{
    const struct chapter *chapter = *(struct chapter *const *)item;
    return *(const uint64_t *)position >= chapter->position + chapter->count;
}

size_t log_chapter_from(const struct log *log, uint64_t position)
{
    return vector_lower_bound(&log->chapters, &position, compare_position);
}

static uint64_t last_of(const struct chapter *chapter)
{
    return chapter->position + chapter->count - 1;
}

static uint64_t existing(const struct log *log, uint64_t position, enum direction direction)
{
    size_t index = log_chapter_from(log, position);
    if (index == log->chapters.count)
        return index ? last_of(log->chapters.items[index - 1]) : 0;
    const struct chapter *next = log->chapters.items[index];
    if (position >= next->position)
        return position;
    return direction == BACKWARDS && index ? last_of(log->chapters.items[index - 1])
                                           : next->position;
}

uint64_t log_nearest(struct timeline *timeline, uint64_t position, enum direction direction)
{
    const struct log *log = (struct log *)timeline;
    uint64_t first = existing(log, log->window.first, FORWARDS);
    uint64_t last = existing(log, log->window.last, BACKWARDS);
    position = existing(log, position, direction);
    return CLAMP(position, first, last);
}

static const struct chapter *chapter_of(const struct log *log, uint64_t position)
{
    return log->chapters.items[log_chapter_from(log, position)];
}

static int64_t time_of(const struct log *log, uint64_t position)
{
    const struct chapter *chapter = chapter_of(log, position);
    struct walk walk;
    if (position == last_of(chapter))
        return chapter->last_ns;
    if (position > chapter->position && walk_begin(&walk, chapter))
        while (walk_next(&walk))
            if (walk_position(&walk) == position)
                return walk.frame.time_ns;
    return chapter->first_ns;
}

struct time_range log_time_range(struct timeline *timeline)
{
    struct log *log = (struct log *)timeline;
    if (!log->chapters.count)
        return (struct time_range){.empty = true};
    uint64_t first = existing(log, log->window.first, FORWARDS);
    uint64_t last = existing(log, log->window.last, BACKWARDS);
    if (first < log->window.first || first > log->window.last) /* damage took all of the window */
        return (struct time_range){.empty = true};
    struct time_range range = {false, first, last, time_of(log, first), time_of(log, last)};
    log_close_file(log);
    return range;
}

/* One past the chapter's last if all are earlier. */
static uint64_t first_from(const struct chapter *chapter, int64_t wall_ns)
{
    struct walk walk;
    if (wall_ns <= chapter->first_ns)
        return chapter->position;
    if (wall_ns <= chapter->last_ns && walk_begin(&walk, chapter))
        while (walk_next(&walk))
            if (walk.frame.time_ns >= wall_ns)
                return walk_position(&walk);
    /* With damage on the way, the sample may be anywhere after it. */
    return wall_ns <= chapter->last_ns ? chapter->position + walk.passed : last_of(chapter) + 1;
}

uint64_t log_at_time(struct timeline *timeline, int64_t wall_ns, uint64_t near)
{
    struct log *log = (struct log *)timeline;
    const struct chapter *best = NULL;
    int64_t best_wait = INT64_MAX;
    uint64_t best_distance = 0;
    vector_each(each, &log->chapters) {
        const struct chapter *chapter = *each;
        int64_t covers_from = chapter->first_ns - chapter->first_interval_ms * MILLISECOND;
        int64_t wait = covers_from > wall_ns ? covers_from - MAX(wall_ns, 0) : 0;
        uint64_t distance = rise(near, chapter->position) + rise(last_of(chapter), near);
        if (chapter->last_ns < wall_ns || wait > best_wait ||
            (wait == best_wait && distance >= best_distance))
            continue;
        best = chapter;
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
    vector_each(each, &log->chapters) {
        const struct chapter *chapter = *each;
        if (chapter->last_ns < from_ns || chapter->first_ns > to_ns)
            continue;
        if (first == UINT64_MAX)
            first = first_from(chapter, from_ns);
        end = to_ns < chapter->last_ns ? first_from(chapter, to_ns + 1) : last_of(chapter) + 1;
    }
    log_close_file(log);
    if (first >= end)
        return false;
    log->window.first = first;
    log->window.last = to_ns == INT64_MAX ? UINT64_MAX : end - 1;
    return true;
}

int64_t gap_between(const struct chapter *earlier, const struct chapter *later)
{
    int64_t gap = later->first_ns - later->first_interval_ms * MILLISECOND - earlier->last_ns;
    return gap >= SHORTEST_GAP ? gap : 0;
}

struct summarize {
    struct timeline_bucket *buckets;
    double *weights;
    size_t count;
    struct time_range range;
    double origin_ns, width_ns;
};

static double line_of(const struct chapter *chapter, double wall_ns)
{
    return (double)chapter->line_ns + fmin(wall_ns, (double)chapter->last_ns) -
           (double)chapter->first_ns;
}

static size_t bucket_at(const struct summarize *summarize, double line_ns)
{
    double place = floor((line_ns - summarize->origin_ns) / summarize->width_ns);
    return (size_t)CLAMP(place, 0, (double)summarize->count - 1);
}

/* One sample or several, covering the time between two points of the line. */
struct run {
    double from_ns, to_ns, load;
    uint64_t position, samples;
    uint8_t severity;
};

static void add_run(struct summarize *summarize, struct run run)
{
    if (run.position + run.samples <= summarize->range.first ||
        run.position > summarize->range.last)
        return;
    size_t last = bucket_at(summarize, run.to_ns);
    for (size_t i = bucket_at(summarize, run.from_ns); i <= last; i++) {
        struct timeline_bucket *bucket = &summarize->buckets[i];
        if (!bucket->sampled)
            bucket->position = run.position;
        bucket->sampled = true;
        summarize->weights[i] += (double)run.samples;
        bucket->load += (run.load - bucket->load) * (double)run.samples / summarize->weights[i];
    }
    struct timeline_bucket *marked =
        &summarize->buckets[run.samples > 1 ? bucket_at(summarize, (run.from_ns + run.to_ns) / 2)
                                            : last];
    marked->severity = MAX(marked->severity, MIN(run.severity, SEVERITY_CRITICAL));
}

static void add_chapter(struct summarize *summarize, const struct chapter *chapter)
{
    double from = (double)chapter->line_ns - (double)(chapter->first_interval_ms * MILLISECOND);
    double each = (line_of(chapter, (double)chapter->last_ns) - from) / chapter->count;
    struct walk walk;
    if (each * chapter->stride <= summarize->width_ns) {
        for (uint32_t done = 0, i = 0; done < chapter->count; done += chapter->stride, i++) {
            uint32_t samples = MIN(chapter->stride, chapter->count - done);
            add_run(summarize,
                    (struct run){from + each * done, from + each * (done + samples),
                                 (double)chapter->loads[i] / samples, chapter->position + done,
                                 samples, chapter->severities[i]});
        }
    } else if (walk_begin(&walk, chapter)) {
        while (walk_next(&walk)) {
            double to = line_of(chapter, (double)walk.frame.time_ns);
            add_run(summarize, (struct run){fmin(from, to), to, walk.frame.load,
                                            walk_position(&walk), 1, walk.frame.severity});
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
    size_t first = log_chapter_from(log, range.first), last = log_chapter_from(log, range.last);
    const struct chapter *opening = log->chapters.items[first];
    double from = line_of(opening, (double)range.first_ns) -
                  (double)(opening->first_interval_ms * MILLISECOND);
    double to = line_of(log->chapters.items[last], (double)range.last_ns);
    struct summarize summarize = {buckets, xcalloc(count, sizeof(double)),    count, range,
                                  from,    fmax(to - from, 1) / (double)count};
    for (size_t i = first; i <= last; i++) {
        const struct chapter *chapter = log->chapters.items[i];
        add_chapter(&summarize, chapter);
        if (i > first && gap_between(log->chapters.items[i - 1], chapter))
            buckets[bucket_at(&summarize, (double)chapter->line_ns -
                                              (double)(chapter->first_interval_ms * MILLISECOND))]
                .after_gap = true;
    }
    free(summarize.weights);
    log_close_file(log);
}
