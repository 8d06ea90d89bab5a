/*
 * The PMU back end. Each sample reads the open counters, and then opens those that the next sample
 * needs.
 */
#include <unistd.h>

#include "backends/common/capabilities.h"
#include "backends/common/perf.h"
#include "backends/pmu/internal.h"
#include "util/descriptors.h"
#include "util/old_linux.h"

/* If a target used this much CPU and its counters did not move, the kernel has stopped them. */
#define MIN_UNCOUNTED_TIME (50 * MILLISECOND)
#define LONGEST_TICK (10 * MILLISECOND)
/* The CPU clock includes the time of a context switch, but the counters do not. */
#define SWITCH_TIME (2 * MILLISECOND)
#define MIN_COUNTED_SHARE 0.7
/*
 * CPU time and counted time are read at different moments, so they are compared as decaying sums
 * over a few samples.
 */
#define DECAY 0.8

/* Docker's and Podman's marker files also reveal a container that shares the host's pids. */
static bool runs_in_container(const struct sysroot *root)
{
    return root->live && (!sysroot_has_host_pids(root) || file_exists(root->fd, ".dockerenv") ||
                          file_exists(root->fd, "run/.containerenv"));
}

static void open_pmu(void *memory, const struct sysroot *root)
{
    struct pmu_state *state = memory;
    state->root = root;
    devices_open(&state->devices, root);
    if (state->devices.core_types)
        state->processor = identify_processor(root);
    state->paranoid_level = read_paranoid_level(root);
    state->in_container = runs_in_container(root);
    state->capability = perf_capability(root->proc);
    state->has_perfmon = has_capability(CAP_PERFMON);
    state->budget = MIN(descriptor_share(DESCRIPTORS_COUNTERS), MAX_DESCRIPTORS);
}

static void close_pmu(void *memory)
{
    struct pmu_state *state = memory;
    vector_each(target, &state->targets)
        target_free(state, target);
    vector_free(&state->targets);
    array_each(group, state->preset_events)
        group_free(group);
    vector_free(&state->cpus);
    vector_free(&state->sockets);
    resctrl_free(&state->resctrl);
    powercap_free(&state->powercap);
    close_mounts(state);
    devices_close(&state->devices);
}

static bool same_cpus(const cpu_vector *known, const struct table *cpus)
{
    bool same = known->count == table_size(cpus);
    for (size_t i = 0; same && i < known->count; i++)
        same = (uint64_t)known->items[i].cpu == cpus->rows.items[i]->key.id;
    return same;
}

/* Uses all online CPUs, including those that hwtop itself may not run on. */
static void update_cpus(struct pmu_state *state, const struct sample_context *ctx)
{
    const struct field *package = schema_field(ctx->snapshot->schema, "cpus", "package");
    const struct table *cpus = ctx->snapshot->now[package->slot];
    if (same_cpus(&state->cpus, cpus))
        return;
    if (state->targets.count)
        detach_from_cpus(state);
    state->cpus.count = state->sockets.count = 0;
    vector_each(row, &cpus->rows) {
        int socket = (int)MAX(row_number(*row, package->index), 0);
        vector_push(&state->cpus, (struct cpu_location){(int)(*row)->key.id, socket});
        if (!ints_contain(&state->sockets, socket))
            vector_push(&state->sockets, socket);
    }
}

static void read_demand(struct pmu_state *state, const struct sample_context *ctx)
{
    struct demand *demand = &state->demand;
    state->user_events = ctx->collect->events;
    demand->cpus = sample_wants(ctx, &cpu_figures_spec);
    demand->sockets = sample_wants(ctx, &socket_spec);
    demand->detail = demand->cpus || demand->sockets || sample_wants(ctx, &system_figures_spec);
    demand->processes = sample_wants(ctx, &process_figures_spec);
    demand->cgroups = sample_wants(ctx, &cgroup_figures_spec);
}

static void update_targets(struct pmu_state *state, const struct sample_context *ctx,
                           bool between_samples)
{
    choose_targets(state, ctx);
    attach_targets(state, between_samples);
}

/* The CPU time that the target used in the last interval. */
static double cpu_time_ns(const struct target *target, const struct snapshot *snapshot)
{
    if (target->kind == TARGET_SYSTEM)
        return (double)snapshot->interval_ns;
    const struct field *cpu = schema_field(
        snapshot->schema, target->kind == TARGET_PROCESS ? "processes" : "cgroups", "cpu_percent");
    struct value percent =
        field_value(snapshot, cpu, row_pair_find(snapshot, cpu->slot, target->key));
    return percent.number / 100 * (double)snapshot->interval_ns;
}

/* A counter that the kernel has stopped can still be read, and looks like a count of zero. */
static bool has_stopped(const struct counter_group *counters)
{
    size_t stopped = 0;
    vector_each(instance, &counters->instances)
        stopped +=
            !instance->delta.enabled_ns && (instance->has_delta || counters->kind == TARGET_SYSTEM);
    return stopped && (counters->kind == TARGET_SYSTEM || stopped == counters->instances.count);
}

/* In version 1, some of a cgroup's processes may be elsewhere in the perf_event hierarchy. */
static bool counts_only_part(struct counter_group *counters, double used_ns)
{
    counters->used_ns = counters->used_ns * DECAY + used_ns;
    counters->counted_ns *= DECAY;
    vector_each(instance, &counters->instances)
        counters->counted_ns += (double)instance->delta.enabled_ns;
    return counters->used_ns >= MIN_UNCOUNTED_TIME &&
           counters->counted_ns < counters->used_ns * MIN_COUNTED_SHARE;
}

/*
 * The CPU clock is read before the counters, and advances only at ticks. So the counters can
 * include the end of a burst one sample before the clock does. Returns the most CPU time that can
 * have been counted early in this way.
 */
static double counted_early_ns(const struct pmu_state *state, const struct counter_group *counters,
                               const struct snapshot *snapshot)
{
    int64_t lead_ns = counters->read_ns - (snapshot->time_ns - snapshot->interval_ns);
    double counted_ns = 0, most_ns = (double)(lead_ns + LONGEST_TICK) * (double)state->cpus.count;
    vector_each(instance, &counters->instances)
        counted_ns += (double)instance->delta.enabled_ns;
    return counters->kind == TARGET_SYSTEM || counted_ns == 0
               ? 0
               : MIN(counted_ns + SWITCH_TIME, most_ns);
}

static void read_target(const struct pmu_state *state, struct target *target,
                        const struct snapshot *snapshot)
{
    double used_ns = cpu_time_ns(target, snapshot);
    for (size_t i = 0; i < group_count(state); i++) {
        struct counter_group *counters = &target->groups[i];
        double unexplained_ns = MAX(used_ns - counted_early_ns(state, counters, snapshot), 0);
        counter_group_read(counters);
        bool comparable = counters->covers_interval && counters->paused_share == 0 &&
                          counters->span_ns >= snapshot->interval_ns / 2;
        bool stopped = comparable && has_stopped(counters);
        counters->missed_activity = (comparable && counters->kind == TARGET_CGROUP &&
                                     counts_only_part(counters, used_ns)) ||
                                    (stopped && unexplained_ns > 0);
        counters->uncounted_ns = stopped ? counters->uncounted_ns + unexplained_ns : 0;
        if (counters->uncounted_ns >= MIN_UNCOUNTED_TIME)
            counter_group_fail(counters, counters->events, counters->kind, FAILURE_MISSED_ACTIVITY);
    }
}

/* With no PMU, and no software event requested, the tables never change. */
static bool has_nothing_to_count(const struct pmu_state *state)
{
    return !has_core_pmu(state) && !state->demand.detail && !state->user_events->count;
}

static void sample_counters(void *memory, struct sample_context *ctx)
{
    struct pmu_state *state = memory;
    read_demand(state, ctx);
    if (state->is_idle && has_nothing_to_count(state))
        return;
    state->is_idle = has_nothing_to_count(state);
    update_cpus(state, ctx);
    if (!state->targets.count)
        update_targets(state, ctx, false);
    else
        vector_each(target, &state->targets)
            read_target(state, target, ctx->snapshot);
    publish_figures(state, ctx);
    publish_counts(state, ctx);
    update_targets(state, ctx, false);
    state->pauses_mid_interval = needs_multiplexing_pause(state);
    ctx->wants_mid_interval |= state->pauses_mid_interval;
}

static void pause_mid_interval(void *memory)
{
    pause_for_multiplexing(memory);
}

static void prepare_counters(void *memory, const struct sample_context *ctx)
{
    struct pmu_state *state = memory;
    read_demand(state, ctx);
    if (has_nothing_to_count(state))
        return;
    state->is_idle = false;
    update_targets(state, ctx, true);
}

const struct backend pmu_backend = {
    .tables = {&counts_spec, &cpu_figures_spec, &socket_spec, &system_figures_spec,
               &process_figures_spec, &cgroup_figures_spec},
    .state_size = sizeof(struct pmu_state),
    .open = open_pmu,
    .sample = sample_counters,
    .prepare = prepare_counters,
    .mid_interval = pause_mid_interval,
    .close = close_pmu,
};
