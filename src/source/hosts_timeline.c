#include "source/hosts_timeline.h"

#include "findings/hosts/host_findings.h"
#include "source/host_tables.h"

/* Recorders do not start and stop together, so a sample counts for this long and an interval more.
 */
#define SAMPLE_REACH (5 * SECOND)

struct kept_sample {
    uint64_t position;
    struct snapshot *snapshot; /* NULL before the first */
    char absence[96];
};

struct hosts_timeline {
    struct timeline timeline; /* first, so that one can be cast to the other */
    const struct host_set *set;
    const struct schema *schema;
    struct host_findings *findings;
    struct kept_sample *kept; /* for each host */
    int64_t origin_ns, step_ns;
};

static struct hosts_timeline *hosts_of(struct timeline *timeline)
{
    return (struct hosts_timeline *)timeline;
}

/* NULL if the host has no sample. */
static struct timeline *timeline_of(const struct host *host)
{
    struct timeline *timeline = host->source ? host->source->ops->timeline(host->source) : NULL;
    return timeline && !timeline->range(timeline).empty ? timeline : NULL;
}

static uint64_t position_at(const struct hosts_timeline *all, int64_t wall_ns)
{
    return (uint64_t)((MAX(wall_ns - all->origin_ns, 0) + all->step_ns - 1) / all->step_ns);
}

static struct time_range whole_range(struct timeline *timeline)
{
    struct hosts_timeline *all = hosts_of(timeline);
    struct time_range whole = {.empty = true};
    vector_each(host, &all->set->hosts) {
        struct timeline *own = timeline_of(host);
        if (!own)
            continue;
        struct time_range range = own->range(own);
        int64_t first_ns = MIN(range.first_ns, range.last_ns); /* the clock may have stepped */
        whole.first_ns = whole.empty ? first_ns : MIN(whole.first_ns, first_ns);
        whole.last_ns = MAX(whole.last_ns, MAX(range.first_ns, range.last_ns));
        whole.empty = false;
    }
    whole.first = position_at(all, whole.first_ns);
    whole.last = position_at(all, whole.last_ns);
    return whole;
}

static uint64_t nearest(struct timeline *timeline, uint64_t position, enum direction direction)
{
    struct time_range range = whole_range(timeline);
    return CLAMP(position, range.first, range.last);
}

static uint64_t at_time(struct timeline *timeline, int64_t wall_ns, uint64_t near)
{
    return nearest(timeline, position_at(hosts_of(timeline), wall_ns), FORWARDS);
}

static bool keep_sample(void *context, uint64_t position, struct snapshot *snapshot)
{
    struct kept_sample *kept = context;
    snapshot_unref(kept->snapshot);
    *kept = (struct kept_sample){position, snapshot_ref(snapshot)};
    return false;
}

static void keep_sample_at(struct kept_sample *kept, struct timeline *own, int64_t wall_ns)
{
    uint64_t position = own->at_time(own, wall_ns, kept->position);
    if (!kept->snapshot || position != kept->position)
        own->read(own, position, keep_sample, kept);
}

static struct host_reading read_host(struct hosts_timeline *all, size_t index, int64_t wall_ns)
{
    const struct host *host = &all->set->hosts.items[index];
    struct kept_sample *kept = &all->kept[index];
    struct timeline *own = timeline_of(host);
    char time[TIME_TEXT_SIZE];
    if (own)
        keep_sample_at(kept, own, wall_ns);
    const struct snapshot *sample = kept->snapshot;
    if (!own || !sample)
        return (struct host_reading){host->name, HOST_ABSENT,
                                     .cause = host->source ? "its recordings have no sample"
                                                           : host->reason.sentence};
    if (llabs(sample->wall_ns - wall_ns) - SAMPLE_REACH <= sample->interval_ns)
        return (struct host_reading){host->name, HOST_UP, sample};
    FORMAT(kept->absence, "not recorded at this time; its %s sample is from %s",
           sample->wall_ns > wall_ns ? "next" : "last",
           format_local(time, "%F %T", sample->wall_ns));
    return (struct host_reading){host->name, HOST_ABSENT, .cause = kept->absence};
}

/* Only in the second round does each host's judgement see the samples of all the others. */
static struct snapshot *read_moment(struct hosts_timeline *all, int64_t wall_ns)
{
    size_t count = all->set->hosts.count;
    struct host_reading *readings = xcalloc(count, sizeof *readings);
    struct snapshot **judged = xcalloc(count, sizeof(struct snapshot *));
    for (size_t i = 0; i < count; i++)
        readings[i] = read_host(all, i, wall_ns);
    for (size_t turn = 0, i = 0; turn < 2 * count; i = ++turn % count) {
        if (readings[i].state != HOST_UP)
            continue;
        struct snapshot *own = all->kept[i].snapshot;
        snapshot_unref(judged[i]);
        readings[i].sample = judged[i] =
            host_findings_add(all->findings, i, readings[i].name, own, own->wall_ns);
    }
    struct snapshot *snapshot = host_tables_new(all->schema, readings, count);
    snapshot->wall_ns = snapshot->time_ns = wall_ns;
    snapshot->interval_ns = all->step_ns;
    for (size_t i = 0; i < count; i++)
        snapshot_unref(judged[i]);
    free(judged);
    free(readings);
    return snapshot;
}

static void read_moments(struct timeline *timeline, uint64_t from, sample_visitor *visit,
                         void *context)
{
    struct hosts_timeline *all = hosts_of(timeline);
    struct time_range range = whole_range(timeline);
    bool goes_on = !range.empty;
    for (uint64_t position = MAX(from, range.first); goes_on && position <= range.last;
         position++) {
        struct snapshot *snapshot =
            read_moment(all, MIN(all->origin_ns + (int64_t)position * all->step_ns, range.last_ns));
        snapshot->sequence = position;
        goes_on = visit(context, position, snapshot);
        snapshot_unref(snapshot);
    }
}

/* The events stay with each host's own timeline. */
static void read_no_events(struct timeline *timeline, uint64_t from, enum direction direction,
                           enum severity least, sample_visitor *visit, void *context)
{
}

/* The host's own buckets are laid over the part of the whole range that its samples span. */
static void add_buckets(struct timeline *own, struct time_range whole,
                        struct timeline_bucket *buckets, int *hosts, size_t count)
{
    struct time_range range = own->range(own);
    double scale = (double)count / (double)(whole.last_ns - whole.first_ns + 1);
    size_t first = (size_t)((double)(MIN(range.first_ns, range.last_ns) - whole.first_ns) * scale);
    size_t last = (size_t)((double)(MAX(range.first_ns, range.last_ns) - whole.first_ns) * scale);
    last = MIN(last, count - 1);
    first = MIN(first, last);
    struct timeline_bucket *parts = xcalloc(last - first + 1, sizeof *parts);
    own->summarize(own, parts, last - first + 1);
    for (size_t i = first; i <= last; i++) {
        const struct timeline_bucket *part = &parts[i - first];
        hosts[i] += part->sampled;
        buckets[i].load += part->sampled ? part->load : 0;
        buckets[i].severity = MAX(buckets[i].severity, part->severity);
    }
    free(parts);
}

/* The load is the mean of the hosts that were recorded then. */
static void summarize(struct timeline *timeline, struct timeline_bucket *buckets, size_t count)
{
    struct time_range whole = whole_range(timeline);
    int *hosts = xcalloc(count + 1, sizeof *hosts);
    for (size_t i = 0; i < count; i++)
        buckets[i] = (struct timeline_bucket){
            whole.first +
            (uint64_t)((double)(whole.last - whole.first + 1) * (double)i / (double)count)};
    vector_each(host, &hosts_of(timeline)->set->hosts)
        if (count && timeline_of(host))
            add_buckets(timeline_of(host), whole, buckets, hosts, count);
    for (size_t i = 0; i < count; i++) {
        buckets[i].sampled = hosts[i] > 0;
        buckets[i].load /= MAX(hosts[i], 1);
    }
    free(hosts);
}

struct timeline *hosts_timeline_new(const struct host_set *set, const struct schema *host_schema,
                                    const struct thresholds *thresholds)
{
    struct hosts_timeline *all = xcalloc(1, sizeof *all);
    *all = (struct hosts_timeline){
        .timeline = {whole_range, nearest, at_time, read_moments, read_no_events, summarize},
        .set = set,
        .schema = host_schema,
        .findings = host_findings_new(thresholds, set->hosts.count),
        .kept = xcalloc(set->hosts.count, sizeof *all->kept),
        .step_ns = LONGEST_INTERVAL,
    };
    struct time_range range = whole_range(&all->timeline);
    all->origin_ns = range.first_ns;
    /* The moments are as far apart as the closest samples, rounded to tens of milliseconds. */
    for (size_t i = 0; i < set->hosts.count; i++) {
        read_host(all, i, range.last_ns);
        const struct snapshot *last = all->kept[i].snapshot;
        if (last && last->interval_ns)
            all->step_ns = MIN(all->step_ns, last->interval_ns);
    }
    all->step_ns = MAX((all->step_ns + 5 * MILLISECOND) / (10 * MILLISECOND) * (10 * MILLISECOND),
                       SHORTEST_INTERVAL);
    return &all->timeline;
}

void hosts_timeline_free(struct timeline *timeline)
{
    struct hosts_timeline *all = hosts_of(timeline);
    host_findings_free(all->findings);
    for (size_t i = 0; i < all->set->hosts.count; i++)
        snapshot_unref(all->kept[i].snapshot);
    free(all->kept);
    free(all);
}
