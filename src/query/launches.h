/* Which ranks on several hosts belong to one job. In doubt, two ranks are of different jobs. */
#pragma once

#include "model/value.h"

struct launched_rank {
    size_t host;
    int pid, rank;

    /* Set by rank_read_launch: */
    uint64_t launch; /* a hash of what all ranks of a launch have in common; 0 if it is unknown */
    int launcher_pid;
    int world_size; /* 0 if it is unknown */
    int64_t started_ns;
    int64_t start_tolerance_ns; /* 0 for a launch that cannot reach beyond its host */

    /* Set by ranks_join. It is equal for the ranks of one job, and 0 if `launch` is. */
    uint64_t job;
};

typedef VECTOR(struct launched_rank) launched_rank_vector;

/* `taken_ns` is the time of the snapshot, on a clock that all hosts share. */
void rank_read_launch(struct launched_rank *rank, const struct snapshot *snapshot,
                      int64_t taken_ns);

/*
 * Ranks are of one job if they have the same launcher's id, world size, user and program, began at
 * about the same time, and no rank's number occurs twice. This reorders them.
 */
void ranks_join(launched_rank_vector *ranks);
