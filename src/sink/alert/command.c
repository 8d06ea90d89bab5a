#include "sink/alert/command.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/file.h"
#include "util/units.h"

#define CHECK_PERIOD_MS 20 /* pidfd_open needs Linux 5.3, so the command's end is polled for */
#define KILL_DELAY (500 * MILLISECOND) /* between SIGTERM and SIGKILL */

struct child {
    pid_t pid;
    int input_fd, error_fd;
    const char *unwritten;
    char errors[256]; /* the start of its standard error */
    siginfo_t end;
};

/* In a session of its own, the command cannot draw on the screen, and Ctrl-C does not reach it. */
static _Noreturn void exec_shell(const struct alert_command *command, int input_fd, int error_fd)
{
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(input_fd, STDIN_FILENO);
    dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
    dup2(error_fd, STDERR_FILENO);
    restore_process_state(command->saved_state);
    execl("/bin/sh", "sh", "-c", command->line, (char *)NULL);
    _exit(127);
}

/* Returns 0 or -errno. */
static int start_child(struct child *child, const struct alert_command *command)
{
    int input[2] = {-1, -1}, errors[2] = {-1, -1};
    bool has_pipes = pipe2(input, O_CLOEXEC) == 0 && pipe2(errors, O_CLOEXEC) == 0 &&
                     fcntl(input[1], F_SETFL, O_NONBLOCK) == 0;
    child->pid = has_pipes ? fork() : -1;
    if (child->pid == 0)
        exec_shell(command, input[0], errors[1]);
    int result = child->pid < 0 ? -errno : 0;
    file_close(&input[0]);
    file_close(&errors[1]);
    child->input_fd = input[1];
    child->error_fd = errors[0];
    return result;
}

static void write_input(struct child *child)
{
    ssize_t written = write(child->input_fd, child->unwritten, strlen(child->unwritten));
    child->unwritten += MAX(written, 0);
    if (!*child->unwritten || (written < 0 && errno != EAGAIN))
        file_close(&child->input_fd);
}

static void read_errors(struct child *child)
{
    char bytes[4096];
    size_t kept = strlen(child->errors);
    ssize_t length = read(child->error_fd, bytes, sizeof bytes);
    if (length > 0)
        format_into(child->errors + kept, sizeof child->errors - kept, "%.*s", (int)length, bytes);
    else
        file_close(&child->error_fd);
}

/* The child stays a zombie, so that the id of its process group cannot be reused. */
static bool await_end(struct child *child, int64_t timeout_ns, int stop_fd)
{
    int64_t deadline_ns = monotonic_ns() + timeout_ns;
    for (;;) {
        struct pollfd fds[] = {
            {child->input_fd, POLLOUT, 0}, {child->error_fd, POLLIN, 0}, {stop_fd, POLLIN, 0}};
        waitid(P_PID, (id_t)child->pid, &child->end, WEXITED | WNOHANG | WNOWAIT);
        poll(fds, COUNT_OF(fds), child->end.si_pid ? 0 : CHECK_PERIOD_MS);
        if (fds[0].revents)
            write_input(child);
        if (fds[1].revents)
            read_errors(child);
        if (child->end.si_pid || fds[2].revents || monotonic_ns() >= deadline_ns)
            return child->end.si_pid;
    }
}

static void stop_child(struct child *child)
{
    kill(-child->pid, SIGTERM);
    await_end(child, KILL_DELAY, -1);
    kill(-child->pid, SIGKILL);
    await_end(child, KILL_DELAY, -1);
}

bool alert_command_run(const struct alert_command *command, const char *input, int stop_fd,
                       struct buffer *problem)
{
    char time[NUMBER_SIZE];
    struct child child = {.unwritten = input};
    int64_t began_ns = monotonic_ns();
    int result = start_child(&child, command);
    if (result < 0) {
        buffer_printf(problem, "cannot start the command: %s", strerror(-result));
    } else if (!await_end(&child, command->timeout_ns, stop_fd)) {
        buffer_printf(problem, "the command was stopped after %s",
                      format_duration(time, to_seconds(monotonic_ns() - began_ns)));
        stop_child(&child);
    } else if (child.end.si_code != CLD_EXITED || child.end.si_status) {
        buffer_printf(problem, "the command ended %s %d",
                      child.end.si_code == CLD_EXITED ? "with status" : "by signal",
                      child.end.si_status);
    }
    if (problem->length && child.errors[0])
        buffer_printf(problem, ": %.*s", (int)strcspn(child.errors, "\n"), child.errors);
    if (child.pid > 0)
        waitpid(child.pid, NULL, WNOHANG);
    file_close(&child.input_fd);
    file_close(&child.error_fd);
    return !problem->length;
}
