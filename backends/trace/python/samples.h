/*
 * Describes the stacks of `profile` and `offcpu`, with their Python frames. Those come from the
 * trace's BPF program, which reads them at the moment of the sample. Without it they are read
 * afterwards, and only what the sample confirms is joined to them.
 */
#pragma once

#include "backends/trace/python/walks.h"
#include "backends/trace/stacks/unwind.h"

#define DROPPED_FRAME "[Python frames dropped]"

struct stack_sample {
    const struct raw_stack *stack;
    int tid;
    int64_t time_ns;   /* on the monotonic clock; 0 if it is unknown */
    uint64_t switches; /* if the thread blocked here: its count of context switches. Otherwise 0 */
};

enum python_outcome {
    NO_PYTHON_FRAMES, /* the thread ran no Python code, or hwtop cannot read that interpreter */
    PYTHON_FRAMES_WHOLE,
    PYTHON_FRAMES_PARTIAL, /* the innermost calls, or native frames, are left out */
    PYTHON_FRAMES_DROPPED
};

/* Only one thread may use it. */
struct python_samples;

/* Takes `walks`, which is NULL for a trace without BPF. */
struct python_samples *python_samples_new(struct address_spaces *spaces,
                                          struct python_walks *walks);
void python_samples_free(struct python_samples *samples);

/* Replaces `out` with "outermost;...;innermost". */
enum python_outcome python_samples_describe(struct python_samples *samples,
                                            struct address_space *space,
                                            const struct stack_sample *sample, struct buffer *out);
/* Call this after address_spaces_prune(). */
void python_samples_prune(struct python_samples *samples);

/* Why the first process without Python frames has none. The sentence is empty if there is none. */
const struct reason *python_samples_note(const struct python_samples *samples);

void python_outcome_count(struct python_counts *counts, enum python_outcome outcome,
                          uint64_t times);
