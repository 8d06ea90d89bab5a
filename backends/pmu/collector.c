/* The PMU back end: each sample reads what is open, and then opens what the next one needs. */
#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "backends/pmu/internal.h"
#include "util/descriptors.h"

/* A target whose counters stood still while it used this much CPU is no longer being followed. */
#define SURELY_RAN (50 * MILLISECOND)
#define LONGEST_TICK (10 * MILLISECOND)
#define SWITCHING (2 * MILLISECOND) /* the clock has the time of a switch, and counters do not */
#define LEAST_SEEN_SHARE 0.7
/* The two times are read moments apart, so they are compared over a few samples. */
#define FADING 0.8

static bool holds_perfmon(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capget, &header, sets) == 0 &&
           sets[CAP_TO_INDEX(CAP_PERFMON)].effective & CAP_TO_MASK(CAP_PERFMON);
}

static void open_counting(void *memory, const struct sysroot *root)
{
    struct counting *counting = memory;
    counting->root = root;
    devices_open(&counting->devices, root);
    if (counting->devices.core_types)
        counting->processor = identify_processor(root);
    file_read_number(root->proc, "sys/kernel/perf_event_paranoid", &counting->paranoia);
    counting->has_perfmon = holds_perfmon();
    counting->budget = MIN(descriptor_share(DESCRIPTORS_COUNTERS), MOST_DESCRIPTORS);
}

static void close_counting(void *memory)
{
    struct counting *counting = memory;
    vector_each(target, &counting->targets)
        target_free(counting, target);
    vector_free(&counting->targets);
    array_each(group, counting->own)
        group_free(group);
    vector_free(&counting->cpus);
    vector_free(&counting->sockets);
    resctrl_free(&counting->resctrl);
    forget_mounts(counting);
    devices_close(&counting->devices);
}

static bool same_cpus(const cpu_vector *known, const struct table *cpus)
{
    bool same = known->count == table_size(cpus);
    for (size_t i = 0; same && i < known->count; i++)
        same = (uint64_t)known->items[i].cpu == cpus->rows.items[i]->key.id;
    return same;
}

/* All that are online, whichever of them hwtop itself may run on. */
static void follow_cpus(struct counting *counting, const struct sample_context *ctx)
{
    const struct field *package = schema_field(ctx->snapshot->schema, "cpus", "package");
    const struct table *cpus = ctx->snapshot->now[package->slot];
    if (same_cpus(&counting->cpus, cpus))
        return;
    if (counting->targets.count)
        detach_from_cpus(counting);
    counting->cpus.count = counting->sockets.count = 0;
    vector_each(row, &cpus->rows) {
        int socket = (int)MAX(row_number(*row, package->index), 0);
        vector_push(&counting->cpus, (struct cpu_place){(int)(*row)->key.id, socket});
        if (!ints_contain(&counting->sockets, socket))
            vector_push(&counting->sockets, socket);
    }
}

static void read_demand(struct counting *counting, const struct sample_context *ctx)
{
    struct demand *demand = &counting->demand;
    counting->named = ctx->collect->events;
    demand->cpus = sample_wants(ctx, &cpu_figures_spec);
    demand->sockets = sample_wants(ctx, &socket_spec);
    demand->detail = demand->cpus || demand->sockets || sample_wants(ctx, &system_figures_spec);
    demand->processes = sample_wants(ctx, &process_figures_spec);
    demand->cgroups = sample_wants(ctx, &cgroup_figures_spec);
}

static void plan(struct counting *counting, const struct sample_context *ctx, bool between_samples)
{
    choose_targets(counting, ctx);
    attach_targets(counting, between_samples);
}

/* In the last interval. */
static double cpu_time_ns(const struct target *target, const struct snapshot *snapshot)
{
    if (target->reach == MACHINE)
        return (double)snapshot->interval_ns;
    const struct field *cpu = schema_field(
        snapshot->schema, target->reach == PROCESS ? "processes" : "cgroups", "cpu_percent");
    struct value percent =
        field_value(snapshot, cpu, row_pair_find(snapshot, cpu->slot, target->key));
    return percent.number / 100 * (double)snapshot->interval_ns;
}

/* Counters that the kernel has given up still answer, with what would pass for zero. */
static bool stands_still(const struct meter *meter)
{
    size_t still = 0;
    vector_each(probe, &meter->probes)
        still += !probe->risen.enabled_ns && (probe->has_risen || meter->reach == MACHINE);
    return still && (meter->reach == MACHINE || still == meter->probes.count);
}

/* In version 1, some of a cgroup's processes may be elsewhere in the perf_event hierarchy. */
static bool sees_only_part(struct meter *meter, double used_ns)
{
    meter->used_ns = meter->used_ns * FADING + used_ns;
    meter->seen_ns *= FADING;
    vector_each(probe, &meter->probes)
        meter->seen_ns += (double)probe->risen.enabled_ns;
    return meter->used_ns >= SURELY_RAN && meter->seen_ns < meter->used_ns * LEAST_SEEN_SHARE;
}

/*
 * A CPU clock is read before the counters, and moves by ticks. So the end of a burst can be in one
 * reading of the counters and in the next of the clock: at most this much of it.
 */
static double seen_ahead_ns(const struct counting *counting, const struct meter *meter,
                            const struct snapshot *snapshot)
{
    int64_t lead_ns = meter->read_ns - (snapshot->time_ns - snapshot->interval_ns);
    double seen_ns = 0, most_ns = (double)(lead_ns + LONGEST_TICK) * (double)counting->cpus.count;
    vector_each(probe, &meter->probes)
        seen_ns += (double)probe->risen.enabled_ns;
    return meter->reach == MACHINE || seen_ns == 0 ? 0 : MIN(seen_ns + SWITCHING, most_ns);
}

static void read_target(const struct counting *counting, struct target *target,
                        const struct snapshot *snapshot)
{
    double used_ns = cpu_time_ns(target, snapshot);
    for (size_t i = 0; i < group_count(counting); i++) {
        struct meter *meter = &target->meters[i];
        double unexplained_ns = MAX(used_ns - seen_ahead_ns(counting, meter, snapshot), 0);
        meter_read(meter);
        bool tells =
            meter->whole && meter->rest == 0 && meter->span_ns >= snapshot->interval_ns / 2;
        bool still = tells && stands_still(meter);
        meter->doubted = (tells && meter->reach == CGROUP && sees_only_part(meter, used_ns)) ||
                         (still && unexplained_ns > 0);
        meter->unseen_ns = still ? meter->unseen_ns + unexplained_ns : 0;
        if (meter->unseen_ns >= SURELY_RAN)
            meter_fail(meter, meter->group, meter->reach, NOT_FOLLOWED);
    }
}

/* With no PMU, and no other event asked for, the tables stay as they are. */
static bool has_nothing_to_count(const struct counting *counting)
{
    return lack_of_pmu(counting) && !counting->demand.detail && !counting->named->count;
}

static void sample_counters(void *memory, struct sample_context *ctx)
{
    struct counting *counting = memory;
    read_demand(counting, ctx);
    if (counting->at_rest && has_nothing_to_count(counting))
        return;
    counting->at_rest = has_nothing_to_count(counting);
    follow_cpus(counting, ctx);
    if (!counting->targets.count)
        plan(counting, ctx, false);
    else
        vector_each(target, &counting->targets)
            read_target(counting, target, ctx->snapshot);
    publish_figures(counting, ctx);
    publish_counts(counting, ctx);
    plan(counting, ctx, false);
    counting->taking_turns = must_take_turns(counting);
    ctx->wants_mid_interval |= counting->taking_turns;
}

static void sample_halfway(void *memory)
{
    give_way(memory);
}

static void prepare_counters(void *memory, const struct sample_context *ctx)
{
    struct counting *counting = memory;
    read_demand(counting, ctx);
    if (has_nothing_to_count(counting))
        return;
    counting->at_rest = false;
    plan(counting, ctx, true);
}

const struct backend pmu_backend = {
    .tables = {&counts_spec, &cpu_figures_spec, &socket_spec, &system_figures_spec,
               &process_figures_spec, &cgroup_figures_spec},
    .state_size = sizeof(struct counting),
    .open = open_counting,
    .sample = sample_counters,
    .prepare = prepare_counters,
    .mid_interval = sample_halfway,
    .close = close_counting,
};
