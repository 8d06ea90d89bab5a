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

/* A command that ends later than this after a signal was not ended by it. */
#define DYING_TAKES (30 * SECOND)

struct keeper {
    struct job_facts *facts;
    int socket;
    int last_signal; /* that asks to stop */
    int64_t last_signal_ns;
    bool reached_group;
    int_vector told; /* the children that have had it */
};

void save_process_state(struct saved_process_state *inheritance)
{
    sigprocmask(SIG_BLOCK, NULL, &inheritance->mask);
    sigaction(SIGPIPE, NULL, &inheritance->broken_pipe);
    sigaction(SIGXFSZ, NULL, &inheritance->file_too_large);
    sigaction(SIGCHLD, NULL, &inheritance->child);
    getrlimit(RLIMIT_NOFILE, &inheritance->files);
    getrlimit(RLIMIT_CORE, &inheritance->core);
}

void add_job_signals(sigset_t *set)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGQUIT, SIGHUP, SIGUSR1, SIGUSR2};
    array_each(signal, signals)
        sigaddset(set, *signal);
}

static _Noreturn void become_command(const struct launch *launch, struct job_facts *facts)
{
    const struct saved_process_state *inheritance = &launch->inheritance;
    for (int i = 0; i < 2; i++)
        if (launch->outputs[i] >= 0)
            dup2(launch->outputs[i], STDOUT_FILENO + i);
    vector_each(variable, &launch->variables)
        putenv(*variable);
    setrlimit(RLIMIT_NOFILE, &inheritance->files);
    setrlimit(RLIMIT_CORE, &inheritance->core);
    sigaction(SIGPIPE, &inheritance->broken_pipe, NULL);
    sigaction(SIGXFSZ, &inheritance->file_too_large, NULL);
    sigaction(SIGCHLD, &inheritance->child, NULL);
    sigprocmask(SIG_SETMASK, &inheritance->mask, NULL);
    execvp(launch->argv[0], launch->argv);
    facts->start_error = errno;
    _exit(errno == ENOENT ? 127 : 126);
}

/* A byte on `*gate` lets the child become the command; closing it without one ends the child. */
static pid_t hold_command(const struct launch *launch, struct job_facts *facts, int *gate)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    pid_t pid = fork();
    close(ends[pid == 0]);
    if (pid == 0 && read(ends[0], &(char){0}, 1) == 1)
        become_command(launch, facts);
    if (pid == 0)
        _exit(0);
    *gate = ends[1];
    return pid;
}

static void start_command(const struct launch *launch, struct job_facts *facts, pid_t held,
                          int gate)
{
    facts->started_ns = monotonic_ns();
    pid_t pid = held > 0 && write(gate, "", 1) == 1 ? held : fork();
    if (pid == 0)
        become_command(launch, facts);
    facts->pid = MAX(pid, 0);
    if (pid < 0) {
        facts->start_error = errno;
        facts->status = W_EXITCODE(126, 0);
    }
    /* A pipe must end when the job closes it, not when we do. */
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

/* Ctrl-C goes to the whole process group, and must not arrive twice. */
static void tell_children(struct keeper *keeper, int signal)
{
    int_vector children = {0};
    list_children(&children);
    vector_each(child, &children) {
        if (ints_contain(&keeper->told, *child))
            continue;
        vector_push(&keeper->told, *child);
        if (!keeper->reached_group || getpgid(*child) != getpgrp())
            kill(*child, signal);
    }
    vector_free(&children);
}

static void sample_on(struct keeper *keeper, int signal)
{
    sigset_t just_this;
    sigemptyset(&just_this);
    sigaddset(&just_this, signal);
    keeper->reached_group = sigtimedwait(&just_this, NULL, &(struct timespec){0}) == signal;
    if (signal == SIGINT && keeper->reached_group)
        keeper->facts->group_was_interrupted = true;
    keeper->told.count = 0;
    keeper->last_signal = signal == SIGUSR1 || signal == SIGUSR2 ? 0 : signal;
    keeper->last_signal_ns = monotonic_ns();
    tell_children(keeper, signal);
}

/* Only SIGTERM always means "stop": a program may take the others to reload or to cancel a step. */
static bool was_ended_by_signal(const struct keeper *keeper)
{
    int signal = keeper->last_signal, status = keeper->facts->status;
    return signal && status >= 0 && monotonic_ns() - keeper->last_signal_ns < DYING_TAKES &&
           (signal == SIGTERM || shell_status(status) == 128 + signal);
}

/* Returns whether any child is left. */
static bool reap(struct keeper *keeper)
{
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0)
        if (pid == keeper->facts->pid && keeper->facts->status < 0)
            keeper->facts->status = status;
    if (pid == 0 && was_ended_by_signal(keeper))
        tell_children(keeper, keeper->last_signal);
    return pid == 0;
}

/* -1 when hwtop has gone. */
static int read_order(int socket)
{
    unsigned char order;
    return read(socket, &order, 1) == 1 ? order : -1;
}

void subreaper_main(const struct launch *launch, struct job_facts *facts, int socket, int exec_fd)
{
    struct keeper keeper = {facts, socket};
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    int deaths = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    add_job_signals(&set);
    sigprocmask(SIG_BLOCK, &set, NULL);
    prctl(PR_SET_NAME, SUBREAPER_NAME);
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    int gate = -1;
    pid_t held = launch->is_held ? hold_command(launch, facts, &gate) : -1;
    int order = read_order(socket);
    if (order < 0)
        _exit(0);
    if (order == START_THE_COMMAND)
        start_command(launch, facts, held, gate);
    else
        facts->status = W_EXITCODE(0, order);
    file_close(&gate);
    close(exec_fd);
    while (reap(&keeper)) {
        struct pollfd fds[] = {{deaths, POLLIN, 0}, {keeper.socket, POLLIN, 0}};
        struct signalfd_siginfo death;
        poll(fds, COUNT_OF(fds), deaths < 0 ? 100 : -1);
        while (read(deaths, &death, sizeof death) > 0)
            continue;
        if (fds[1].revents && (order = read_order(socket)) > 0)
            sample_on(&keeper, order);
        else if (order < 0)
            keeper.socket = -1;
    }
    getrusage(RUSAGE_CHILDREN, &facts->usage);
    facts->all_ended = true;
    facts->over_ns = monotonic_ns();
    shutdown(socket, SHUT_WR);
    while (read_order(socket) >= 0) /* the last sample reads what we have reaped */
        continue;
    _exit(0);
}
