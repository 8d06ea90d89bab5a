#include "sink/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/file.h"

#define SYNC_PERIOD (2 * SECOND)
#define FINISH_TIMEOUT (10 * SECOND)

struct recorder {
    char *path;
    struct rotation rotation;
    struct filter filter;
    const char *host;
    int event_fd;
    pthread_t writer;
    bool has_writer;

    pthread_mutex_t lock; /* guards all the members below */
    pthread_cond_t work, written, done;
    VECTOR(struct snapshot *) queue;
    struct buffer segments;
    bool finishing, closing;
    int unsynced_fd; /* a duplicate, so that the writer can rotate the file during a sync */
    struct recorder_status status;
    char *failure;
    string_vector notices;
};

/* The caller holds the lock. Only the first failure is kept. */
static void fail(struct recorder *recorder, const char *reason)
{
    if (!recorder->failure)
        recorder->status.failure = recorder->failure = xstrdup(reason);
    pthread_cond_signal(&recorder->work);
}

static void fail_with(struct recorder *recorder, const char *cause)
{
    char *reason = xformat("cannot write %s: %s", recorder->path, cause);
    fail(recorder, reason);
    free(reason);
}

static void wait_until(struct recorder *recorder, pthread_cond_t *condition, const bool *flag,
                       int64_t deadline_ns)
{
    struct timespec deadline = to_timespec(deadline_ns);
    while (!*flag && pthread_cond_timedwait(condition, &recorder->lock, &deadline) == 0)
        continue;
}

static void *syncer_main(void *argument)
{
    struct recorder *recorder = argument;
    pthread_mutex_lock(&recorder->lock);
    while (!recorder->closing) {
        int fd = recorder->unsynced_fd;
        if (fd < 0) {
            pthread_cond_wait(&recorder->written, &recorder->lock);
            continue;
        }
        int64_t began = monotonic_ns();
        recorder->unsynced_fd = -1;
        pthread_mutex_unlock(&recorder->lock);
        int error = fdatasync(fd) < 0 ? errno : 0;
        close(fd);
        pthread_mutex_lock(&recorder->lock);
        if (error)
            fail_with(recorder, strerror(error));
        wait_until(recorder, &recorder->done, &recorder->closing, began + SYNC_PERIOD);
    }
    pthread_mutex_unlock(&recorder->lock);
    return NULL;
}

static void move_notices(struct recorder *recorder, struct log_file *file)
{
    if (!file->notices.count)
        return;
    pthread_mutex_lock(&recorder->lock);
    vector_each(notice, &file->notices)
        vector_push(&recorder->notices, *notice);
    pthread_mutex_unlock(&recorder->lock);
    file->notices.count = 0;
    eventfd_write(recorder->event_fd, 1);
}

/* Has the syncer sync the file, and waits for the next sample. NULL if there will be no more. */
static struct snapshot *next_sample(struct recorder *recorder, const struct log_file *file)
{
    struct snapshot *snapshot = NULL;
    int replaced = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
    /* If no descriptor is free for the syncer, this thread syncs the file itself. */
    int error = replaced < 0 && fdatasync(file->fd) < 0 ? errno : 0;
    pthread_mutex_lock(&recorder->lock);
    if (error)
        fail_with(recorder, strerror(error));
    recorder->status.size = file->size;
    vector_swap(&recorder->unsynced_fd, &replaced);
    pthread_cond_signal(&recorder->written);
    pthread_mutex_unlock(&recorder->lock);
    file_close(&replaced); /* outside the lock, because on NFS this waits for the server */

    pthread_mutex_lock(&recorder->lock);
    while (!recorder->queue.count && !recorder->finishing && !recorder->failure)
        pthread_cond_wait(&recorder->work, &recorder->lock);
    if (recorder->queue.count && !recorder->failure) {
        snapshot = recorder->queue.items[0];
        vector_remove(&recorder->queue, 0);
    }
    pthread_mutex_unlock(&recorder->lock);
    return snapshot;
}

static bool write_all(struct recorder *recorder, struct log_file *file, struct buffer *problem)
{
    file->writer.host = recorder->host;
    pthread_mutex_lock(&recorder->lock);
    recorder->status.open = true;
    pthread_mutex_unlock(&recorder->lock);
    eventfd_write(recorder->event_fd, 1);

    for (struct snapshot *snapshot; (snapshot = next_sample(recorder, file));) {
        bool written = log_file_add(file, snapshot, problem);
        snapshot_unref(snapshot);
        move_notices(recorder, file);
        if (!written)
            return false;
    }
    pthread_mutex_lock(&recorder->lock);
    struct buffer segments = recorder->segments;
    pthread_mutex_unlock(&recorder->lock);
    return log_file_append(file, &segments, problem) && log_file_finish(file, problem);
}

static void *writer_main(void *argument)
{
    struct recorder *recorder = argument;
    struct log_file file;
    struct buffer problem = {0};
    pthread_t syncer;
    int error = pthread_create(&syncer, NULL, syncer_main, recorder);
    bool succeeded =
        !error &&
        log_file_open(&file, recorder->path, recorder->rotation, &recorder->filter, &problem) &&
        write_all(recorder, &file, &problem);

    pthread_mutex_lock(&recorder->lock);
    if (error)
        fail_with(recorder, strerror(error));
    else if (!succeeded)
        fail(recorder, problem.bytes);
    recorder->closing = true;
    pthread_cond_signal(&recorder->written);
    pthread_cond_broadcast(&recorder->done);
    pthread_mutex_unlock(&recorder->lock);
    uint64_t size = error ? 0 : file.size;
    if (!error) {
        move_notices(recorder, &file);
        pthread_join(syncer, NULL);
        file_close(&recorder->unsynced_fd);
        log_file_close(&file);
    }
    buffer_free(&problem);

    pthread_mutex_lock(&recorder->lock);
    recorder->status.size = size;
    recorder->status.ended = true;
    pthread_cond_broadcast(&recorder->done);
    pthread_mutex_unlock(&recorder->lock);
    eventfd_write(recorder->event_fd, 1);
    return NULL;
}

struct recorder *recorder_start(const char *path, struct rotation rotation,
                                const struct filter *filter, const char *host)
{
    struct recorder *recorder = xcalloc(1, sizeof *recorder);
    *recorder = (struct recorder){xstrdup(path),
                                  rotation,
                                  .host = host,
                                  .event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                                  .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .unsynced_fd = -1};
    monotonic_condition_init(&recorder->work);
    monotonic_condition_init(&recorder->written);
    monotonic_condition_init(&recorder->done);
    filter_copy(&recorder->filter, filter);
    int error = recorder->event_fd < 0
                    ? errno
                    : pthread_create(&recorder->writer, NULL, writer_main, recorder);
    recorder->has_writer = !error;
    if (error) {
        fail_with(recorder, strerror(error));
        recorder->status.ended = true;
    }
    return recorder;
}

int recorder_fd(const struct recorder *recorder)
{
    return recorder ? recorder->event_fd : -1;
}

struct recorder_status recorder_take_status(struct recorder *recorder, string_vector *notices)
{
    eventfd_read(recorder->event_fd, &(eventfd_t){0});
    pthread_mutex_lock(&recorder->lock);
    struct recorder_status status = recorder->status;
    vector_each(notice, &recorder->notices)
        vector_push(notices, *notice);
    recorder->notices.count = 0;
    pthread_mutex_unlock(&recorder->lock);
    return status;
}

void recorder_add(struct recorder *recorder, struct snapshot *snapshot)
{
    pthread_mutex_lock(&recorder->lock);
    if (recorder->queue.count >= RECORDER_BACKLOG)
        recorder->status.dropped++;
    else if (!recorder->finishing && !recorder->failure)
        vector_push(&recorder->queue, snapshot_ref(snapshot));
    pthread_cond_signal(&recorder->work);
    pthread_mutex_unlock(&recorder->lock);
}

void recorder_finish_with(struct recorder *recorder, struct buffer segments)
{
    pthread_mutex_lock(&recorder->lock);
    if (!recorder->finishing)
        recorder->segments = segments;
    recorder->finishing = true;
    pthread_cond_signal(&recorder->work);
    pthread_mutex_unlock(&recorder->lock);
}

void recorder_finish(struct recorder *recorder)
{
    recorder_finish_with(recorder, (struct buffer){0});
}

void recorder_wait(struct recorder *recorder)
{
    recorder_finish(recorder);
    pthread_mutex_lock(&recorder->lock);
    wait_until(recorder, &recorder->done, &recorder->status.ended, monotonic_ns() + FINISH_TIMEOUT);
    if (!recorder->status.ended)
        fail_with(recorder, "the disk does not answer, and the last samples may be lost");
    pthread_mutex_unlock(&recorder->lock);
}

void recorder_free(struct recorder *recorder)
{
    if (recorder->has_writer)
        pthread_join(recorder->writer, NULL);
    vector_each(snapshot, &recorder->queue)
        snapshot_unref(*snapshot);
    vector_free(&recorder->queue);
    buffer_free(&recorder->segments);
    filter_free(&recorder->filter);
    file_close(&recorder->event_fd);
    strings_free(&recorder->notices);
    free(recorder->failure);
    free(recorder->path);
    free(recorder);
}
