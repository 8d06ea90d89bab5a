/* The cgroups of a scope, as the BPF programs identify them: by hierarchy and id. */
#include <sys/stat.h>

#include "backends/common/cgroup_hierarchy.h"
#include "backends/trace/bpf_object.h"

static const uint64_t key_kinds[] = {
    [CPU] = SCOPE_CPU,         [CPUACCT] = SCOPE_CPUACCT, [MEMORY] = SCOPE_MEMORY,
    [UNIFIED] = SCOPE_UNIFIED, [PIDS] = SCOPE_PIDS,       [BLKIO] = SCOPE_BLKIO,
    [CPUSET] = SCOPE_CPUSET,
};

/*
 * Adds a key for each hierarchy that has the path. A cgroup's id is its directory's inode number.
 */
static void add_cgroup(struct tracer *tracer, const struct hierarchies *hierarchies,
                       const char *path, scope_key_vector *keys)
{
    size_t before = keys->count;
    bool exists = false;
    for (int i = 0; i < hierarchies->count; i++) {
        const struct hierarchy *hierarchy = &hierarchies->all[i];
        const char *directory = hierarchy_directory(hierarchy, path);
        struct stat status;
        if (!directory || fstatat(hierarchy->fd, directory, &status, 0) < 0)
            continue;
        exists = true;
        if (hierarchy->controller < COUNT_OF(key_kinds))
            vector_push(keys, (struct scope_key){key_kinds[hierarchy->controller], status.st_ino});
    }
    if (exists && keys->count == before)
        tracer_omit(tracer, REASON_UNSUPPORTED,
                    "cgroup %s cannot be traced: it is in no hierarchy but the systemd one of "
                    "cgroup version 1",
                    path);
}

static void find_cgroups(struct tracer *tracer, const struct trace_scope *scope,
                         scope_key_vector *keys)
{
    struct hierarchies hierarchies;
    path_vector paths = {0};
    hierarchies_open(&hierarchies, scope->root);
    if (scope->filter.within)
        add_cgroup(tracer, &hierarchies, scope->filter.within, keys);
    vector_each(selector, &scope->filter.scopes)
        cgroup_match(scope->snapshot, selector, LATEST_READING, &paths);
    vector_each(path, &paths)
        add_cgroup(tracer, &hierarchies, (*path)->bytes, keys);
    vector_free(&paths);
    hierarchies_close(&hierarchies);
}

void trace_bpf_update_cgroups(struct tracer *tracer, const struct trace_scope *scope)
{
    struct trace_bpf *bpf = tracer->bpf;
    if (!bpf->settings.by_cgroup)
        return;
    uint32_t hierarchies = 0;
    scope_key_vector now = {0};
    find_cgroups(tracer, scope, &now);
    vector_each(key, &now)
        hierarchies |= 1U << key->kind;
    if (!trace_bpf_replace_keys(bpf, &bpf->cgroups, &now))
        tracer_omit(tracer, REASON_LIMIT, "too many cgroups are selected, so some are not traced");
    bpf->state->hierarchies = hierarchies;
}
