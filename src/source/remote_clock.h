/*
 * Relates another machine's monotonic clock to this one's, from when its samples arrive. The sample
 * that arrived soonest after it was taken counts as on time, so a slow link shows as old samples.
 * A clock that has paused, as in a suspended virtual machine, is told from that after a few
 * seconds.
 */
#pragma once

#include "model/snapshot.h"

struct remote_clock {
    int64_t offset_ns;
    int64_t arrived_ns, taken_ns; /* of the latest sample; `arrived_ns` is 0 before the first */
    struct text *boot_id;
    /* The last sample that took much longer to arrive than the one before it. */
    struct delay_step {
        int64_t size_ns; /* 0 if there is none to watch */
        int64_t offset_ns, taken_ns;
    } step;
};

/* Returns what to add to the other machine's monotonic times to get this machine's. */
int64_t remote_clock_update(struct remote_clock *clock, const struct snapshot *snapshot,
                            int64_t now_ns);
void remote_clock_reset(struct remote_clock *clock);
