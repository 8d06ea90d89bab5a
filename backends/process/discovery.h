/*
 * Finds new processes without listing /proc. The kernel assigns pids in rising order, and
 * /proc/loadavg shows the last one. So new pids lie between the previous value and the current one.
 */
#pragma once

#include "backends/backend.h"

#define MAX_LISTING_PERIOD (50 * SECOND)

struct discovery {
    struct kept_file loadavg;
    struct buffer text;
    uint64_t last_pid, last_pid_before, forks;
    int64_t listed_ns;
    bool missed_some; /* set by the caller if it could not read all of the previous ids */
};

void discovery_open(struct discovery *discovery);
void discovery_close(struct discovery *discovery);

/*
 * Fills `pids` with sorted ids that include every process started since the last call. Some ids may
 * be threads, or unused. `known` is the number of known processes, which estimates the cost of
 * listing /proc. Returns 0 or -errno.
 */
int discover(struct discovery *discovery, const struct sample_context *ctx, size_t known,
             int_vector *pids);
