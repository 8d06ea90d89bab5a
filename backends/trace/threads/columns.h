/* The `thread_stacks` table. Rows are keyed by pid and tid, and by the process's start. */
#pragma once

#include "backends/backend.h"
#include "backends/trace/threads/stack_reader.h"

enum thread_stack_column {
    THREAD_STACK_PID,
    THREAD_STACK_TID,
    THREAD_STACK_RANK,
    THREAD_STACK_TITLE,
    THREAD_STACK_NAME,
    THREAD_STACK_STATE,
    THREAD_STACK_HOLDS_GIL,
    THREAD_STACK_SYSCALL,
    THREAD_STACK_WAIT_CHANNEL,
    THREAD_STACK_WAIT_KIND,
    THREAD_STACK_WAITS_ON,
    THREAD_STACK_WAITED,
    THREAD_STACK_NOTE,
    THREAD_STACK_FRAMES,
    THREAD_STACK_SWITCHES,
    THREAD_STACK_FIRST_SEEN,
    THREAD_STACK_KEPT,
    THREAD_STACK_FILE_SERVER,
};

extern const struct table_spec thread_stack_spec;

/* A new row for one of the threads in `stacks`. */
struct row *thread_stack_row(const struct sample_context *ctx, struct key process,
                             const struct process_stacks *stacks,
                             const struct thread_stack *thread);
/* Adds one process's threads to a reading that sample_begin has begun. */
void thread_stacks_add(const struct sample_context *ctx, struct table *table, struct key process,
                       const struct process_stacks *stacks);
