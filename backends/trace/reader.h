/*
 * A thread that empties a trace's buffers as they fill. Stacks are large, and have to be unwound
 * while their processes live; and reading those processes' files could hang.
 */
#pragma once

#include <pthread.h>

#include "util/base.h"

struct reader {
    void (*read)(void *context);
    void *context;
    int fd; /* readable when there is something to read */

    pthread_t thread;
    pthread_mutex_t lock; /* also guards whatever `read` hands over */
    pthread_cond_t caught_up;
    int wake_fd;
    uint64_t asked, answered;
    bool is_running, stopping;
};

/* Once the first three members are set. Returns 0 or errno. */
int reader_start(struct reader *reader);
/* Also for one that was never started. */
void reader_stop(struct reader *reader);

/* Waits a while for all that is buffered now to be read, and returns holding the lock. */
void reader_catch_up(struct reader *reader);
