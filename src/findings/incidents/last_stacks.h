/* Remembers where the main thread of each process was when its stacks were last read. */
#pragma once

#include "model/value.h"

struct last_stack {
    int pid;             /* must be first */
    uint64_t generation; /* of the process's key */
    int64_t wall_ns;
    struct text *stack;
};

struct last_stacks {
    VECTOR(struct last_stack) all; /* by pid */
    const struct field *pid, *tid, *stack, *kept;
    int64_t read_ns; /* the time of the table that was added last */
};

void last_stacks_init(struct last_stacks *stacks, const struct schema *schema);
void last_stacks_clear(struct last_stacks *stacks);
void last_stacks_add(struct last_stacks *stacks, const struct snapshot *snapshot);

/*
 * The frame that stack_label_own_frame() chooses, as a new text such as
 * "evaluate (train.py:140)". NULL if no stack of the process was read after `since_ns`.
 * With a frame, it sets `read_ns` to the wall time at which the stack was read.
 */
struct text *last_frame_of(const struct last_stacks *stacks, struct key process, int64_t since_ns,
                           int64_t *read_ns);
