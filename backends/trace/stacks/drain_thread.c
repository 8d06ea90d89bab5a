#include "backends/trace/stacks/drain_thread.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "util/clock.h"
#include "util/file.h"

#define TIMEOUT (400 * MILLISECOND) /* what is late goes into the next sample */
#define HUNG_AFTER (2 * SECOND)
#define MOST_THREADS 16 /* each one that hangs keeps the symbols that it has read */

static atomic_int thread_count;

static void release_reader(struct reader *reader)
{
    file_close(&reader->wake_fd);
    pthread_cond_destroy(&reader->caught_up);
    pthread_mutex_destroy(&reader->lock);
    reader->release(reader->context);
}

static void *reader_main(void *argument)
{
    struct reader *reader = argument;
    for (;;) {
        eventfd_read(reader->wake_fd, &(eventfd_t){0});
        pthread_mutex_lock(&reader->lock);
        uint64_t asked = reader->asked;
        bool stopping = reader->stopping;
        reader->reading_since_ns = monotonic_ns();
        pthread_mutex_unlock(&reader->lock);
        if (stopping)
            break;
        reader->read(reader->context);
        pthread_mutex_lock(&reader->lock);
        reader->answered = asked;
        reader->reading_since_ns = 0;
        pthread_cond_signal(&reader->caught_up);
        pthread_mutex_unlock(&reader->lock);
        struct pollfd fds[] = {{reader->wake_fd, POLLIN, 0}, {reader->fd, POLLIN, 0}};
        poll(fds, COUNT_OF(fds), -1);
    }
    release_reader(reader);
    thread_count--;
    return NULL;
}

void reader_init(struct reader *reader, void (*read)(void *), void (*release)(void *),
                 void *context)
{
    *reader = (struct reader){read, release, context, .fd = -1, .wake_fd = -1};
    pthread_mutex_init(&reader->lock, NULL);
    pthread_cond_init(&reader->caught_up, NULL);
}

bool reader_start(struct reader *reader, struct tracer *tracer, int fd)
{
    pthread_t thread;
    if (thread_count >= MOST_THREADS)
        return tracer_fail(tracer,
                           "%d earlier traces still wait for files that do not answer; look for a "
                           "dead mount",
                           MOST_THREADS);
    reader->fd = fd;
    reader->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (reader->wake_fd < 0)
        return tracer_fail(tracer, "cannot make an eventfd: %s", strerror(errno));
    int error = pthread_create(&thread, NULL, reader_main, reader);
    if (error)
        return tracer_fail(tracer, "cannot start a thread: %s", strerror(error));
    pthread_detach(thread);
    thread_count++;
    reader->is_running = true;
    return true;
}

void reader_stop(struct reader *reader)
{
    if (!reader->is_running) {
        release_reader(reader);
        return;
    }
    pthread_mutex_lock(&reader->lock);
    reader->stopping = true;
    eventfd_write(reader->wake_fd, 1);
    pthread_mutex_unlock(&reader->lock);
}

void reader_catch_up(struct reader *reader, struct table *stacks)
{
    struct timespec deadline = to_timespec(monotonic_ns() + TIMEOUT);
    pthread_mutex_lock(&reader->lock);
    bool is_behind = reader->answered != reader->asked;
    reader->asked++;
    eventfd_write(reader->wake_fd, 1);
    while (!is_behind && reader->answered != reader->asked &&
           pthread_cond_clockwait(&reader->caught_up, &reader->lock, CLOCK_MONOTONIC, &deadline) ==
               0)
        continue;
    if (reader->reading_since_ns && monotonic_ns() - reader->reading_since_ns > HUNG_AFTER)
        table_set_missing(
            stacks, WHOLE_TABLE, REASON_UNCLASSIFIED,
            "stacks are missing: a file of a traced process is slow or does not answer");
}
