#include "job/subreaper.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backends/common/procfs.h"
#include "util/clock.h"

/* If the command ends within this time after a signal, the signal may be the cause. */
#define SIGNAL_EXIT_WINDOW (30 * SECOND)

struct subreaper {
    struct job_facts *facts;
    int socket;
    int last_signal; /* 0 if it was SIGUSR1 or SIGUSR2 */
    int64_t last_signal_ns;
    bool reached_group;
    int_vector signalled; /* the children that have received the last signal */
};

void save_process_state(struct saved_process_state *saved_state)
{
    sigprocmask(SIG_BLOCK, NULL, &saved_state->mask);
    sigaction(SIGPIPE, NULL, &saved_state->broken_pipe);
    sigaction(SIGXFSZ, NULL, &saved_state->file_too_large);
    sigaction(SIGCHLD, NULL, &saved_state->child);
    getrlimit(RLIMIT_NOFILE, &saved_state->files);
    getrlimit(RLIMIT_CORE, &saved_state->core);
}

void restore_process_state(const struct saved_process_state *saved_state)
{
    setrlimit(RLIMIT_NOFILE, &saved_state->files);
    setrlimit(RLIMIT_CORE, &saved_state->core);
    sigaction(SIGPIPE, &saved_state->broken_pipe, NULL);
    sigaction(SIGXFSZ, &saved_state->file_too_large, NULL);
    sigaction(SIGCHLD, &saved_state->child, NULL);
    sigprocmask(SIG_SETMASK, &saved_state->mask, NULL);
}

void add_job_signals(sigset_t *set)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGQUIT, SIGHUP, SIGUSR1, SIGUSR2};
    array_each(signal, signals)
        sigaddset(set, *signal);
}

static _Noreturn void exec_command(const struct launch *launch, struct job_facts *facts)
{
    for (int i = 0; i < 2; i++)
        if (launch->outputs[i] >= 0)
            dup2(launch->outputs[i], STDOUT_FILENO + i);
    vector_each(variable, &launch->variables)
        putenv(*variable);
    restore_process_state(&launch->saved_state);
    execvp(launch->argv[0], launch->argv);
    facts->start_error = errno;
    _exit(errno == ENOENT ? 127 : 126);
}

/* The child waits. A byte on `*resume_fd` makes it exec the command, and a close makes it exit. */
static pid_t fork_paused_command(const struct launch *launch, struct job_facts *facts,
                                 int *resume_fd)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    pid_t pid = fork();
    close(ends[pid == 0]);
    if (pid == 0 && read(ends[0], &(char){0}, 1) == 1)
        exec_command(launch, facts);
    if (pid == 0)
        _exit(0);
    *resume_fd = ends[1];
    return pid;
}

static void start_command(const struct launch *launch, struct job_facts *facts, pid_t paused,
                          int resume_fd)
{
    facts->started_ns = monotonic_ns();
    pid_t pid = paused > 0 && write(resume_fd, "", 1) == 1 ? paused : fork();
    if (pid == 0)
        exec_command(launch, facts);
    facts->pid = MAX(pid, 0);
    if (pid < 0) {
        facts->start_error = errno;
        facts->status = W_EXITCODE(126, 0);
    }
    /* If the subreaper kept these open, the other end of a pipe would not see the job close it. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        close(fd);
    array_each(output, launch->outputs)
        if (*output >= 0)
            close(*output);
}

static void list_children(int_vector *children)
{
    char path[32], text[TASK_TEXT_SIZE];
    struct task_stat stat;
    int_vector all = {0};
    directory_numbers(AT_FDCWD, "/proc", "", &all);
    vector_each(pid, &all)
        if (file_read_small(AT_FDCWD, FORMAT(path, "/proc/%d/stat", *pid), text, sizeof text) > 0 &&
            parse_stat(text, &stat) && stat.ppid == getpid())
            vector_push(children, *pid);
    vector_free(&all);
}

/*
 * Sends the signal to each child once. A signal that went to the whole process group, as Ctrl-C
 * does, has already reached the children in that group.
 */
static void signal_children(struct subreaper *subreaper, int signal)
{
    int_vector children = {0};
    list_children(&children);
    vector_each(child, &children) {
        if (ints_contain(&subreaper->signalled, *child))
            continue;
        vector_push(&subreaper->signalled, *child);
        if (!subreaper->reached_group || getpgid(*child) != getpgrp())
            kill(*child, signal);
    }
    vector_free(&children);
}

/* hwtop forwards signals over the socket, so one that is pending here went to the whole group. */
static bool take_pending_signal(int signal)
{
    sigset_t one_signal;
    sigemptyset(&one_signal);
    sigaddset(&one_signal, signal);
    return sigtimedwait(&one_signal, NULL, &(struct timespec){0}) == signal;
}

static void forward_signal(struct subreaper *subreaper, int signal)
{
    subreaper->reached_group = take_pending_signal(signal);
    if (signal == SIGINT && subreaper->reached_group)
        subreaper->facts->group_was_interrupted = true;
    subreaper->signalled.count = 0;
    subreaper->last_signal = signal == SIGUSR1 || signal == SIGUSR2 ? 0 : signal;
    subreaper->last_signal_ns = monotonic_ns();
    signal_children(subreaper, signal);
}

/*
 * Only SIGTERM always means "stop". A program may use the other signals to reload or to cancel a
 * step, so they count only if the exit status names them.
 */
static bool was_ended_by_signal(const struct subreaper *subreaper)
{
    int signal = subreaper->last_signal, status = subreaper->facts->status;
    return signal && status >= 0 &&
           monotonic_ns() - subreaper->last_signal_ns < SIGNAL_EXIT_WINDOW &&
           (signal == SIGTERM || shell_status(status) == 128 + signal);
}

/* Returns whether any child is left. */
static bool reap(struct subreaper *subreaper)
{
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0)
        if (pid == subreaper->facts->pid && subreaper->facts->status < 0)
            subreaper->facts->status = status;
    if (pid == 0 && was_ended_by_signal(subreaper))
        signal_children(subreaper, subreaper->last_signal);
    return pid == 0;
}

/* Returns a signal number or START_THE_COMMAND, or -1 if hwtop has closed the socket. */
static int read_message(int socket)
{
    unsigned char message;
    return read(socket, &message, 1) == 1 ? message : -1;
}

void subreaper_main(const struct launch *launch, struct job_facts *facts, int socket, int exec_fd)
{
    struct subreaper subreaper = {facts, socket};
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    int child_signal_fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    add_job_signals(&set);
    sigprocmask(SIG_BLOCK, &set, NULL);
    prctl(PR_SET_NAME, SUBREAPER_NAME);
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    int resume_fd = -1;
    pid_t paused = launch->forks_early ? fork_paused_command(launch, facts, &resume_fd) : -1;
    int message = read_message(socket);
    if (message < 0)
        _exit(0);
    if (message == START_THE_COMMAND)
        start_command(launch, facts, paused, resume_fd);
    else
        facts->status = W_EXITCODE(0, message);
    file_close(&resume_fd);
    close(exec_fd);
    while (reap(&subreaper)) {
        struct pollfd fds[] = {{child_signal_fd, POLLIN, 0}, {subreaper.socket, POLLIN, 0}};
        struct signalfd_siginfo info;
        poll(fds, COUNT_OF(fds), child_signal_fd < 0 ? 100 : -1);
        while (read(child_signal_fd, &info, sizeof info) > 0)
            continue;
        if (fds[1].revents && (message = read_message(socket)) > 0)
            forward_signal(&subreaper, message);
        else if (message < 0)
            subreaper.socket = -1;
    }
    /* Ctrl-C can end the whole job before hwtop has forwarded it. It is then still pending here. */
    if (take_pending_signal(SIGINT))
        facts->group_was_interrupted = true;
    getrusage(RUSAGE_CHILDREN, &facts->usage);
    facts->all_ended = true;
    facts->over_ns = monotonic_ns();
    shutdown(socket, SHUT_WR);
    /* Stay until hwtop closes the socket: its last sample reads this process's child totals. */
    while (read_message(socket) >= 0)
        continue;
    _exit(0);
}
