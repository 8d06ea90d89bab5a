/*
 * The kernel gives a CPU's counters to the events of the CPU and of cgroups first, and to those of
 * a process only what is left. It rotates each kind among itself, never between the two, so a PMU
 * that we fill starves every process's events for good: ours, and those of a `perf stat COMMAND`.
 * When that shows, our events of the first kind rest for the second half of each interval.
 */
#include "backends/pmu/internal.h"

#define STARVED_SHARE 0.1
#define MULTIPLEXED_SHARE 0.95
#define MIN_ENABLED_TIME (10 * MILLISECOND) /* a few of the kernel's own turns */

static bool is_on_cores(const struct pmu_state *state, const struct counter_group *counters)
{
    if (!counters->instances.count)
        return false;
    bool found = needs_core_pmu(counters->events->items);
    vector_each(device, &state->devices.all)
        found |= device->is_core && device->type == counters->events->items->encodings.items->type;
    return found;
}

static bool runs_less_than(const struct counter_group *counters, double share)
{
    struct group_sum sum = counter_group_sum(counters, (struct cpu_subset){SUBSET_ALL});
    return sum.enabled_ns >= MIN_ENABLED_TIME && sum.running_share < share;
}

static bool may_pause(const struct pmu_state *state, const struct counter_group *counters)
{
    return counters->kind != TARGET_PROCESS && counters != system_group(state, GROUP_IPC) &&
           is_on_cores(state, counters);
}

/* Events that were typed give way to our own processes only; the user may have meant the crowd. */
bool needs_multiplexing_pause(const struct pmu_state *state)
{
    bool can_pause = false, has_competitor = false, is_starved = state->pauses_mid_interval;
    vector_each(target, &state->targets) {
        for (size_t i = 0; i < group_count(state); i++) {
            const struct counter_group *counters = &target->groups[i];
            can_pause |= may_pause(state, counters);
            if (counters->kind == TARGET_PROCESS
                    ? !is_on_cores(state, counters)
                    : !may_pause(state, counters) || state->user_events->count)
                continue;
            has_competitor = true;
            is_starved = is_starved || (!counters->events->items->on_some_cores &&
                                        runs_less_than(counters, counters->kind == TARGET_PROCESS
                                                                     ? STARVED_SHARE
                                                                     : MULTIPLEXED_SHARE));
        }
    }
    return can_pause && has_competitor && is_starved;
}

void pause_for_multiplexing(struct pmu_state *state)
{
    vector_each(target, &state->targets)
        for (size_t i = 0; i < group_count(state); i++)
            if (may_pause(state, &target->groups[i]) && !target->groups[i].opened_mid_interval)
                counter_group_pause(&target->groups[i]);
}
