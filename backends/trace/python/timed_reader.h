/*
 * Reads a Python process for a trace, on a worker thread and with a time limit. A process whose
 * memory does not answer then loses its own Python frames, and the trace goes on.
 */
#pragma once

#include <stdatomic.h>

#include "backends/trace/python/python.h"
#include "util/timed_call.h"

struct timed_reader {
    struct python_process *python; /* these two may be used only while it is not stuck */
    struct python_stack stack;

    atomic_int references; /* a worker that has a call holds the second */
    int (*call)(struct timed_reader *reader);
    int tid;
    VECTOR(struct python_raw_frame) frames;
    int64_t threads_read_ns;
};

/* Takes a process from python_locate(). */
struct timed_reader *timed_reader_new(struct python_process *python);
void timed_reader_free(struct timed_reader *reader);
/* Whether a call that timed out is still running. */
bool timed_reader_is_stuck(const struct timed_reader *reader);

/* These return 0 or -errno. The last two fill `stack`. */
int timed_reader_examine(struct timed_reader *reader, struct timed_calls *calls);
int timed_reader_name_frames(struct timed_reader *reader, struct timed_calls *calls,
                             const struct python_walk *walk);
/* A thread that does not belong to Python has no frames. */
int timed_reader_read_stack(struct timed_reader *reader, struct timed_calls *calls, int tid);
