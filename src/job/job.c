#include "job/job.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/file.h"

#define EXEC_TIMEOUT_MS 2000 /* a program on a hung mount must not stop the sampling */

struct job {
    struct job_facts *facts;
    const char *program;
    char *command;
    int socket;
    int exec_fd; /* a pipe that reaches its end when the command's exec succeeds or fails */
    atomic_bool started;
    bool has_ended;
    bool was_asked_to_stop; /* by SIGINT or SIGTERM */
};

/* The job is never freed, because signal handlers and a stuck sampler may still use it. */
static struct job *current;

char *quote_command(char *const *argv)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=/.,:@%";
    struct buffer line = {0};
    for (; *argv; argv++) {
        bool quoted = !**argv || (*argv)[strspn(*argv, plain)];
        buffer_repeat(&line, ' ', line.length > 0);
        buffer_repeat(&line, '\'', quoted);
        for (const char *at = *argv; *at; at++)
            *at == '\'' ? buffer_add_string(&line, "'\\''") : buffer_add_char(&line, *at);
        buffer_repeat(&line, '\'', quoted);
    }
    return line.bytes;
}

static void send_to_subreaper(const struct job *job, int byte)
{
    send(job->socket, &(unsigned char){(unsigned char)byte}, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

static void forward_from_handler(int signal)
{
    send_to_subreaper(current, signal);
}

/* hwtop's parent expects to wait for the job and get its exit status, even after a crash. */
static void handle_crash(int signal)
{
    static const char message[] = "hwtop: crashed; the job goes on, but is no longer watched\n";
    sigset_t forwarded;
    char byte;
    if (!current->started || write(STDERR_FILENO, message, sizeof message - 1) < 0)
        shutdown(current->socket, SHUT_WR);
    sigemptyset(&forwarded);
    add_job_signals(&forwarded);
    for (int number = 1; number < NSIG; number++)
        if (sigismember(&forwarded, number) == 1)
            sigaction(number, &(struct sigaction){.sa_handler = forward_from_handler}, NULL);
    sigprocmask(SIG_UNBLOCK, &forwarded, NULL);
    while (read(current->socket, &byte, 1) < 0 && errno == EINTR)
        continue;
    _exit(current->facts->status < 0 ? 128 + signal : shell_status(current->facts->status));
}

static void set_crash_handler(void (*handler)(int))
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
    array_each(fault, faults)
        sigaction(*fault, &(struct sigaction){.sa_handler = handler}, NULL);
}

/* If hwtop kept these open, the other end of a pipe would not see the job close it. */
static void release_standard_streams(void)
{
    int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (null_fd > STDERR_FILENO) {
        dup2(null_fd, STDIN_FILENO);
        dup2(null_fd, STDOUT_FILENO);
    }
    file_close(&null_fd);
}

static struct job *cannot_fork(struct buffer *problem)
{
    buffer_printf(problem, "cannot start a process: %s", strerror(errno));
    return NULL;
}

struct job *job_prepare(const struct launch *launch, struct buffer *problem)
{
    int ends[2], exec_ends[2];
    struct job_facts *facts =
        mmap(NULL, sizeof *facts, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (facts == MAP_FAILED || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 ||
        pipe2(exec_ends, O_CLOEXEC) < 0)
        return cannot_fork(problem);
    facts->status = -1;
    pid_t subreaper = fork();
    if (subreaper == 0) {
        close(ends[0]);
        close(exec_ends[0]);
        subreaper_main(launch, facts, ends[1], exec_ends[1]);
    }
    if (subreaper < 0)
        return cannot_fork(problem);
    close(ends[1]);
    close(exec_ends[1]);
    release_standard_streams();
    current = xcalloc(1, sizeof *current);
    *current =
        (struct job){facts, launch->argv[0], quote_command(launch->argv), ends[0], exec_ends[0]};
    facts->subreaper = subreaper;
    facts->command = current->command;
    set_crash_handler(handle_crash);
    return current;
}

struct job_facts *job_facts(struct job *job)
{
    return job ? job->facts : NULL;
}

void job_start(struct job *job)
{
    if (!job)
        return;
    job->started = true;
    send_to_subreaper(job, START_THE_COMMAND);
    poll(&(struct pollfd){job->exec_fd, POLLIN, 0}, 1, EXEC_TIMEOUT_MS);
    file_close(&job->exec_fd);
}

bool job_could_not_start(const struct job *job)
{
    return job && job->facts->start_error;
}

int job_fd(const struct job *job)
{
    return job && !job->has_ended ? job->socket : -1;
}

void job_mark_ended(struct job *job)
{
    job->has_ended = true;
    if (!job->facts->over_ns)
        job->facts->over_ns = monotonic_ns();
}

bool job_forward_signal(struct job *job, int signal, struct buffer *problem)
{
    bool asks_to_stop = signal == SIGINT || signal == SIGTERM;
    bool only_orphans = job->facts->status >= 0 && !job->facts->all_ended;
    bool gives_up = asks_to_stop && only_orphans && job->was_asked_to_stop;
    send_to_subreaper(job, signal);
    job->was_asked_to_stop |= asks_to_stop;
    if (gives_up) {
        buffer_printf(problem, "no longer waiting; some of the job's processes are still running");
        job_mark_ended(job);
    }
    return !gives_up;
}

bool job_was_asked_to_stop(const struct job *job)
{
    return job && job->was_asked_to_stop;
}

bool job_wait(struct job *job, int signal_fd, struct buffer *problem)
{
    if (!job)
        return true;
    bool waited = true;
    while (!job->has_ended && job->started) {
        struct pollfd fds[] = {{job->socket, POLLIN, 0}, {signal_fd, POLLIN, 0}};
        struct signalfd_siginfo info;
        poll(fds, COUNT_OF(fds), -1);
        if (fds[0].revents)
            job_mark_ended(job);
        else if (read(signal_fd, &info, sizeof info) == sizeof info)
            waited = job_forward_signal(job, (int)info.ssi_signo, problem);
    }
    int start_error = job->facts->start_error;
    if (start_error && waited)
        buffer_printf(problem, "cannot run %s: %s", job->program,
                      start_error == ENOENT && !strchr(job->program, '/') ? "command not found"
                                                                          : strerror(start_error));
    if (job->facts->all_ended || !job->started) {
        file_close(&job->socket);
        waitpid(job->facts->subreaper, NULL, 0);
    }
    return waited && !start_error;
}

/* After Ctrl-C, a shell script stops only if its child died of SIGINT, so hwtop must die of it. */
static void reraise_interrupt(const struct job_facts *facts)
{
    sigset_t interrupt;
    int status = facts->status;
    if (!facts->group_was_interrupted || status < 0 || !WIFSIGNALED(status) ||
        WTERMSIG(status) != SIGINT)
        return;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    signal(SIGINT, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &interrupt, NULL);
    raise(SIGINT);
}

bool job_finish(struct job *job, int *status, struct buffer *problem)
{
    if (!job)
        return true;
    bool is_lost = job->started && job->facts->status < 0;
    if (is_lost)
        buffer_printf(problem, "the process " SUBREAPER_NAME " was killed, so the command's exit "
                               "status is unknown");
    else if (job->facts->status >= 0)
        *status = shell_status(job->facts->status);
    set_crash_handler(SIG_DFL);
    file_close(&job->socket);
    reraise_interrupt(job->facts);
    return !is_lost;
}
