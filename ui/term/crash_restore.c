#include "ui/term/crash_restore.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/time.h>
#include <termios.h>
#include <unistd.h>

#include "util/base.h"

/* The fatal signals that neither the event loop nor the output watch handles. */
static const int fatal_signals[] = {SIGSEGV, SIGBUS,  SIGILL,  SIGFPE,  SIGABRT, SIGTRAP,
                                    SIGSYS,  SIGXCPU, SIGXFSZ, SIGUSR1, SIGUSR2, SIGPWR};

static struct sigaction earlier_actions[COUNT_OF(fatal_signals)];
static struct termios modes;
static char sequence[256];
static char spare_stack[65536]; /* the handler needs it after a stack overflow */
static volatile sig_atomic_t is_ending, is_abandoned;

static bool takes_output(int fd)
{
    return poll(&(struct pollfd){fd, POLLOUT, 0}, 1, 0) > 0;
}

/* Never waits for the terminal. */
static void restore_terminal(void)
{
    pid_t foreground = tcgetpgrp(STDOUT_FILENO);
    if (foreground > 0 && foreground != getpgrp())
        return; /* the shell has the terminal, and a change would stop hwtop with SIGTTOU */
    tcsetattr(STDOUT_FILENO, TCSANOW, &modes);
    if (!takes_output(STDOUT_FILENO))
        tcflush(STDOUT_FILENO, TCOFLUSH); /* discard unsent output, to make room for the sequence */
    int flags = fcntl(STDOUT_FILENO, F_GETFL);
    fcntl(STDOUT_FILENO, F_SETFL, flags | O_NONBLOCK);
    ssize_t written = write(STDOUT_FILENO, sequence, strlen(sequence));
    (void)written; /* a failure cannot be reported here */
    fcntl(STDOUT_FILENO, F_SETFL, flags);
}

static bool is_asked_to_end(void)
{
    sigset_t pending;
    sigpending(&pending);
    return is_ending || sigismember(&pending, SIGTERM) || sigismember(&pending, SIGINT) ||
           sigismember(&pending, SIGHUP) || sigismember(&pending, SIGQUIT);
}

/* The interrupted write starts again after this handler, and then goes to /dev/null. */
static void abandon_output_if_ending(int number)
{
    int saved_errno = errno;
    int null = is_asked_to_end() && !is_abandoned ? open("/dev/null", O_WRONLY | O_CLOEXEC) : -1;
    if (null >= 0) {
        is_abandoned = true;
        restore_terminal();
        dup2(null, STDOUT_FILENO);
        if (!takes_output(STDERR_FILENO))
            dup2(null, STDERR_FILENO);
        close(null);
    }
    errno = saved_errno;
}

void crash_restore_watch_output(bool on)
{
    struct timeval period = {.tv_sec = on};
    setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL);
}

void crash_restore_note_exit_signal(void)
{
    is_ending = true;
}

void crash_restore_prepare(void)
{
    tcgetattr(STDOUT_FILENO, &modes);
    struct sigaction action = {.sa_handler = abandon_output_if_ending, .sa_flags = SA_RESTART};
    sigaction(SIGALRM, &action, NULL);
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    pthread_sigmask(SIG_UNBLOCK, &alarm, NULL);
}

void crash_restore_disarm(void)
{
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
        sigaction(fatal_signals[i], &earlier_actions[i], NULL);
}

static void on_fatal_signal(int number)
{
    restore_terminal();
    crash_restore_disarm();
    raise(number);
}

void crash_restore_arm(const char *const *sequences)
{
    for (size_t length = 0; *sequences; sequences++) {
        /* "$<2>" asks terminfo for a delay, and is not meant for the terminal. */
        const char *delay = strstr(*sequences, "$<");
        int wanted = (int)(delay ? (size_t)(delay - *sequences) : strlen(*sequences));
        length += strlen(
            format_into(sequence + length, sizeof sequence - length, "%.*s", wanted, *sequences));
    }
    stack_t current;
    if (sigaltstack(NULL, &current) == 0 && current.ss_flags & SS_DISABLE)
        sigaltstack(&(stack_t){.ss_sp = spare_stack, .ss_size = sizeof spare_stack}, NULL);

    struct sigaction action = {.sa_handler = on_fatal_signal, .sa_flags = SA_ONSTACK};
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
        if (sigaction(fatal_signals[i], NULL, &earlier_actions[i]) == 0 &&
            earlier_actions[i].sa_handler != SIG_IGN)
            sigaction(fatal_signals[i], &action, NULL);
}
