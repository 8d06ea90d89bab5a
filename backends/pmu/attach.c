/* Which groups each target gets, within the budget of descriptors, and opening them. */
#include <errno.h>

#include "backends/common/mounts.h"
#include "backends/pmu/internal.h"

#define BUDGET_FOR_THE_BUSIEST 4096
#define RETRY_AFTER (5 * SECOND)

bool falls_back_on_software(const struct counting *counting)
{
    return counting->demand.cpus && !machine_meter(counting, GROUP_IPC)->probes.count;
}

static const event_group *group_at(struct counting *counting, size_t index)
{
    if (index >= OWN_GROUPS)
        return &counting->named->items[index - OWN_GROUPS];
    if (!counting->made[index])
        make_group(&counting->devices, &counting->processor, (int)index, &counting->own[index]);
    counting->made[index] = true;
    return &counting->own[index];
}

static bool machine_wants(const struct counting *counting, size_t group)
{
    if (group >= GROUP_TSC)
        return group >= OWN_GROUPS || counting->demand.sockets;
    if (group >= GROUP_SWITCHES)
        return counting->demand.cpus;
    return (group == GROUP_IPC || counting->demand.detail) &&
           (group == GROUP_CLOCK || counting->devices.core_types);
}

static bool wants(const struct counting *counting, const struct target *target, size_t group)
{
    if (counting->devices.fd < 0 && group < OWN_GROUPS)
        return false;
    if (target->reach == MACHINE)
        return machine_wants(counting, group);
    if (group >= OWN_GROUPS)
        return target->claim > BUSY && !counting->named->items[group - OWN_GROUPS].items->of_socket;
    if (group == GROUP_SWITCHES || group == GROUP_FAULTS)
        return falls_back_on_software(counting);
    /* Events that were asked for by name should not have to take turns with ours. */
    bool shown = target->reach == PROCESS ? counting->demand.processes : counting->demand.cgroups;
    bool in_full = shown || target->claim == OPENED || !counting->named->count;
    return counting->devices.core_types && group <= (in_full ? GROUP_BACKEND : GROUP_IPC);
}

/* In version 1 the controller has a mount of its own; otherwise it is on the unified hierarchy. */
static void find_mounts(struct counting *counting)
{
    struct buffer text = {0};
    struct mount mount;
    struct hierarchy *own = &counting->own_mount;
    *own = (struct hierarchy){.fd = -1};
    mounts_read(counting->root, &text);
    for (char *cursor = text.bytes; mount_next(&cursor, &mount);)
        if (!own->top && equals(mount.type, "cgroup") && has_option(mount.options, "perf_event"))
            *own = (struct hierarchy){directory_open(counting->root->fd, mount.point + 1),
                                      .top = xstrdup(mount.root)};
    buffer_free(&text);
    hierarchies_open(&counting->hierarchies, counting->root);
    counting->mounts_known = true;
}

void forget_mounts(struct counting *counting)
{
    if (!counting->mounts_known)
        return;
    hierarchies_close(&counting->hierarchies);
    file_close(&counting->own_mount.fd);
    free(counting->own_mount.top);
    counting->mounts_known = false;
}

static int open_cgroup(struct counting *counting, const char *path)
{
    if (!counting->mounts_known)
        find_mounts(counting);
    int unified = counting->hierarchies.of[UNIFIED];
    const struct hierarchy *hierarchy = counting->own_mount.top ? &counting->own_mount
                                        : unified >= 0 ? &counting->hierarchies.all[unified]
                                                       : NULL;
    const char *directory = hierarchy ? hierarchy_directory(hierarchy, path) : NULL;
    return directory ? directory_open(hierarchy->fd, directory) : -ENOENT;
}

static void open_meter(struct counting *counting, const struct target *target,
                       const event_group *group, struct meter *meter)
{
    if (!group->count || counting->devices.fd < 0) {
        meter_fail(meter, group, target->reach, ENOENT);
    } else if (target->reach == MACHINE) {
        meter_open_cpus(meter, group, &counting->cpus, -1);
    } else if (target->reach == PROCESS && !counting->root->own_pids) {
        meter_fail(meter, group, PROCESS, FOREIGN_PIDS);
    } else if (target->reach == PROCESS) {
        meter_open_process(meter, group, counting->root->proc, (int)target->key.id, target->is_job);
    } else {
        int fd = open_cgroup(counting, target->label->bytes);
        if (fd >= 0)
            meter_open_cpus(meter, group, &counting->cpus, fd);
        else
            meter_fail(meter, group, CGROUP, fd == -ENOENT ? NO_SUCH_CGROUP : -fd);
        file_close(&fd);
    }
}

/* A lack of hardware or of permission lasts, and is not tried again. */
static bool is_due(const struct meter *meter)
{
    switch (meter->error) {
    case 0:
        return !meter->probes.count;
    case OVER_BUDGET:
    case OVER_BUDGET_OF_THE_BUSY:
    case THREADS_RACE:
    case CPUS_CHANGED:
        return true;
    case NOT_FOLLOWED: /* a cgroup's processes are elsewhere in that hierarchy, and stay there */
        return meter->reach != CGROUP || monotonic_ns() - meter->read_ns >= RETRY_AFTER;
    case NO_SUCH_CGROUP:
    case EMFILE:
    case ENFILE:
    case ENOMEM:
    case EBUSY:
    case ENODEV:
        return monotonic_ns() - meter->read_ns >= RETRY_AFTER;
    default:
        return false;
    }
}

static size_t cost_of(struct counting *counting, const struct target *target, size_t index)
{
    const event_group *group = group_at(counting, index);
    size_t probes = 0;
    if (!is_due(&target->meters[index]) || !group->count)
        return meter_descriptors(&target->meters[index]);
    vector_each(encoding, &group->items->encodings)
        probes += target->reach == PROCESS ? target->threads
                  : encoding->cpus.count   ? encoding->cpus.count
                                           : counting->cpus.count;
    return probes * group->count;
}

/* What was typed and IPC come before anyone's other figures, and the busiest come last. */
enum round {
    ESSENTIALS,
    DETAIL,
    ESSENTIALS_OF_THE_BUSY,
    DETAIL_OF_THE_BUSY,
    ROUNDS
};

static enum round round_of(const struct target *target, size_t group)
{
    bool essential = group == GROUP_IPC || group >= OWN_GROUPS;
    if (target->claim == BUSY)
        return essential ? ESSENTIALS_OF_THE_BUSY : DETAIL_OF_THE_BUSY;
    return essential ? ESSENTIALS : DETAIL;
}

static void share_out(struct counting *counting, struct target *target, enum round round,
                      size_t *left)
{
    for (size_t i = 0; i < group_count(counting); i++) {
        size_t index = (i + OWN_GROUPS) % group_count(counting); /* the typed ones first */
        struct meter *meter = &target->meters[index];
        if (round_of(target, index) != round)
            continue;
        bool wanted = wants(counting, target, index);
        size_t cost = wanted ? cost_of(counting, target, index) : 0;
        target->granted[index] = wanted && cost <= *left;
        if (target->granted[index])
            *left -= cost;
        else if (wanted)
            meter_fail(meter, group_at(counting, index), target->reach,
                       target->claim == BUSY ? OVER_BUDGET_OF_THE_BUSY : OVER_BUDGET);
        else
            meter_close(meter);
    }
}

void attach_targets(struct counting *counting, bool between_samples)
{
    size_t left = counting->budget;
    for (enum round round = ESSENTIALS; round < ROUNDS; round++) {
        if (round == ESSENTIALS_OF_THE_BUSY)
            left = MIN(left, BUDGET_FOR_THE_BUSIEST);
        vector_each(target, &counting->targets)
            share_out(counting, target, round, &left);
    }
    vector_each(target, &counting->targets) {
        for (size_t i = 0; i < group_count(counting); i++) {
            if (!target->granted[i] || !is_due(&target->meters[i]))
                continue;
            open_meter(counting, target, group_at(counting, i), &target->meters[i]);
            target->meters[i].joined_late = between_samples;
        }
    }
}

static void renew_cpus(const struct devices *devices, struct pmu_event *event)
{
    vector_each(encoding, &event->encodings)
        vector_each(device, &devices->all)
            if (equals(device->name, encoding->pmu))
                vector_copy(&encoding->cpus, &device->cpus);
}

/* The PMUs' own lists of CPUs have changed too. */
void detach_from_cpus(struct counting *counting)
{
    vector_each(target, &counting->targets)
        for (size_t i = 0; i < group_count(counting); i++)
            if (target->meters[i].group && (target->reach != PROCESS || i < OWN_GROUPS))
                meter_fail(&target->meters[i], target->meters[i].group, target->reach,
                           CPUS_CHANGED);
    for (int i = 0; i < OWN_GROUPS; i++) {
        group_free(&counting->own[i]);
        counting->made[i] = false;
    }
    resctrl_free(&counting->resctrl);
    devices_close(&counting->devices);
    devices_open(&counting->devices, counting->root);
    vector_each(group, counting->named)
        vector_each(event, group)
            renew_cpus(&counting->devices, event);
}
