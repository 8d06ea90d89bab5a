#include "job/output_tee.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "job/subreaper.h"
#include "util/file.h"

struct copy {
    int fd;
    size_t size;
    struct buffer tail;
    enum tee_outcome outcome;
};

static void copy_window_size(int terminal, int pty)
{
    struct winsize size;
    if (ioctl(terminal, TIOCGWINSZ, &size) == 0)
        ioctl(pty, TIOCSWINSZ, &size);
}

/*
 * Opens a pty if `target` is a terminal, and otherwise a pipe. The pty does no output processing,
 * because the real terminal already does that.
 */
static int open_channel(int target, int ends[2])
{
    struct termios modes;
    if (tcgetattr(target, &modes) < 0)
        return pipe2(ends, O_CLOEXEC) < 0 ? -errno : 0;
    ends[0] = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (ends[0] < 0 || unlockpt(ends[0]) < 0 ||
        (ends[1] = open(ptsname(ends[0]), O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0)
        return -errno;
    modes.c_oflag &= ~(tcflag_t)OPOST;
    tcsetattr(ends[1], TCSANOW, &modes);
    copy_window_size(target, ends[0]);
    return 0;
}

static void add_to_copy(struct copy *copy, const char *bytes, size_t length)
{
    size_t head = MIN(length, TEE_HEAD_BYTES - copy->size);
    if (fd_write_all(copy->fd, bytes, head) < 0)
        copy->outcome = COPY_FAILED;
    copy->size += head;
    buffer_add(&copy->tail, bytes + head, length - head);
    if (copy->tail.length < 2 * TEE_TAIL_BYTES)
        return;
    memmove(copy->tail.bytes, copy->tail.bytes + copy->tail.length - TEE_TAIL_BYTES,
            TEE_TAIL_BYTES);
    buffer_set_length(&copy->tail, TEE_TAIL_BYTES);
    copy->outcome = MAX(copy->outcome, COPY_TRUNCATED);
}

/* Another process that shares the output may have made it non-blocking. */
static bool write_to_target(int target, const char *bytes, size_t length)
{
    while (length) {
        ssize_t done = write(target, bytes, length);
        if (done < 0 && errno != EAGAIN && errno != EINTR)
            return false;
        if (done < 0)
            poll(&(struct pollfd){target, POLLOUT, 0}, 1, -1);
        bytes += MAX(done, 0);
        length -= (size_t)MAX(done, 0);
    }
    return true;
}

/* If the target's reader has left, this closes the source, so the job gets SIGPIPE as usual. */
static bool forward_chunk(int *source, int target, struct copy *copy)
{
    char bytes[1 << 16];
    ssize_t length = read(*source, bytes, sizeof bytes);
    if (length > 0)
        add_to_copy(copy, bytes, (size_t)length);
    if (length > 0 ? !write_to_target(target, bytes, (size_t)length)
                   : length == 0 || errno != EAGAIN)
        file_close(source);
    return length > 0;
}

static _Noreturn void tee_main(int sources[2], int exit_pipe, struct copy copy)
{
    static const char gap[] = "\n[hwtop: some of the output is left out here]\n";
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGWINCH);
    int resizes = signalfd(-1, &set, SFD_NONBLOCK);
    add_job_signals(&set);
    sigprocmask(SIG_BLOCK, &set, NULL);
    prctl(PR_SET_NAME, "hwtop-relay");
    close(STDIN_FILENO);
    for (int i = 0; i < 2; i++)
        fcntl(sources[i], F_SETFL, O_NONBLOCK);

    for (bool is_last_round = false; !is_last_round && (sources[0] >= 0 || sources[1] >= 0);) {
        struct pollfd fds[] = {{sources[0], POLLIN, 0},
                               {sources[1], POLLIN, 0},
                               {exit_pipe, POLLIN, 0},
                               {resizes, POLLIN, 0}};
        struct signalfd_siginfo resize;
        poll(fds, COUNT_OF(fds), -1);
        is_last_round = fds[2].revents;
        bool resized = fds[3].revents && read(resizes, &resize, sizeof resize) > 0;
        for (int i = 0; i < 2; i++) {
            if (resized)
                copy_window_size(STDOUT_FILENO + i, sources[i]);
            while ((fds[i].revents || is_last_round) && sources[i] >= 0 &&
                   forward_chunk(&sources[i], STDOUT_FILENO + i, &copy) && is_last_round)
                continue;
        }
    }
    if (copy.outcome == COPY_TRUNCATED)
        fd_write_all(copy.fd, gap, sizeof gap - 1);
    _exit(fd_write_all(copy.fd, copy.tail.bytes, copy.tail.length) < 0 ? COPY_FAILED
                                                                       : (int)copy.outcome);
}

int output_tee_start(struct output_tee *tee, int copy_fd)
{
    struct stat out, error;
    int channels[2][2] = {{-1, -1}, {-1, -1}}, exit_pipe[2];
    /* If both streams go to one place, they share one channel, which keeps their order. */
    bool shared = fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &error) == 0 &&
                  out.st_dev == error.st_dev && out.st_ino == error.st_ino;
    int result = open_channel(STDOUT_FILENO, channels[0]);
    if (result == 0 && !shared)
        result = open_channel(STDERR_FILENO, channels[1]);
    if (result < 0 || pipe2(exit_pipe, O_CLOEXEC) < 0)
        return result < 0 ? result : -errno;
    *tee = (struct output_tee){fork(), {channels[0][1], channels[!shared][1]}, exit_pipe[1]};
    if (tee->pid == 0) {
        output_tee_close_fds(tee);
        tee_main((int[]){channels[0][0], channels[1][0]}, exit_pipe[0], (struct copy){copy_fd});
    }
    result = tee->pid < 0 ? -errno : 0;
    file_close(&channels[0][0]);
    file_close(&channels[1][0]);
    close(exit_pipe[0]);
    return result;
}

void output_tee_close_fds(struct output_tee *tee)
{
    if (tee->outputs[1] != tee->outputs[0])
        file_close(&tee->outputs[1]);
    file_close(&tee->outputs[0]);
    file_close(&tee->exit_pipe);
    tee->outputs[1] = -1;
}

enum tee_outcome output_tee_wait(struct output_tee *tee)
{
    int status;
    output_tee_close_fds(tee);
    return waitpid(tee->pid, &status, 0) > 0 && WIFEXITED(status)
               ? (enum tee_outcome)WEXITSTATUS(status)
               : COPY_FAILED;
}
