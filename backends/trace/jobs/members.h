/* Groups processes into jobs: the ranks of one launch, or else one process, with their workers. */
#pragma once

#include "backends/trace/jobs/suspects.h"

#define MAX_MEMBERS 512

struct member {
    struct key key;
    int job_pid;   /* the lowest pid among the job's main processes */
    int owner_pid; /* for a worker, the main process above it; otherwise 0 */
    int rank;      /* negative if it has none */
    int workers;   /* of its owner, or its own */
    bool is_child_of_owner, holds_card, is_throttled, may_queue_for_gil;
    uint64_t descendants_ns; /* their CPU time, and their waits for a CPU */
};

typedef VECTOR(struct member) member_vector;

/* What stacks have shown about processes to which no launcher has given a rank. */
struct seen_roles {
    int_vector launchers; /* their workers are really ranks */
    int_vector peers;     /* they wait for peers themselves */
};

/* Whether `process_launch` has a rank of a job with several ranks. */
bool has_ranks(const struct sample_context *ctx);
/* Replaces `members`, in key order, each process once. Returns how many processes did not fit. */
size_t members_find(member_vector *members, const struct sample_context *ctx,
                    const struct suspects *suspects, const struct seen_roles *roles);
