#include "app/app.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "util/unicode.h"

int print_error(int status, const char *format, ...)
{
    char message[2048];
    FORMAT_ARGUMENTS(message, format);

    struct buffer safe = {0};
    add_displayable(&safe, message, !locale_is_utf8());
    fprintf(stderr, "hwtop: %s\n", safe.bytes);
    buffer_free(&safe);
    return status;
}

int print_and_free(struct buffer *out)
{
    int result = fd_write_all(STDOUT_FILENO, out->bytes, out->length);
    buffer_free(out);
    return result == 0 || result == -EPIPE
               ? 0
               : print_error(EXIT_FAILURE, "cannot write the output: %s", strerror(-result));
}

int app_end_recorder(struct app *app, struct recorder **recorder)
{
    if (!*recorder)
        return 0;
    struct recorder_status status = recorder_wait(*recorder);
    if (status.dropped)
        print_error(0, "the disk did not keep up: %llu samples were not recorded",
                    (unsigned long long)status.dropped);
    int result = status.failure ? print_error(EXIT_FAILURE, "%s", status.failure) : 0;
    if (status.ended)
        recorder_free(*recorder);
    app->has_stuck_thread |= !status.ended;
    *recorder = NULL;
    return result;
}

/* Waits for the file to open, so that a wrong name is an error and not a message on a screen. */
static int start_recording(struct app *app)
{
    app->recorder = recorder_start(app->options.record, app->options.rotation, &app->filter);
    struct pollfd fds[] = {{recorder_fd(app->recorder), POLLIN, 0}, {app->signal_fd, POLLIN, 0}};
    struct recorder_status status;
    while (!(status = recorder_status(app->recorder)).open && !status.ended && !fds[1].revents)
        poll(fds, COUNT_OF(fds), -1);
    return status.ended ? app_end_recorder(app, &app->recorder) : 0;
}

int app_take_signals(struct app *app, enum sampler_mode pace)
{
    sigset_t handled;
    struct sigaction inherited;
    sigemptyset(&handled);
    sigaddset(&handled, SIGINT);
    sigaddset(&handled, SIGTERM);
    sigaddset(&handled, SIGQUIT);
    if (sigaction(SIGHUP, NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN) /* nohup */
        sigaddset(&handled, SIGHUP);
    if (app->options.command) {
        sigaddset(&handled, SIGUSR1);
        sigaddset(&handled, SIGUSR2);
    }
    if (pace == SAMPLER_INTERACTIVE) {
        sigaddset(&handled, SIGWINCH);
        sigaddset(&handled, SIGTSTP);
        sigaddset(&handled, SIGCONT);
    }
    sigprocmask(SIG_BLOCK, &handled, NULL);
    app->signal_fd = signalfd(-1, &handled, SFD_CLOEXEC | SFD_NONBLOCK);
    return app->signal_fd < 0 ? print_error(EXIT_FAILURE, "cannot start: %s", strerror(errno)) : 0;
}

int app_start(struct app *app, const struct request *request, enum sampler_mode pace)
{
    int status = app->options.record ? start_recording(app) : 0;
    if (status || app->log)
        return status;
    /* The printing loop records what it prints, so that the two agree to the last sample. */
    app->sampler = sampler_start(&app->root, app->schema, &app->collect, request, pace,
                                 pace == SAMPLER_INTERACTIVE ? app->recorder : NULL, app->job);
    if (!app->sampler && app->collect.real_time && errno == EPERM)
        return print_error(EXIT_FAILURE,
                           "--real-time needs root, CAP_SYS_NICE or ulimit -r 1, and a "
                           "cgroup that has real-time budget");
    return app->sampler ? 0
                        : print_error(EXIT_FAILURE, "cannot start sampling: %s", strerror(errno));
}

int app_signal(const struct app *app)
{
    struct signalfd_siginfo info;
    return read(app->signal_fd, &info, sizeof info) == sizeof info ? (int)info.ssi_signo : 0;
}

bool app_count(struct app *app, const struct snapshot *snapshot)
{
    const struct options *options = &app->options;
    if (!snapshot->interval_ns)
        return false;
    app->samples++;
    app->elapsed_ns = MIN(app->elapsed_ns + snapshot->interval_ns, TIME_LIMIT);
    /* Half an interval of grace: ten ticks of a second need not add up to exactly ten. */
    int64_t elapsed =
        app->elapsed_ns + (app->log ? snapshot->interval_ns : app->settings.interval_ns) / 2;
    return app->samples == options->count ||
           (options->duration_ns && elapsed >= options->duration_ns);
}
