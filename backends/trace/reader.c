#include "backends/trace/reader.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "util/clock.h"
#include "util/file.h"

#define PATIENCE (400 * MILLISECOND) /* what is late goes into the next sample */

static void *reader_main(void *argument)
{
    struct reader *reader = argument;
    for (;;) {
        eventfd_read(reader->wake_fd, &(eventfd_t){0});
        pthread_mutex_lock(&reader->lock);
        uint64_t asked = reader->asked;
        bool stopping = reader->stopping;
        pthread_mutex_unlock(&reader->lock);
        if (stopping)
            return NULL;
        reader->read(reader->context);
        pthread_mutex_lock(&reader->lock);
        reader->answered = asked;
        pthread_cond_signal(&reader->caught_up);
        pthread_mutex_unlock(&reader->lock);
        struct pollfd fds[] = {{reader->wake_fd, POLLIN, 0}, {reader->fd, POLLIN, 0}};
        poll(fds, COUNT_OF(fds), -1);
    }
}

int reader_start(struct reader *reader)
{
    reader->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (reader->wake_fd < 0)
        return errno;
    pthread_mutex_init(&reader->lock, NULL);
    pthread_cond_init(&reader->caught_up, NULL);
    int error = pthread_create(&reader->thread, NULL, reader_main, reader);
    reader->is_running = !error;
    if (error)
        file_close(&reader->wake_fd);
    return error;
}

void reader_stop(struct reader *reader)
{
    if (!reader->is_running)
        return;
    pthread_mutex_lock(&reader->lock);
    reader->stopping = true;
    pthread_mutex_unlock(&reader->lock);
    eventfd_write(reader->wake_fd, 1);
    pthread_join(reader->thread, NULL);
    pthread_cond_destroy(&reader->caught_up);
    pthread_mutex_destroy(&reader->lock);
    file_close(&reader->wake_fd);
    reader->is_running = false;
}

void reader_catch_up(struct reader *reader)
{
    struct timespec deadline = to_timespec(monotonic_ns() + PATIENCE);
    pthread_mutex_lock(&reader->lock);
    bool is_stuck = reader->answered != reader->asked;
    reader->asked++;
    eventfd_write(reader->wake_fd, 1);
    while (!is_stuck && reader->answered != reader->asked &&
           pthread_cond_clockwait(&reader->caught_up, &reader->lock, CLOCK_MONOTONIC, &deadline) ==
               0)
        continue;
}
