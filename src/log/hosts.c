#include "log/hosts.h"

#define HOSTS_NAMED 5
#define SEAM_TOLERANCE (100 * MILLISECOND)

/* True within one boot, in the same file or across a rotation. */
static bool continues(const struct chapter *earlier, const struct chapter *later)
{
    int64_t seam = later->first_ns - later->first_interval_ms * MILLISECOND - earlier->last_ns;
    return earlier->boot && earlier->boot == later->boot &&
           (earlier->volume == later->volume || llabs(seam) < SEAM_TOLERANCE);
}

/* The host of each chapter; NULL where damage hides it. */
static const char **name_chapters(struct log *log)
{
    struct chapter **chapters = log->chapters.items;
    size_t count = log->chapters.count;
    const char **names = xcalloc(count + 1, sizeof *names);
    for (size_t i = count; i--;) {
        const struct declarations *declarations = log_declarations(log, chapters[i]);
        if (names[i + 1] && continues(chapters[i], chapters[i + 1]))
            names[i] = names[i + 1];
        else if (declarations)
            names[i] = declarations->host;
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

static void add_chapter(struct recorded_host *host, const struct chapter *chapter)
{
    const struct chapter *earlier = host->last_chapter;
    int64_t gap = earlier ? gap_between(earlier, chapter) : 0;
    if (!earlier)
        host->first_ns = chapter->first_ns;
    if (!earlier || earlier->volume != chapter->volume)
        vector_push(&host->volumes, chapter->volume);
    host->last_ns = chapter->last_ns;
    host->samples += chapter->count;
    host->boots += !earlier || earlier->boot != chapter->boot;
    host->gaps += gap > 0;
    host->gap_ns = MIN(host->gap_ns + gap, TIME_LIMIT);
    host->last_chapter = chapter;
}

host_vector log_hosts(struct log *log, int64_t from_ns, int64_t to_ns)
{
    host_vector hosts = {0};
    const char **names = name_chapters(log);
    for (size_t i = log_chapter_from(log, log->window.first); i < log->chapters.count; i++) {
        const struct chapter *chapter = log->chapters.items[i];
        if (names[i] && chapter->position <= log->window.last && chapter->last_ns >= from_ns &&
            chapter->first_ns <= to_ns)
            add_chapter(host_named(&hosts, names[i]), chapter);
    }
    free(names);
    return hosts;
}

void hosts_free(host_vector *hosts)
{
    vector_each(host, hosts)
        vector_free(&host->volumes);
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
            buffer_printf(out, " (in %.200s%s)", host->volumes.items[0]->path,
                          host->volumes.count > 1 ? " and more" : "");
    }
    if (hosts->count > HOSTS_NAMED)
        buffer_printf(out, " and %zu more", hosts->count - HOSTS_NAMED);
}
