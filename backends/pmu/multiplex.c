/*
 * The kernel gives a CPU's counters to the events of the CPU and of cgroups first, and to those of
 * a process only what is left. It rotates each kind among itself, never between the two, so a PMU
 * that we fill starves every process's events for good: ours, and those of a `perf stat COMMAND`.
 * When that shows, our events of the first kind rest for the second half of each interval.
 */
#include "backends/pmu/internal.h"

#define STARVED_SHARE 0.1
#define CROWDED_SHARE 0.95
#define TELLING_TIME (10 * MILLISECOND) /* a few of the kernel's own turns */

static bool is_on_cores(const struct counting *counting, const struct meter *meter)
{
    if (!meter->probes.count)
        return false;
    bool found = needs_core_pmu(meter->group->items);
    vector_each(device, &counting->devices.all)
        found |= device->is_core && device->type == meter->group->items->encodings.items->type;
    return found;
}

static bool gets_less_than(const struct meter *meter, double share)
{
    struct reading reading = meter_sum(meter, (struct part){EVERYWHERE});
    return reading.enabled_ns >= TELLING_TIME && reading.running_share < share;
}

static bool may_rest(const struct counting *counting, const struct meter *meter)
{
    return meter->reach != PROCESS && meter != machine_meter(counting, GROUP_IPC) &&
           is_on_cores(counting, meter);
}

/* Events that were typed give way to our own processes only; the user may have meant the crowd. */
bool must_take_turns(const struct counting *counting)
{
    bool can_give = false, has_cause = false, is_short = counting->taking_turns;
    vector_each(target, &counting->targets) {
        for (size_t i = 0; i < group_count(counting); i++) {
            const struct meter *meter = &target->meters[i];
            can_give |= may_rest(counting, meter);
            if (meter->reach == PROCESS ? !is_on_cores(counting, meter)
                                        : !may_rest(counting, meter) || counting->named->count)
                continue;
            has_cause = true;
            is_short =
                is_short ||
                (!meter->group->items->on_some_cores &&
                 gets_less_than(meter, meter->reach == PROCESS ? STARVED_SHARE : CROWDED_SHARE));
        }
    }
    return can_give && has_cause && is_short;
}

void give_way(struct counting *counting)
{
    vector_each(target, &counting->targets)
        for (size_t i = 0; i < group_count(counting); i++)
            if (may_rest(counting, &target->meters[i]) && !target->meters[i].joined_late)
                meter_rest(&target->meters[i]);
}
