/* The loop that prints samples. */
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "app/app.h"

/* After a signal, the rest of a sample is still written if the reader takes it this promptly. */
#define LAST_WRITE_PATIENCE_MS 200

struct output {
    int fd;
    const char *name;
    size_t piece; /* how much can be written without blocking once poll says so */
    struct buffer pending;
    size_t written;
};

static int open_output(struct output *output, const char *path)
{
    struct stat status;
    output->name = path ? path : "the output";
    /* Command lines can hold secrets. */
    output->fd = path ? open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600) : STDOUT_FILENO;
    if (output->fd < 0 || fstat(output->fd, &status) < 0)
        return complain(EXIT_FAILURE, "cannot write %s: %s", output->name, strerror(errno));
    output->piece = S_ISREG(status.st_mode) ? SIZE_MAX : PIPE_BUF;
    return 0;
}

/* Returns 0 or errno. */
static int write_piece(struct output *output)
{
    size_t length = MIN(output->pending.length - output->written, output->piece);
    ssize_t done = write(output->fd, output->pending.bytes + output->written, length);
    if (done < 0)
        return errno == EAGAIN || errno == EINTR ? 0 : errno;
    output->written += (size_t)done;
    if (output->written == output->pending.length) {
        buffer_clear(&output->pending);
        output->written = 0;
    }
    return 0;
}

/* Says which of the processes named do not exist; false if none does. */
static bool check_pids(const struct app *app, const struct snapshot *snapshot)
{
    size_t absent = 0;
    vector_each(pid, &app->filter.pids)
        if (!table_find_id(snapshot_table(snapshot, "processes"), (uint64_t)*pid))
            absent += (size_t)complain(1, "there is no process %d", *pid);
    return !absent || absent < app->filter.pids.count;
}

/* Says which containers or cgroups match nothing; false if any does not. */
static bool check_scopes(const struct app *app, const struct snapshot *snapshot)
{
    bool all_found = true;
    vector_each(scope, &app->filter.scopes) {
        struct buffer problem = {0};
        if (scope_explain(snapshot, scope, &problem))
            all_found = complain(false, "%s", problem.bytes);
        buffer_free(&problem);
    }
    return all_found;
}

static int print_samples(struct app *app, struct printer *printer, struct output *output)
{
    enum {
        SIGNALS,
        OUTPUT,
        SAMPLES
    };
    bool finishing = false, signalled = false;
    while (!finishing || output->pending.length) {
        bool busy = output->pending.length > 0;
        struct pollfd fds[] = {
            [SIGNALS] = {app->signal_fd, POLLIN, 0},
            [OUTPUT] = {output->fd, busy ? POLLOUT : 0, 0},
            [SAMPLES] = {busy ? -1 : sampler_fd(app->sampler), POLLIN, 0},
        };
        if (poll(fds, COUNT_OF(fds), signalled ? LAST_WRITE_PATIENCE_MS : -1) == 0)
            break;
        if (fds[SIGNALS].revents && app_signal(app))
            finishing = signalled = true;

        /* An event on an idle output is its reader leaving, which is no fault. */
        int error = !fds[OUTPUT].revents ? 0 : busy ? write_piece(output) : EPIPE;
        if (error)
            return error == EPIPE ? 0
                                  : complain(EXIT_FAILURE, "cannot write %s: %s", output->name,
                                             strerror(error));

        struct snapshot *snapshot =
            fds[SAMPLES].revents && !finishing ? sampler_take(app->sampler) : NULL;
        if (!snapshot)
            continue;
        bool found = printer->printed || (check_scopes(app, snapshot) && check_pids(app, snapshot));
        if (found)
            printer_print(printer, snapshot, &output->pending);
        finishing = app_count(app, snapshot);
        snapshot_unref(snapshot);
        if (!found)
            return EXIT_FAILURE;
    }
    return 0;
}

int run_printing(struct app *app)
{
    struct printer printer;
    struct buffer problem = {0};
    struct request request = {.interval_ns = app->settings.interval_ns};
    struct output output = {.fd = -1};
    int status = 0;

    vector_each(warning, &app->warnings)
        complain(0, "%s", *warning);
    if (!printer_init(&printer, app->schema, &app->options.print, &app->filter, &problem))
        status = complain(EXIT_USAGE, "%s", problem.bytes);
    printer_request(&printer, &request);
    if (status == 0)
        status = open_output(&output, app->options.output);
    if (status == 0)
        status = app_start(app, &request, PACE_EVERY_SAMPLE);
    if (status == 0)
        status = print_samples(app, &printer, &output);

    if (app->options.output)
        file_close(&output.fd);
    buffer_free(&output.pending);
    buffer_free(&problem);
    request_free(&request);
    printer_free(&printer);
    return status;
}
