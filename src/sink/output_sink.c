#include "sink/output_sink.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "log/file_check.h"
#include "log/unpacked_files.h"
#include "sink/shared_output.h"

static bool cannot_write(const struct output_sink *output, int error, struct buffer *problem)
{
    buffer_printf(problem, "cannot write %s: %s", output->path ? output->path : "the output",
                  strerror(error));
    return false;
}

bool output_check_path(const char *path, struct buffer *problem)
{
    if (!path || !(is_log_file(path) || was_unpacked(path)))
        return true;
    buffer_printf(problem, "--output: %s is a recording, and would be overwritten", path);
    return false;
}

bool output_open(struct sink *sink, struct buffer *problem)
{
    struct output_sink *output = (struct output_sink *)sink;
    struct stat status;
    if (sink->context->shared_output)
        return true;
    /* The mode is 0600 because command lines can hold secrets. */
    output->fd =
        output->path ? open(output->path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600) : STDOUT_FILENO;
    if (output->fd < 0 || fstat(output->fd, &status) < 0)
        return cannot_write(output, errno, problem);
    output->write_limit = S_ISREG(status.st_mode) ? SIZE_MAX : PIPE_BUF;
    output->has_old_content = output->path && S_ISREG(status.st_mode) && status.st_size > 0;
    return true;
}

void output_fill_fds(struct sink *sink, struct pollfd fds[SINK_FDS])
{
    fds[0] = (struct pollfd){((struct output_sink *)sink)->fd, sink->is_busy ? POLLOUT : 0, 0};
}

/* Returns 0 or -errno. */
static int drop_old_content(struct output_sink *output)
{
    if (output->has_old_content && ftruncate(output->fd, 0) < 0)
        return -errno;
    output->has_old_content = false;
    return 0;
}

/* Writes as much as cannot block. Returns 0 or -errno. */
static int write_some(struct output_sink *output)
{
    int result = drop_old_content(output);
    if (result < 0)
        return result;
    size_t length = MIN(output->pending.length - output->written, output->write_limit);
    ssize_t done = write(output->fd, output->pending.bytes + output->written, length);
    if (done < 0)
        return errno == EAGAIN || errno == EINTR ? 0 : -errno;
    output->written += (size_t)done;
    if (output->written == output->pending.length) {
        buffer_clear(&output->pending);
        output->written = 0;
        output->sink.is_busy = false;
    }
    return 0;
}

bool output_update(struct sink *sink, const struct pollfd fds[SINK_FDS], struct buffer *problem)
{
    struct output_sink *output = (struct output_sink *)sink;
    /* With nothing to write, an event means that the reader has left. That is not an error. */
    int result = !fds[0].revents ? 0 : sink->is_busy ? write_some(output) : -EPIPE;
    if (result == 0)
        return true;
    sink->is_busy = false;
    sink->ends_run = true;
    return result == -EPIPE || cannot_write(output, -result, problem);
}

static struct output_sink *writer_for(struct output_sink *output)
{
    struct shared_output *shared = output->sink.context->shared_output;
    return shared ? &shared->output : output;
}

void output_send(struct output_sink *output)
{
    struct output_sink *writer = writer_for(output);
    if (writer != output && output->pending.length) {
        buffer_add(&writer->pending, output->pending.bytes, output->pending.length);
        buffer_clear(&output->pending);
    }
    writer->sink.is_busy = writer->pending.length && !(writer != output && writer->sink.ends_run);
}

bool output_flush(struct output_sink *output, struct buffer *problem)
{
    bool succeeded = true;
    output_send(output);
    output = writer_for(output);
    while (output->sink.is_busy) {
        struct pollfd fds[SINK_FDS] = {{output->fd, POLLOUT, 0},
                                       {output->sink.context->signal_fd, POLLIN, 0}};
        if (poll(fds, SINK_FDS, -1) > 0 && !fds[0].revents)
            return cannot_write(output, EINTR, problem);
        succeeded = output_update(&output->sink, fds, problem);
    }
    return succeeded;
}

bool output_close(struct output_sink *output, bool is_complete, struct buffer *problem)
{
    int result = is_complete ? drop_old_content(output) : 0;
    if (result < 0)
        cannot_write(output, -result, problem);
    if (output->path)
        file_close(&output->fd);
    buffer_free(&output->pending);
    return result == 0;
}
