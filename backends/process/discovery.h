/*
 * Finding new processes without listing /proc: pids are handed out in order, so the new ones lie
 * between the last pid that /proc/loadavg gave before and the one it gives now.
 */
#pragma once

#include "backends/backend.h"

struct discovery {
    struct kept_file loadavg;
    struct buffer text;
    uint64_t last_pid, last_pid_before, forks;
    int64_t listed_ns;
    bool missed_some; /* set by the caller: the last ids could not all be listed or read */
};

void discovery_open(struct discovery *discovery);
void discovery_close(struct discovery *discovery);

/*
 * Gives, in order, ids among which are all processes that began since the last call. They may be
 * threads, or nothing at all. `known` is the number of processes, which is what a listing costs.
 */
int discover(struct discovery *discovery, const struct sample_context *ctx, size_t known,
             int_vector *pids);
