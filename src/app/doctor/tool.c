#include "app/doctor/tool.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/file.h"
#include "util/vector.h"

#define TIMEOUT_SECONDS 30 /* without persistence mode, nvidia-smi takes seconds for each card */
#define OUTPUT_LIMIT (1 << 20)
#define POLL_MS 5

/* Returns 0 or an errno. The C locale gives numbers a decimal point. */
static int spawn(pid_t *pid, const char *const *argv, int input_fd, int output_fd)
{
    static char c_locale[] = "LC_ALL=C";
    VECTOR(char *) variables = {0};
    vector_push(&variables, c_locale);
    for (char **variable = environ; variable && *variable; variable++)
        if (!starts_with(*variable, "LC_ALL="))
            vector_push(&variables, *variable);
    vector_push(&variables, NULL);
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, input_fd, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&files, output_fd, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&files, output_fd, STDERR_FILENO);
    int error = posix_spawn(pid, argv[0], &files, NULL, (char *const *)argv, variables.items);
    posix_spawn_file_actions_destroy(&files);
    vector_free(&variables);
    return error;
}

void tool_start(struct tool_run *run, const char *const *argv, const char *input)
{
    int in[2] = {-1, -1}, out[2] = {-1, -1};
    *run = (struct tool_run){.deadline_ns = monotonic_ns() + TIMEOUT_SECONDS * SECOND};
    buffer_add_string(&run->output, "");
    bool has_pipes = pipe2(in, O_CLOEXEC) == 0 && pipe2(out, O_CLOEXEC) == 0 &&
                     fd_write_all(in[1], input, strlen(input)) == 0;
    int error = has_pipes ? spawn(&run->pid, argv, in[0], out[1]) : errno;
    if (error) {
        run->pid = 0;
        FORMAT(run->failure, "cannot start it: %s", strerror(error));
    }
    file_close(&in[0]);
    file_close(&out[1]);
    run->input_fd = in[1];
    run->output_fd = out[0];
}

/* Waits briefly for more output. False if the time is up, or the output is too long. */
static bool read_more(struct tool_run *run)
{
    char bytes[4096];
    if (poll(&(struct pollfd){run->output_fd, POLLIN, 0}, 1, POLL_MS) > 0) {
        ssize_t length = read(run->output_fd, bytes, sizeof bytes);
        if (length > 0)
            buffer_add(&run->output, bytes, (size_t)length);
        else
            file_close(&run->output_fd);
    }
    return monotonic_ns() < run->deadline_ns && run->output.length <= OUTPUT_LIMIT;
}

bool tool_await(struct tool_run *run, const char *text)
{
    while (!strstr(run->output.bytes, text))
        if (run->output_fd < 0 || !read_more(run))
            return false;
    return true;
}

/* A program that hangs in a driver may outlive SIGKILL, so hwtop does not wait for it. */
static void give_up(struct tool_run *run)
{
    kill(run->pid, SIGKILL);
    if (run->output.length > OUTPUT_LIMIT)
        FORMAT(run->failure, "it printed more than %d MiB", OUTPUT_LIMIT >> 20);
    else
        FORMAT(run->failure, "it did not end within %d s", TIMEOUT_SECONDS);
}

void tool_finish(struct tool_run *run)
{
    int status = 0;
    file_close(&run->input_fd);
    while (!*run->failure && (run->output_fd >= 0 || waitpid(run->pid, &status, WNOHANG) == 0))
        if (!read_more(run))
            give_up(run);
    file_close(&run->output_fd);
    if (WIFSIGNALED(status))
        FORMAT(run->failure, "it was ended by signal %d", WTERMSIG(status));
    else if (WEXITSTATUS(status))
        FORMAT(run->failure, "it exited with status %d", WEXITSTATUS(status));
}
