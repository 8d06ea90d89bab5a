/* Decides which groups each target gets within the budget of descriptors, and opens them. */
#include <errno.h>

#include "backends/common/mounts.h"
#include "backends/pmu/internal.h"

#define BUDGET_FOR_THE_BUSIEST 4096
#define RETRY_AFTER (5 * SECOND)

bool falls_back_on_software(const struct pmu_state *state)
{
    return state->demand.cpus && !system_group(state, GROUP_IPC)->instances.count;
}

static const event_group *group_at(struct pmu_state *state, size_t index)
{
    if (index >= PRESET_GROUPS)
        return &state->user_events->items[index - PRESET_GROUPS];
    if (!state->preset_built[index])
        make_preset_group(&state->devices, &state->processor, (int)index,
                          &state->preset_events[index]);
    state->preset_built[index] = true;
    return &state->preset_events[index];
}

static bool system_wants(const struct pmu_state *state, size_t group)
{
    if (group >= GROUP_TSC)
        return group >= PRESET_GROUPS || state->demand.sockets;
    if (group >= GROUP_SWITCHES)
        return state->demand.cpus;
    return (group == GROUP_IPC || state->demand.detail) &&
           (group == GROUP_CLOCK || state->devices.core_types);
}

static bool wants(const struct pmu_state *state, const struct target *target, size_t group)
{
    if (state->devices.fd < 0 && group < PRESET_GROUPS)
        return false;
    if (target->kind == TARGET_SYSTEM)
        return system_wants(state, group);
    if (group >= PRESET_GROUPS)
        return target->priority > PRIORITY_BUSIEST &&
               !state->user_events->items[group - PRESET_GROUPS].items->is_uncore;
    if (group == GROUP_SWITCHES || group == GROUP_FAULTS)
        return falls_back_on_software(state);
    /*
     * With --counters, add only IPC, so that the presets do not make the user's events multiplex.
     */
    bool shown = target->kind == TARGET_PROCESS ? state->demand.processes : state->demand.cgroups;
    bool in_full = shown || target->priority == PRIORITY_OPENED || !state->user_events->count;
    return state->devices.core_types && group <= (in_full ? GROUP_BACKEND : GROUP_IPC);
}

/*
 * In version 1 the perf_event controller has its own mount. Otherwise it is on the unified
 * hierarchy.
 */
static void find_mounts(struct pmu_state *state)
{
    struct buffer text = {0};
    struct mount mount;
    struct hierarchy *own = &state->perf_event_mount;
    *own = (struct hierarchy){.fd = -1};
    mounts_read(state->root, &text);
    for (char *cursor = text.bytes; mount_next(&cursor, &mount);)
        if (!own->top && equals(mount.type, "cgroup") && has_option(mount.options, "perf_event"))
            *own = (struct hierarchy){directory_open(state->root->fd, mount.point + 1),
                                      .top = xstrdup(mount.root)};
    buffer_free(&text);
    hierarchies_open(&state->hierarchies, state->root);
    state->mounts_known = true;
}

void close_mounts(struct pmu_state *state)
{
    if (!state->mounts_known)
        return;
    hierarchies_close(&state->hierarchies);
    file_close(&state->perf_event_mount.fd);
    free(state->perf_event_mount.top);
    state->mounts_known = false;
}

static int open_cgroup(struct pmu_state *state, const char *path)
{
    if (!state->mounts_known)
        find_mounts(state);
    int unified = state->hierarchies.of[UNIFIED];
    const struct hierarchy *hierarchy = state->perf_event_mount.top ? &state->perf_event_mount
                                        : unified >= 0 ? &state->hierarchies.all[unified]
                                                       : NULL;
    const char *directory = hierarchy ? hierarchy_directory(hierarchy, path) : NULL;
    return directory ? directory_open(hierarchy->fd, directory) : -ENOENT;
}

static void open_group(struct pmu_state *state, const struct target *target,
                       const event_group *group, struct counter_group *counters)
{
    if (!group->count || state->devices.fd < 0) {
        counter_group_fail_errno(counters, group, target->kind, -ENOENT);
    } else if (target->kind == TARGET_SYSTEM) {
        counter_group_open_cpus(counters, group, &state->cpus, -1);
    } else if (target->kind == TARGET_PROCESS && !state->root->own_pids) {
        counter_group_fail(counters, group, TARGET_PROCESS, FAILURE_FOREIGN_PIDS);
    } else if (target->kind == TARGET_PROCESS) {
        counter_group_open_process(counters, group, state->root->proc, (int)target->key.id,
                                   target->is_job);
    } else {
        int fd = open_cgroup(state, target->label->bytes);
        if (fd >= 0)
            counter_group_open_cpus(counters, group, &state->cpus, fd);
        else if (fd == -ENOENT)
            counter_group_fail(counters, group, TARGET_CGROUP, FAILURE_NO_SUCH_CGROUP);
        else
            counter_group_fail_errno(counters, group, TARGET_CGROUP, fd);
        file_close(&fd);
    }
}

/* A lack of hardware or of permission does not go away, so it is not tried again. */
static bool is_temporary(int error)
{
    return is_shortage(error) || error == -EBUSY || error == -ENODEV;
}

static bool retry_is_due(const struct counter_group *counters)
{
    return monotonic_ns() - counters->read_ns >= RETRY_AFTER;
}

static bool should_open(const struct counter_group *counters)
{
    switch (counters->failure) {
    case FAILURE_NONE:
        return !counters->instances.count;
    case FAILURE_ERRNO:
        return counters->error == -EAGAIN ||
               (is_temporary(counters->error) && retry_is_due(counters));
    case FAILURE_OVER_BUDGET:
    case FAILURE_OVER_BUSIEST_BUDGET:
    case FAILURE_CPUS_CHANGED:
        return true;
    case FAILURE_MISSED_ACTIVITY:
        /* Reopening seldom helps a cgroup: its processes stay elsewhere in that hierarchy. */
        return counters->kind != TARGET_CGROUP || retry_is_due(counters);
    case FAILURE_NO_SUCH_CGROUP:
        return retry_is_due(counters);
    case FAILURE_FOREIGN_PIDS:
        break;
    }
    return false;
}

static size_t descriptors_needed(struct pmu_state *state, const struct target *target, size_t index)
{
    const event_group *group = group_at(state, index);
    size_t instances = 0;
    if (!should_open(&target->groups[index]) || !group->count)
        return counter_group_descriptors(&target->groups[index]);
    vector_each(encoding, &group->items->encodings)
        instances += target->kind == TARGET_PROCESS ? target->threads
                     : encoding->cpus.count         ? encoding->cpus.count
                                                    : state->cpus.count;
    return instances * group->count;
}

/*
 * The order in which descriptors are granted. The essentials are the events of --counters and IPC.
 * Targets that are counted only because they are the busiest come last.
 */
enum budget_round {
    ESSENTIALS,
    DETAIL,
    BUSIEST_ESSENTIALS,
    BUSIEST_DETAIL,
    ROUNDS
};

static enum budget_round round_of(const struct target *target, size_t group)
{
    bool essential = group == GROUP_IPC || group >= PRESET_GROUPS;
    if (target->priority == PRIORITY_BUSIEST)
        return essential ? BUSIEST_ESSENTIALS : BUSIEST_DETAIL;
    return essential ? ESSENTIALS : DETAIL;
}

static void grant_descriptors(struct pmu_state *state, struct target *target,
                              enum budget_round round, size_t *left)
{
    for (size_t i = 0; i < group_count(state); i++) {
        size_t index = (i + PRESET_GROUPS) % group_count(state); /* start with --counters */
        struct counter_group *counters = &target->groups[index];
        if (round_of(target, index) != round)
            continue;
        bool wanted = wants(state, target, index);
        size_t cost = wanted ? descriptors_needed(state, target, index) : 0;
        target->granted[index] = wanted && cost <= *left;
        if (target->granted[index])
            *left -= cost;
        else if (wanted)
            counter_group_fail(counters, group_at(state, index), target->kind,
                               target->priority == PRIORITY_BUSIEST ? FAILURE_OVER_BUSIEST_BUDGET
                                                                    : FAILURE_OVER_BUDGET);
        else
            counter_group_close(counters);
    }
}

void attach_targets(struct pmu_state *state, bool between_samples)
{
    size_t left = state->budget;
    for (enum budget_round round = ESSENTIALS; round < ROUNDS; round++) {
        if (round == BUSIEST_ESSENTIALS)
            left = MIN(left, BUDGET_FOR_THE_BUSIEST);
        vector_each(target, &state->targets)
            grant_descriptors(state, target, round, &left);
    }
    vector_each(target, &state->targets) {
        for (size_t i = 0; i < group_count(state); i++) {
            if (!target->granted[i] || !should_open(&target->groups[i]))
                continue;
            open_group(state, target, group_at(state, i), &target->groups[i]);
            target->groups[i].opened_mid_interval = between_samples;
        }
    }
}

static void update_event_cpus(const struct devices *devices, struct pmu_event *event)
{
    vector_each(encoding, &event->encodings)
        vector_each(device, &devices->all)
            if (equals(device->name, encoding->pmu))
                vector_copy(&encoding->cpus, &device->cpus);
}

/* The lists of CPUs in sysfs have changed too, so the PMUs are read again. */
void detach_from_cpus(struct pmu_state *state)
{
    vector_each(target, &state->targets)
        for (size_t i = 0; i < group_count(state); i++)
            if (target->groups[i].events && (target->kind != TARGET_PROCESS || i < PRESET_GROUPS))
                counter_group_fail(&target->groups[i], target->groups[i].events, target->kind,
                                   FAILURE_CPUS_CHANGED);
    for (int i = 0; i < PRESET_GROUPS; i++) {
        group_free(&state->preset_events[i]);
        state->preset_built[i] = false;
    }
    resctrl_free(&state->resctrl);
    devices_close(&state->devices);
    devices_open(&state->devices, state->root);
    vector_each(group, state->user_events)
        vector_each(event, group)
            update_event_cpus(&state->devices, event);
}
