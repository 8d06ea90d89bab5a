#include "job/job.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "app/app.h"

#define EXEC_TIMEOUT_MS 2000 /* a program on a hung mount must not stop the sampling */

struct job {
    struct job_facts *facts;
    const char *program;
    char *command;
    int socket;
    int exec_fd; /* a pipe that ends when the command's exec has worked or failed */
    atomic_bool started;
    bool has_ended;
    int stops; /* signals that asked for one */
};

static struct job *current; /* It is never freed: signal handlers and a stuck sampler use it. */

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

/* Whoever started hwtop waits for the job, and for its status. */
static void handle_crash(int signal)
{
    static const char message[] = "hwtop: crashed; the job goes on, unwatched\n";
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

/* A pipe must end when the job closes it, not when we do. */
static void release_standard_streams(void)
{
    int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (null_fd > STDERR_FILENO) {
        dup2(null_fd, STDIN_FILENO);
        dup2(null_fd, STDOUT_FILENO);
    }
    file_close(&null_fd);
}

struct job *job_prepare(const struct launch *launch)
{
    int ends[2], exec_ends[2];
    struct job_facts *facts =
        mmap(NULL, sizeof *facts, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (facts == MAP_FAILED || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 ||
        pipe2(exec_ends, O_CLOEXEC) < 0)
        return NULL;
    facts->status = -1;
    pid_t subreaper = fork();
    if (subreaper == 0) {
        close(ends[0]);
        close(exec_ends[0]);
        subreaper_main(launch, facts, ends[1], exec_ends[1]);
    }
    if (subreaper < 0)
        return NULL;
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

void job_forward_signal(struct job *job, int signal)
{
    bool stops = signal == SIGINT || signal == SIGTERM;
    bool only_orphans = job->facts->status >= 0 && !job->facts->all_ended;
    send_to_subreaper(job, signal);
    if (stops && only_orphans && job->stops) {
        print_error(0, "no longer waiting; some of the job's processes are still running");
        job_mark_ended(job);
    }
    job->stops += stops;
}

void job_wait(struct job *job, int signal_fd)
{
    while (job_fd(job) >= 0 && job->started) {
        struct pollfd fds[] = {{job->socket, POLLIN, 0}, {signal_fd, POLLIN, 0}};
        struct signalfd_siginfo info;
        poll(fds, COUNT_OF(fds), -1);
        if (fds[0].revents)
            job_mark_ended(job);
        else if (read(signal_fd, &info, sizeof info) == sizeof info)
            job_forward_signal(job, (int)info.ssi_signo);
    }
    if (job && job->facts->start_error)
        print_error(0, "cannot run %s: %s", job->program,
                    job->facts->start_error == ENOENT && !strchr(job->program, '/')
                        ? "command not found"
                        : strerror(job->facts->start_error));
    if (job && (job->facts->all_ended || !job->started)) {
        file_close(&job->socket);
        waitpid(job->facts->subreaper, NULL, 0);
    }
}

/* A script that had Ctrl-C too goes on to its next command, unless this one died of it. */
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

int job_finish(struct job *job, int otherwise)
{
    if (!job)
        return otherwise;
    int status = job->facts->status >= 0 ? shell_status(job->facts->status)
                 : job->started ? print_error(EXIT_FAILURE, "the job's keeper was killed, and its "
                                                            "exit status is lost")
                                : otherwise;
    set_crash_handler(SIG_DFL);
    file_close(&job->socket);
    reraise_interrupt(job->facts);
    return status;
}
