#include "log/hosts.h"

#define HOSTS_NAMED 5
#define ROTATION_TOLERANCE (100 * MILLISECOND)

/* Containers share a boot. Their files in the folder of --hosts have no number of a rotated file.
 */
static bool may_be_rotated(const struct log_source *source)
{
    return !ends_with(source->path, ".hwtop");
}

/* Whether two segments are from one boot, and in the same file or just across a rotation. */
static bool continues(const struct segment *earlier, const struct segment *later)
{
    int64_t gap = later->first_ns - later->first_interval_ms * MILLISECOND - earlier->last_ns;
    return earlier->boot && earlier->boot == later->boot &&
           (earlier->source == later->source ||
            (may_be_rotated(earlier->source) && llabs(gap) < ROTATION_TOLERANCE));
}

/*
 * Returns the host name of each segment, or NULL where its schema frame is damaged. After a host is
 * renamed, its earlier segments get the new name too.
 */
static const char **segment_host_names(struct log *log)
{
    struct segment **segments = log->segments.items;
    size_t count = log->segments.count;
    const char **names = xcalloc(count + 1, sizeof *names);
    for (size_t i = count; i--;) {
        const struct stored_schema *stored_schema = log_stored_schema(log, segments[i]);
        if (names[i + 1] && continues(segments[i], segments[i + 1]))
            names[i] = names[i + 1];
        else if (stored_schema)
            names[i] = stored_schema->host;
    }
    log_close_file(log);
    return names;
}

/* The segments that were recorded during one boot, under one host name. */
struct boot {
    const char *name;
    const struct segment *first, *last;
    size_t host; /* the id of the host that it belongs to */
};

typedef VECTOR(struct boot) boot_vector;

static struct boot *find_boot(const boot_vector *boots, const char *name, uint32_t id)
{
    for (size_t i = boots->count; i--;)
        if (boots->items[i].first->boot == id && equals(boots->items[i].name, name))
            return &boots->items[i];
    return NULL;
}

/* Within one file, overlapping times only mean that the clock was set back at a reboot. */
static bool ran_at_once(const struct boot *earlier, const struct boot *later)
{
    return earlier->last->source != later->first->source &&
           earlier->first->first_ns < later->last->last_ns &&
           later->first->first_ns < earlier->last->last_ns;
}

/* Whether a boot can belong to a host, given the hosts of all the boots before it. */
static bool fits_host(const boot_vector *boots, const struct boot *boot, size_t host)
{
    for (const struct boot *earlier = boots->items; earlier < boot; earlier++)
        if (earlier->host == host &&
            (!equals(earlier->name, boot->name) || ran_at_once(earlier, boot)))
            return false;
    return true;
}

static boot_vector list_boots(const struct log *log, const char **names)
{
    boot_vector boots = {0};
    for (size_t i = 0; i < log->segments.count; i++) {
        const struct segment *segment = log->segments.items[i];
        struct boot *boot = names[i] ? find_boot(&boots, names[i], segment->boot) : NULL;
        if (boot)
            boot->last = segment;
        else if (names[i])
            vector_push(&boots, (struct boot){names[i], segment, segment});
    }
    vector_each(boot, &boots)
        while (!fits_host(&boots, boot, boot->host))
            boot->host++;
    return boots;
}

static struct recorded_host *host_of(host_vector *hosts, const struct boot *boot)
{
    vector_each(host, hosts)
        if (host->id == boot->host)
            return host;
    return vector_push(hosts, (struct recorded_host){boot->name, boot->host});
}

static void add_segment(struct recorded_host *host, const struct segment *segment)
{
    const struct segment *earlier =
        host->segments.count ? host->segments.items[host->segments.count - 1] : NULL;
    int64_t gap = earlier ? gap_between(earlier, segment) : 0;
    if (!earlier)
        host->first_ns = segment->first_ns;
    if (!earlier || earlier->source != segment->source)
        vector_push(&host->sources, segment->source);
    host->last_ns = segment->last_ns;
    host->samples += segment->count;
    host->boots += !earlier || earlier->boot != segment->boot;
    host->gaps += gap > 0;
    host->gap_ns = MIN(host->gap_ns + gap, TIME_LIMIT);
    vector_push(&host->segments, segment);
}

host_vector log_hosts(struct log *log, int64_t from_ns, int64_t to_ns)
{
    host_vector hosts = {0};
    const char **names = segment_host_names(log);
    boot_vector boots = list_boots(log, names);
    for (size_t i = log_segment_from(log, log->window.first); i < log->segments.count; i++) {
        const struct segment *segment = log->segments.items[i];
        if (names[i] && segment->position <= log->window.last && segment->last_ns >= from_ns &&
            segment->first_ns <= to_ns)
            add_segment(host_of(&hosts, find_boot(&boots, names[i], segment->boot)), segment);
    }
    vector_free(&boots);
    free(names);
    return hosts;
}

void hosts_free(host_vector *hosts)
{
    vector_each(host, hosts) {
        vector_free(&host->sources);
        vector_free(&host->segments);
    }
    vector_free(hosts);
}

/* A segment's schema frame has the host's name and its boot. */
static uint64_t origin_of(const struct segment *segment)
{
    return (uint64_t)segment->boot << 32 | segment->schema_id;
}

void log_keep_host(struct log *log, const struct recorded_host *host)
{
    VECTOR(uint64_t) origins = {0};
    vector_each(segment, &host->segments)
        vector_push(&origins, origin_of(*segment));
    vector_sort(&origins, compare_u64s);
    size_t kept = 0;
    vector_each(segment, &log->segments) {
        uint64_t origin = origin_of(*segment);
        if (vector_search(&origins, &origin, compare_u64s))
            log->segments.items[kept++] = *segment;
    }
    log->segments.count = kept;
    vector_free(&origins);
}

struct time_range log_time_range_of_all_hosts(struct log *log)
{
    struct time_range range = log_time_range(&log->timeline);
    host_vector hosts = log_hosts(log, 0, INT64_MAX);
    vector_each(host, &hosts) {
        range.first_ns = MIN(range.first_ns, host->first_ns);
        range.last_ns = MAX(range.last_ns, host->last_ns);
    }
    hosts_free(&hosts);
    return range;
}

bool host_shares_name(const host_vector *hosts, const struct recorded_host *host)
{
    vector_each(other, hosts)
        if (other != host && equals(other->name, host->name))
            return true;
    return false;
}

void describe_hosts(const host_vector *hosts, bool with_files, struct buffer *out)
{
    buffer_printf(out, "%zu hosts", hosts->count);
    for (size_t i = 0; i < MIN(hosts->count, HOSTS_NAMED); i++) {
        const struct recorded_host *host = &hosts->items[i];
        buffer_printf(out, "%s%.64s", i + 1 < hosts->count ? ", " : " and ",
                      *host->name ? host->name : "one with no name");
        if (with_files || host_shares_name(hosts, host))
            buffer_printf(out, " (in %.200s%s)", host->sources.items[0]->path,
                          host->sources.count > 1 ? " and more" : "");
    }
    if (hosts->count > HOSTS_NAMED)
        buffer_printf(out, " and %zu more", hosts->count - HOSTS_NAMED);
}
