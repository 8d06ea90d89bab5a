/* The stacks that hwtop takes unasked: what they may cost, and for how long they are kept. */
#pragma once

#include "backends/trace/threads/stack_reader.h"
#include "backends/trace/threads/triggers.h"

#define MAX_EVIDENCE_THREADS 256 /* of one process */

struct kept_process {
    struct suspect suspect;
    struct table *threads; /* rows of `thread_stacks` */
    size_t bytes;          /* of their stacks */
};

/* A zeroed struct has no evidence, and its whole allowance. */
struct evidence {
    struct triggers triggers;
    VECTOR(struct kept_process) kept; /* the oldest first */
    int64_t repaid_ns;                /* when the CPU time that was used will have been earned */
};

/* Adds the processes that should be read now. Returns the CPU time that the reading may use. */
int64_t evidence_choose(struct evidence *evidence, const struct sample_context *ctx,
                        suspect_vector *suspects);
/* Keeps the result of a read, and charges its cost. */
void evidence_keep(struct evidence *evidence, const struct sample_context *ctx,
                   struct suspect suspect, const struct process_stacks *stacks, int64_t read_ns);
/* Drops the stacks that are no longer evidence, and returns whether there were any. */
bool evidence_expire(struct evidence *evidence, const struct sample_context *ctx);
void evidence_free(struct evidence *evidence);
