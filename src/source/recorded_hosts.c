#include "source/recorded_hosts.h"

#include "log/hosts.h"
#include "util/path.h"

struct recorded_hosts {
    struct host_set set;
    path_list *paths; /* for each host, the files that its source reads and follows */
};

static void close_set(struct host_set *set)
{
    struct recorded_hosts *recorded = (struct recorded_hosts *)set;
    for (size_t i = 0; i < set->hosts.count; i++) {
        struct host *host = &set->hosts.items[i];
        if (host->source)
            host->source->ops->close(host->source);
        free(host->name);
        vector_each(path, &recorded->paths[i])
            free((char *)*path);
        vector_free(&recorded->paths[i]);
    }
    vector_free(&set->hosts);
    free(recorded->paths);
    free(recorded);
}

static const struct host_set_ops recorded_ops = {.close = close_set};

static int compare_names(const void *left, const void *right)
{
    const struct recorded_host *a = left, *b = right;
    int order = strverscmp(a->name, b->name);
    return order ? order : COMPARE(a->id, b->id);
}

static bool has_name(const string_vector *names, const char *wanted)
{
    vector_each(name, names)
        if (equals(*name, wanted))
            return true;
    return false;
}

/* Hosts that have the same name, or none, are named after their first file too. */
static char *unique_name(const string_vector *taken, const host_vector *all,
                         const struct recorded_host *host)
{
    const char *file = path_leaf(host->sources.items[0]->path);
    char *base = !*host->name                  ? xstrdup(file)
                 : host_shares_name(all, host) ? xformat("%s (%s)", host->name, file)
                                               : xstrdup(host->name);
    char *name = xstrdup(base);
    for (int number = 2; has_name(taken, name); number++) {
        free(name);
        name = xformat("%s #%d", base, number);
    }
    free(base);
    return name;
}

/* All hosts, in the order of their names, and the unique name of each. */
static host_vector list_hosts(struct sample_source *all, string_vector *names)
{
    host_vector hosts = log_hosts(replay_log(all), 0, INT64_MAX);
    vector_sort(&hosts, compare_names);
    vector_each(host, &hosts) {
        char *name = unique_name(names, &hosts, host);
        vector_push(names, name);
    }
    return hosts;
}

static bool has_sample_in(const struct recorded_host *host, struct replay_period period)
{
    vector_each(segment, &host->segments)
        if ((*segment)->last_ns >= period.from_ns && (*segment)->first_ns <= period.to_ns)
            return true;
    return false;
}

size_t count_recorded_hosts(struct sample_source *all, struct replay_period period)
{
    host_vector hosts = log_hosts(replay_log(all), period.from_ns, period.to_ns);
    size_t count = hosts.count;
    hosts_free(&hosts);
    return count;
}

int64_t recorded_hosts_began_ns(struct sample_source *all, struct replay_period period)
{
    host_vector hosts = log_hosts(replay_log(all), 0, INT64_MAX);
    int64_t began_ns = period.from_ns;
    vector_each(host, &hosts)
        if (has_sample_in(host, period))
            began_ns = MIN(began_ns, host->first_ns);
    hosts_free(&hosts);
    return began_ns;
}

static struct sample_source *open_files(const struct schema *schema, const path_list *paths,
                                        const struct recorded_host *host, struct buffer *problem)
{
    struct sample_source *source = replay_open(schema, paths, false, NULL, problem);
    if (source)
        log_keep_host(replay_log(source), host);
    return source;
}

struct sample_source *recorded_host_open(const struct schema *schema, struct sample_source *all,
                                         const char *name, path_list *paths, struct buffer *problem)
{
    string_vector names = {0};
    host_vector hosts = list_hosts(all, &names);
    struct sample_source *source = NULL;
    if (!has_name(&names, name))
        buffer_printf(problem, "no recording is from this host");
    for (size_t i = 0; i < names.count; i++) {
        if (!equals(names.items[i], name))
            continue;
        vector_each(file, &hosts.items[i].sources)
            vector_push(paths, (*file)->path);
        source = open_files(schema, paths, &hosts.items[i], problem);
    }
    strings_free(&names);
    hosts_free(&hosts);
    return source;
}

static void open_host(struct host *host, const struct recorded_host *recorded, path_list *paths,
                      const struct schema *schema, struct replay_period period)
{
    struct buffer problem = {0};
    vector_each(file, &recorded->sources)
        vector_push(paths, xstrdup((*file)->path));
    struct sample_source *source = open_files(schema, paths, recorded, &problem);
    if (source && replay_set_period(source, period, &problem)) {
        host->source = source;
        return;
    }
    reason_set(&host->reason, REASON_UNREADABLE, "%s", problem.bytes);
    buffer_free(&problem);
    if (source)
        source->ops->close(source);
}

struct host_set *recorded_hosts_open(const struct schema *schema, struct sample_source *all,
                                     struct replay_period listed, struct replay_period replayed)
{
    string_vector names = {0};
    host_vector hosts = list_hosts(all, &names);
    struct recorded_hosts *recorded = xcalloc(1, sizeof *recorded);
    *recorded = (struct recorded_hosts){{&recorded_ops, .ready_fd = -1, .is_finite = true},
                                        xcalloc(hosts.count + 1, sizeof *recorded->paths)};
    struct host_set *set = &recorded->set;
    for (size_t i = 0; i < names.count; i++) {
        if (!has_sample_in(&hosts.items[i], listed))
            continue;
        struct host host = {xstrdup(names.items[i])};
        open_host(&host, &hosts.items[i], &recorded->paths[set->hosts.count], schema, replayed);
        vector_push(&set->hosts, host);
    }
    strings_free(&names);
    hosts_free(&hosts);
    return set;
}
