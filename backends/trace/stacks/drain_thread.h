/*
 * A thread that empties a trace's buffers as they fill. Stacks are large, and have to be unwound
 * while their processes live. Reading those processes' files can hang for ever, so the thread is
 * never joined, and it never holds its lock while it reads a file.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "backends/trace/tracer.h"

struct drain_thread {
    void (*read)(void *context);
    void (*release)(void *context); /* frees the context, which may contain this struct */
    void *context;
    int fd; /* readable when there is something to read; `release` closes it */

    pthread_mutex_t lock; /* also guards whatever `read` hands over */
    pthread_cond_t caught_up;
    int wake_fd;
    uint64_t requested, completed;
    int64_t reading_since_ns; /* 0 between calls of `read` */
    bool is_running;
    atomic_bool stopping; /* `read` should return soon after this is set */
};

void drain_thread_init(struct drain_thread *drain, void (*read)(void *), void (*release)(void *),
                       void *context);
/* On failure the tracer's note says why. */
bool drain_thread_start(struct drain_thread *drain, struct tracer *tracer, int fd);
/*
 * Returns at once, and gives up the context: the thread releases it when `read` has returned. This
 * is also needed for a reader that was never started.
 */
void drain_thread_stop(struct drain_thread *drain);

/*
 * Waits a while for all that is buffered now to be read, and returns holding the lock. If the
 * thread hangs, `stacks` gets that as the reason for its missing rows.
 */
void drain_thread_catch_up(struct drain_thread *drain, struct table *stacks);
