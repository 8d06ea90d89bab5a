#include "source/remote_clock.h"

/* The kernel lets two clocks differ in speed by at most one part in this many. */
#define DRIFT_PARTS 1000

int64_t remote_clock_update(struct remote_clock *clock, const struct snapshot *snapshot,
                            int64_t now_ns)
{
    int64_t offset_ns = now_ns - snapshot->time_ns;
    if (clock->arrived_ns && snapshot->time_ns >= clock->taken_ns &&
        text_equal(snapshot->boot_id, clock->boot_id))
        offset_ns = MIN(offset_ns, clock->offset_ns + (now_ns - clock->arrived_ns) / DRIFT_PARTS);
    remote_clock_reset(clock);
    *clock =
        (struct remote_clock){offset_ns, now_ns, snapshot->time_ns, text_ref(snapshot->boot_id)};
    return offset_ns;
}

void remote_clock_reset(struct remote_clock *clock)
{
    text_unref(clock->boot_id);
    *clock = (struct remote_clock){0};
}
