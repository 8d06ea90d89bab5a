/* The cgroups of a scope, as the kernel knows them: by hierarchy and id. */
#include <sys/stat.h>

#include "backends/common/cgroup_hierarchy.h"
#include "backends/trace/bpf_object.h"

#define UNFOLLOWED "a cgroup that only version 1's systemd hierarchy has cannot be traced"

static const uint64_t kinds[] = {
    [CPU] = CHOSEN_CPU,         [CPUACCT] = CHOSEN_CPUACCT, [MEMORY] = CHOSEN_MEMORY,
    [UNIFIED] = CHOSEN_UNIFIED, [PIDS] = CHOSEN_PIDS,       [BLKIO] = CHOSEN_BLKIO,
    [CPUSET] = CHOSEN_CPUSET,
};

typedef __typeof__(((struct program *)NULL)->cgroups) chosen_vector;

/* A process is in a cgroup if it is there in any hierarchy. A directory's inode is its id. */
static void add_cgroup(struct tracer *tracer, const struct hierarchies *hierarchies,
                       const char *path, chosen_vector *all)
{
    size_t before = all->count;
    bool exists = false;
    for (int i = 0; i < hierarchies->count; i++) {
        const struct hierarchy *hierarchy = &hierarchies->all[i];
        const char *directory = hierarchy_directory(hierarchy, path);
        struct stat status;
        if (!directory || fstatat(hierarchy->fd, directory, &status, 0) < 0)
            continue;
        exists = true;
        if (hierarchy->controller < COUNT_OF(kinds))
            vector_push(all, (struct chosen){kinds[hierarchy->controller], status.st_ino});
    }
    if (exists && all->count == before)
        tracer_note(tracer, UNFOLLOWED);
}

static void find_cgroups(struct tracer *tracer, const struct quarry *quarry, chosen_vector *all)
{
    struct hierarchies hierarchies;
    path_vector paths = {0};
    hierarchies_open(&hierarchies, quarry->root);
    if (quarry->filter.within)
        add_cgroup(tracer, &hierarchies, quarry->filter.within, all);
    vector_each(scope, &quarry->filter.scopes)
        cgroup_match(quarry->snapshot, scope, NOW, &paths);
    vector_each(path, &paths)
        add_cgroup(tracer, &hierarchies, (*path)->bytes, all);
    vector_free(&paths);
    hierarchies_close(&hierarchies);
}

static bool contains(const chosen_vector *all, const struct chosen *wanted)
{
    vector_each(chosen, all)
        if (chosen->kind == wanted->kind && chosen->id == wanted->id)
            return true;
    return false;
}

void program_follow_cgroups(struct tracer *tracer, const struct quarry *quarry)
{
    struct program *program = tracer->program;
    if (!program->settings.by_cgroup)
        return;
    int map = program_map(program, "chosen");
    uint32_t hierarchies = 0;
    chosen_vector now = {0};
    find_cgroups(tracer, quarry, &now);
    vector_each(old, &program->cgroups)
        if (!contains(&now, old))
            lib.bpf_map_delete_elem(map, old);
    vector_each(chosen, &now) {
        hierarchies |= 1U << chosen->kind;
        if (!contains(&program->cgroups, chosen) &&
            lib.bpf_map_update_elem(map, chosen, &(uint8_t){1}, BPF_ANY) < 0)
            tracer_note(tracer, "the scope has too many cgroups, and some are left out");
    }
    program->state->hierarchies = hierarchies;
    vector_swap(&program->cgroups, &now);
    vector_free(&now);
}
