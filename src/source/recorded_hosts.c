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

static bool has_name(const struct host_set *set, const char *name)
{
    vector_each(host, &set->hosts)
        if (equals(host->name, name))
            return true;
    return false;
}

/* Hosts that have the same name, or none, are named after their first file too. */
static char *unique_name(const struct host_set *set, const host_vector *all,
                         const struct recorded_host *host)
{
    const char *file = path_leaf(host->sources.items[0]->path);
    char *base = !*host->name                  ? xstrdup(file)
                 : host_shares_name(all, host) ? xformat("%s (%s)", host->name, file)
                                               : xstrdup(host->name);
    char *name = xstrdup(base);
    for (int number = 2; has_name(set, name); number++) {
        free(name);
        name = xformat("%s #%d", base, number);
    }
    free(base);
    return name;
}

static void open_host(struct host *host, const struct recorded_host *recorded, path_list *paths,
                      const struct schema *schema, struct replay_period period)
{
    struct buffer problem = {0};
    vector_each(file, &recorded->sources)
        vector_push(paths, xstrdup((*file)->path));
    struct sample_source *source = replay_open(schema, paths, false, NULL, &problem);
    if (source)
        log_keep_host(replay_log(source), recorded);
    if (source && replay_set_period(source, period, &problem)) {
        host->source = source;
        return;
    }
    reason_set(&host->reason, REASON_UNREADABLE, "%s", problem.bytes);
    buffer_free(&problem);
    if (source)
        source->ops->close(source);
}

static int compare_names(const void *left, const void *right)
{
    const struct recorded_host *a = left, *b = right;
    int order = strverscmp(a->name, b->name);
    return order ? order : COMPARE(a->id, b->id);
}

struct host_set *recorded_hosts_open(const struct schema *schema, struct sample_source *all,
                                     struct replay_period listed, struct replay_period replayed)
{
    host_vector hosts = log_hosts(replay_log(all), listed.from_ns, listed.to_ns);
    struct recorded_hosts *recorded = xcalloc(1, sizeof *recorded);
    *recorded = (struct recorded_hosts){{&recorded_ops, .ready_fd = -1, .is_finite = true},
                                        xcalloc(hosts.count + 1, sizeof *recorded->paths)};
    struct host_set *set = &recorded->set;
    vector_sort(&hosts, compare_names);
    for (size_t i = 0; i < hosts.count; i++) {
        struct host host = {unique_name(set, &hosts, &hosts.items[i])};
        open_host(&host, &hosts.items[i], &recorded->paths[i], schema, replayed);
        vector_push(&set->hosts, host);
    }
    hosts_free(&hosts);
    return set;
}
