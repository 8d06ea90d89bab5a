#include "backends/trace/stacks/drain_thread.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "util/clock.h"
#include "util/file.h"

#define TIMEOUT (400 * MILLISECOND) /* stacks that take longer go into the next sample */
#define LAST_TIMEOUT (5 * SECOND)
#define HUNG_AFTER (2 * SECOND)
#define MAX_THREADS 16 /* a hung thread keeps all the symbols that it has read in memory */

static atomic_int thread_count;

static void free_drain_thread(struct drain_thread *drain)
{
    file_close(&drain->wake_fd);
    pthread_cond_destroy(&drain->caught_up);
    pthread_mutex_destroy(&drain->lock);
    drain->release(drain->context);
}

static void *drain_thread_main(void *argument)
{
    struct drain_thread *drain = argument;
    for (;;) {
        eventfd_read(drain->wake_fd, &(eventfd_t){0});
        pthread_mutex_lock(&drain->lock);
        uint64_t requested = drain->requested;
        bool stopping = drain->stopping;
        drain->reading_since_ns = monotonic_ns();
        pthread_mutex_unlock(&drain->lock);
        if (stopping)
            break;
        drain->read(drain->context);
        pthread_mutex_lock(&drain->lock);
        drain->completed = requested;
        drain->reading_since_ns = 0;
        pthread_cond_signal(&drain->caught_up);
        pthread_mutex_unlock(&drain->lock);
        struct pollfd fds[] = {{drain->wake_fd, POLLIN, 0}, {drain->fd, POLLIN, 0}};
        poll(fds, COUNT_OF(fds), -1);
    }
    free_drain_thread(drain);
    thread_count--;
    return NULL;
}

void drain_thread_init(struct drain_thread *drain, void (*read)(void *), void (*release)(void *),
                       void *context)
{
    *drain = (struct drain_thread){read, release, context, .fd = -1, .wake_fd = -1};
    pthread_mutex_init(&drain->lock, NULL);
    monotonic_condition_init(&drain->caught_up);
}

bool drain_thread_start(struct drain_thread *drain, struct tracer *tracer, int fd)
{
    pthread_t thread;
    if (thread_count >= MAX_THREADS)
        return tracer_fail(tracer, REASON_TIMED_OUT,
                           "%d earlier traces are still waiting for files that do not answer; "
                           "check for a hung NFS or FUSE mount",
                           MAX_THREADS);
    drain->fd = fd;
    drain->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (drain->wake_fd < 0)
        return tracer_fail_errno(tracer, "cannot create an eventfd", -errno);
    int error = pthread_create(&thread, NULL, drain_thread_main, drain);
    if (error)
        return tracer_fail_errno(tracer, "cannot start a thread", -error);
    pthread_detach(thread);
    thread_count++;
    drain->is_running = true;
    return true;
}

void drain_thread_stop(struct drain_thread *drain)
{
    if (!drain->is_running) {
        free_drain_thread(drain);
        return;
    }
    pthread_mutex_lock(&drain->lock);
    drain->stopping = true;
    eventfd_write(drain->wake_fd, 1);
    pthread_mutex_unlock(&drain->lock);
}

void drain_thread_catch_up(struct drain_thread *drain, struct table *stacks, bool is_last)
{
    struct timespec deadline = to_timespec(monotonic_ns() + (is_last ? LAST_TIMEOUT : TIMEOUT));
    pthread_mutex_lock(&drain->lock);
    bool is_behind = drain->completed != drain->requested;
    drain->requested++;
    eventfd_write(drain->wake_fd, 1);
    while ((is_last || !is_behind) && drain->completed != drain->requested &&
           pthread_cond_timedwait(&drain->caught_up, &drain->lock, &deadline) == 0)
        continue;
    if (drain->reading_since_ns && monotonic_ns() - drain->reading_since_ns > HUNG_AFTER)
        table_set_missing(
            stacks, WHOLE_TABLE, REASON_TIMED_OUT,
            "stacks are missing: a file of a traced process is slow or does not answer");
}
