#include "source/remote_clock.h"

#include "util/clock.h"

/* The kernel lets two clocks differ in speed by at most one part in this many. */
#define DRIFT_PARTS 1000
#define LEAST_STEP SECOND
#define STEP_WATCHED (3 * SECOND)
#define STEADY_PARTS 10

/*
 * Returns for how long the other clock has paused, or 0. A pause looks like a sudden delay that
 * then stays the same. After a stall of the link the delay falls again, and on a slow link it
 * grows.
 */
static int64_t find_pause(struct remote_clock *clock, int64_t offset_ns, int64_t taken_ns)
{
    int64_t rise_ns = offset_ns - (clock->arrived_ns - clock->taken_ns);
    if (rise_ns >= LEAST_STEP)
        clock->step = (struct delay_step){rise_ns, offset_ns, taken_ns};
    struct delay_step step = clock->step;
    int64_t watched_ns = taken_ns - step.taken_ns;
    if (!step.size_ns || watched_ns < STEP_WATCHED)
        return 0;
    clock->step.size_ns = 0;
    return llabs(offset_ns - step.offset_ns) < watched_ns / STEADY_PARTS ? step.size_ns : 0;
}

int64_t remote_clock_update(struct remote_clock *clock, const struct snapshot *snapshot,
                            int64_t now_ns)
{
    int64_t offset_ns = now_ns - snapshot->time_ns;
    if (clock->arrived_ns && snapshot->time_ns >= clock->taken_ns &&
        text_equal(snapshot->boot_id, clock->boot_id)) {
        int64_t drift_ns = (now_ns - clock->arrived_ns) / DRIFT_PARTS;
        int64_t pause_ns = find_pause(clock, offset_ns, snapshot->time_ns);
        offset_ns = MIN(offset_ns, clock->offset_ns + drift_ns + pause_ns);
    } else {
        remote_clock_reset(clock);
        clock->boot_id = text_ref(snapshot->boot_id);
    }
    clock->arrived_ns = now_ns;
    clock->taken_ns = snapshot->time_ns;
    return clock->offset_ns = offset_ns;
}

void remote_clock_reset(struct remote_clock *clock)
{
    text_unref(clock->boot_id);
    *clock = (struct remote_clock){0};
}
