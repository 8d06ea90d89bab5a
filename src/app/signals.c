#include "app/signals.h"

#include <errno.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

int signals_open(bool has_screen, bool has_job)
{
    sigset_t handled;
    struct sigaction inherited;
    sigemptyset(&handled);
    sigaddset(&handled, SIGINT);
    sigaddset(&handled, SIGTERM);
    sigaddset(&handled, SIGQUIT);
    /* Under nohup, SIGHUP stays ignored. */
    if (sigaction(SIGHUP, NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
        sigaddset(&handled, SIGHUP);
    if (has_job) {
        sigaddset(&handled, SIGUSR1);
        sigaddset(&handled, SIGUSR2);
    }
    if (has_screen) {
        sigaddset(&handled, SIGWINCH);
        sigaddset(&handled, SIGTSTP);
        sigaddset(&handled, SIGCONT);
    }
    sigprocmask(SIG_BLOCK, &handled, NULL);
    int fd = signalfd(-1, &handled, SFD_CLOEXEC | SFD_NONBLOCK);
    return fd < 0 ? -errno : fd;
}

int signals_next(int fd)
{
    struct signalfd_siginfo info;
    return read(fd, &info, sizeof info) == sizeof info ? (int)info.ssi_signo : 0;
}
