/*
 * A thread that empties a trace's ring buffers as they fill. This cannot wait for the next sample:
 * stacks are large, and must be unwound while their processes are alive. Reading a process's files
 * can hang for ever, so the thread is never joined, and never holds its lock while it reads a file.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "backends/trace/tracer.h"

struct drain_thread {
    void (*read)(void *context);
    void (*release)(void *context); /* frees the context, which may contain this struct */
    void *context;
    int fd; /* readable when the buffers have data; `release` closes it */

    pthread_mutex_t lock; /* also guards the results of `read` */
    pthread_cond_t caught_up;
    int wake_fd;
    uint64_t requested, completed;
    int64_t reading_since_ns; /* 0 between calls of `read` */
    bool is_running;
    atomic_bool stopping; /* `read` should return soon after this is set */
};

void drain_thread_init(struct drain_thread *drain, void (*read)(void *), void (*release)(void *),
                       void *context);
/* After a failure, the tracer's note has the cause. */
bool drain_thread_start(struct drain_thread *drain, struct tracer *tracer, int fd);
/*
 * Returns at once. The caller must not use the context again: the thread releases it after `read`
 * returns. Call this even if the thread was never started.
 */
void drain_thread_stop(struct drain_thread *drain);

/*
 * Waits briefly until the thread has read all buffered data, and returns with the lock held. If the
 * thread hangs, `stacks` gets a reason for its missing rows. The last sample waits longer.
 */
void drain_thread_catch_up(struct drain_thread *drain, struct table *stacks, bool is_last);
