/* Writes a thread's Python frames and native frames as one stack. */
#pragma once

#include "backends/trace/python/python.h"
#include "backends/trace/stacks/stack_text.h"

#define SHORT_CALLS_FRAME "[short calls]"
#define NATIVE_DROPPED_FRAME "[native frames dropped]"

/* Appends "function (path/file.py:line)". A library's path starts at its package. */
void python_frame_text(struct buffer *out, const struct python_frame *frame);

/* How much a native stack shows of an interpreter. */
enum python_evidence {
    NO_INTERPRETER,
    IN_INTERPRETER, /* such as while it starts or ends */
    RUNS_PYTHON_CODE
};

enum python_evidence python_evidence_in(struct address_spaces *spaces, struct address_space *space,
                                        const struct native_stack *native);

/*
 * Appends "outermost;...;innermost", without the interpreter's own frames. Both stacks must be from
 * the same moment, and either may be empty. `python` and `stack` may be NULL.
 */
void add_joined_frames(struct buffer *out, struct address_spaces *spaces,
                       struct address_space *space, const struct native_stack *native,
                       const struct python_process *python, const struct python_stack *stack);
/*
 * The same for Python frames that were read after the native stack was sampled. A native frame is
 * left out unless the sample shows that its Python caller was at the same line. Returns false if
 * anything was left out, and the sample's kernel frames then do not belong to the stack either.
 */
bool add_confirmed_frames(struct buffer *out, struct address_spaces *spaces,
                          struct address_space *space, const struct native_stack *native,
                          const struct python_process *python, const struct python_stack *stack,
                          const struct raw_stack *sample);
