#include "source/unpacking_pipe.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "log/unpack.h"
#include "util/file.h"

struct unpacking_pipe {
    int ends[2]; /* the thread closes the second */
    struct unpacker *unpacker;
    pthread_t thread;
    atomic_bool has_ended;
};

static void *unpack_all(void *argument)
{
    struct unpacking_pipe *pipe = argument;
    char block[64 << 10];
    bool goes_on = unpacker_find_recording(pipe->unpacker, true);
    for (size_t count; goes_on && (count = unpacker_read(pipe->unpacker, block, sizeof block));)
        goes_on = fd_write_all(pipe->ends[1], block, count) == 0;
    pipe->has_ended = true;
    file_close(&pipe->ends[1]);
    return NULL;
}

/* The run has not blocked its signals yet, and this thread must not receive them. */
static int start_thread(struct unpacking_pipe *pipe)
{
    sigset_t all, earlier;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &earlier);
    int error = pthread_create(&pipe->thread, NULL, unpack_all, pipe);
    pthread_sigmask(SIG_SETMASK, &earlier, NULL);
    return error;
}

struct unpacking_pipe *unpacking_pipe_start(int fd, const char *start)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return NULL;
    struct unpacking_pipe *pipe = xcalloc(1, sizeof *pipe);
    *pipe = (struct unpacking_pipe){{ends[0], ends[1]}, unpacker_new(fd, start, ends[1])};
    int error = start_thread(pipe);
    if (!error)
        return pipe;
    array_each(end, ends)
        file_close(end);
    unpacker_free(pipe->unpacker);
    free(pipe);
    errno = error;
    return NULL;
}

int unpacking_pipe_fd(const struct unpacking_pipe *pipe)
{
    return pipe->ends[0];
}

const char *unpacking_pipe_failure(const struct unpacking_pipe *pipe)
{
    return pipe && pipe->has_ended ? unpacker_failure(pipe->unpacker) : NULL;
}

void unpacking_pipe_free(struct unpacking_pipe *pipe)
{
    if (!pipe)
        return;
    file_close(&pipe->ends[0]);
    pthread_join(pipe->thread, NULL);
    unpacker_free(pipe->unpacker);
    free(pipe);
}
