#include "log/hosts.h"

#define HOSTS_NAMED 5
#define SEAM_TOLERANCE (100 * MILLISECOND)

/* True within one boot, in the same file or across a rotation. */
static bool continues(const struct segment *earlier, const struct segment *later)
{
    int64_t seam = later->first_ns - later->first_interval_ms * MILLISECOND - earlier->last_ns;
    return earlier->boot && earlier->boot == later->boot &&
           (earlier->source == later->source || llabs(seam) < SEAM_TOLERANCE);
}

/* The host of each chapter; NULL where damage hides it. */
static const char **name_segments(struct log *log)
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

static struct recorded_host *host_named(host_vector *hosts, const char *name)
{
    vector_each(host, hosts)
        if (equals(host->name, name))
            return host;
    return vector_push(hosts, (struct recorded_host){name});
}

static void add_segment(struct recorded_host *host, const struct segment *segment)
{
    const struct segment *earlier = host->last_segment;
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
    host->last_segment = segment;
}

host_vector log_hosts(struct log *log, int64_t from_ns, int64_t to_ns)
{
    host_vector hosts = {0};
    const char **names = name_segments(log);
    for (size_t i = log_segment_from(log, log->window.first); i < log->segments.count; i++) {
        const struct segment *segment = log->segments.items[i];
        if (names[i] && segment->position <= log->window.last && segment->last_ns >= from_ns &&
            segment->first_ns <= to_ns)
            add_segment(host_named(&hosts, names[i]), segment);
    }
    free(names);
    return hosts;
}

void hosts_free(host_vector *hosts)
{
    vector_each(host, hosts)
        vector_free(&host->sources);
    vector_free(hosts);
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

void describe_hosts(const host_vector *hosts, bool with_files, struct buffer *out)
{
    buffer_printf(out, "%zu hosts", hosts->count);
    for (size_t i = 0; i < MIN(hosts->count, HOSTS_NAMED); i++) {
        const struct recorded_host *host = &hosts->items[i];
        buffer_printf(out, "%s%.64s", i + 1 < hosts->count ? ", " : " and ",
                      *host->name ? host->name : "one with no name");
        if (with_files)
            buffer_printf(out, " (in %.200s%s)", host->sources.items[0]->path,
                          host->sources.count > 1 ? " and more" : "");
    }
    if (hosts->count > HOSTS_NAMED)
        buffer_printf(out, " and %zu more", hosts->count - HOSTS_NAMED);
}
