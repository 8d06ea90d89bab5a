/* Picks the processes that may be a job, from figures that hwtop reads anyway. */
#pragma once

#include "backends/process/columns.h"

/* A process stays a suspect until it ends. Ranks are not listed: `process_launch` has them. */
struct suspects {
    VECTOR(struct key) keys; /* sorted */
    struct table *processes; /* as they were at the last update */
    bool was_denied;
};

/* Returns whether there is a new suspect. */
bool suspects_update(struct suspects *suspects, const struct sample_context *ctx);
void suspects_free(struct suspects *suspects);

/* On a full machine a busy process gets little CPU time, so its waits for a CPU count too. */
static inline uint64_t runnable_ns(const struct row *process)
{
    return row_counter(process, PROCESS_CPU) + row_counter(process, PROCESS_WAIT);
}

bool runs_python(const struct row *process);
/* Whether the child works for its parent, as a loader worker or a member of a pool does. */
bool is_worker_of(const struct row *child, const struct row *parent);
/* The row of `process_launch`, if the process is one rank of several. */
const struct row *rank_row(const struct sample_context *ctx, const struct row *process);
bool holds_card(const struct sample_context *ctx, const struct row *process);
/* Whether the process has enough threads, and is busy enough, to be held up by the GIL. */
bool may_queue_for_gil(const struct row *process, double cpu_share);
