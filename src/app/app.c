#include "app/app.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "util/unicode.h"

int complain(int status, const char *format, ...)
{
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    struct buffer safe = {0};
    add_displayable(&safe, message, !locale_is_utf8());
    fprintf(stderr, "hwtop: %s\n", safe.bytes);
    buffer_free(&safe);
    return status;
}

int app_start(struct app *app, const struct request *request, enum pace pace)
{
    sigset_t handled;
    struct sigaction inherited;
    sigemptyset(&handled);
    sigaddset(&handled, SIGINT);
    sigaddset(&handled, SIGTERM);
    sigaddset(&handled, SIGQUIT);
    if (sigaction(SIGHUP, NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN) /* nohup */
        sigaddset(&handled, SIGHUP);
    if (pace == PACE_SCREEN) {
        sigaddset(&handled, SIGWINCH);
        sigaddset(&handled, SIGTSTP);
        sigaddset(&handled, SIGCONT);
    }
    sigprocmask(SIG_BLOCK, &handled, NULL);
    app->signal_fd = signalfd(-1, &handled, SFD_CLOEXEC | SFD_NONBLOCK);
    if (app->signal_fd >= 0)
        app->sampler = sampler_start(&app->root, app->schema, request, pace);
    return app->sampler ? 0 : complain(EXIT_FAILURE, "cannot start sampling: %s", strerror(errno));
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
    if (app->samples++ == 0)
        app->first_ns = snapshot->time_ns - snapshot->interval_ns;
    /* Half an interval of grace: ten ticks of a second need not add up to exactly ten. */
    int64_t elapsed = snapshot->time_ns - app->first_ns + app->settings.interval_ns / 2;
    return app->samples == options->count ||
           (options->duration_ns && elapsed >= options->duration_ns);
}
