/*
 * The kernel gives a CPU's counters to system-wide and cgroup events first. Per-process events get
 * only the counters that are left. It multiplexes the events of each kind, but never between the
 * two kinds. So if hwtop fills the PMU, per-process events never run: neither hwtop's own, nor
 * those of a `perf stat COMMAND`. When hwtop detects this, it pauses its system-wide and cgroup
 * events for the second half of each interval.
 */
#include "backends/pmu/internal.h"

#define STARVED_SHARE 0.1
#define MULTIPLEXED_SHARE 0.95
#define MIN_ENABLED_TIME (10 * MILLISECOND) /* a few of the kernel's multiplexing periods */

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

/*
 * Without --counters, pause as soon as hwtop's own events are multiplexed, or hold a core's only
 * counter for top-down slots, which `perf stat` uses by default. With --counters, pause
 * only if hwtop's per-process counters are starved: the user may have oversubscribed the PMU on
 * purpose.
 */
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
            is_starved |= counters->kind != TARGET_PROCESS && is_slots(counters->events->items);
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
