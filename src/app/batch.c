/* The loop that prints samples, live or recorded, and that records with no screen. */
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "log/file_check.h"
#include "query/trace_filter.h"
#include "sink/trace_warnings.h"

/* After a signal, the rest of a sample is still written if the reader takes it this promptly. */
#define LAST_WRITE_TIMEOUT_MS 200
#define LAST_SAMPLE_TIMEOUT_MS 5000

struct output {
    int fd;
    const char *name;
    size_t piece; /* how much can be written without blocking once poll says so */
    struct buffer pending;
    size_t written;
    bool has_old_content; /* which is kept until the run has something to replace it with */
};

static bool is_same_file(int fd, const char *path)
{
    struct stat a, b;
    return path && fstat(fd, &a) == 0 && stat(path, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

static int open_output(struct output *output, const char *path)
{
    struct stat status;
    output->name = path ? path : "the output";
    if (path && is_log_file(path))
        return print_error(EXIT_USAGE, "--output: %s is a recording, and would be overwritten",
                           path);
    /* Command lines can hold secrets. */
    output->fd = path ? open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600) : STDOUT_FILENO;
    if (output->fd < 0 || fstat(output->fd, &status) < 0)
        return print_error(EXIT_FAILURE, "cannot write %s: %s", output->name, strerror(errno));
    output->piece = S_ISREG(status.st_mode) ? SIZE_MAX : PIPE_BUF;
    output->has_old_content = path && S_ISREG(status.st_mode) && status.st_size > 0;
    return 0;
}

/* Returns 0 or errno. */
static int drop_old_content(struct output *output)
{
    if (output->has_old_content && ftruncate(output->fd, 0) < 0)
        return errno;
    output->has_old_content = false;
    return 0;
}

/* Returns 0 or errno. */
static int write_piece(struct output *output)
{
    int error = drop_old_content(output);
    if (error)
        return error;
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

struct printing {
    struct app *app;
    struct printer printer;
    struct output output;
    bool finishing;
    int64_t signalled_ns;   /* 0 until then */
    uint64_t position;      /* in a replay, of the next sample */
    struct snapshot *taken; /* and the last one */
    bool matched;           /* the filters have named something that exists */
};

/* Says which of the processes named do not exist; false if none does. */
static bool check_pids(const struct app *app, const struct snapshot *snapshot, bool aloud)
{
    size_t absent = 0;
    vector_each(pid, &app->filter.pids) {
        if (table_find_id(snapshot_table(snapshot, "processes"), (uint64_t)*pid))
            continue;
        absent++;
        if (aloud)
            print_error(0, "there is no process %d", *pid);
    }
    return !absent || absent < app->filter.pids.count;
}

/* Says which containers or cgroups match nothing; false if any does not. */
static bool check_scopes(const struct app *app, const struct snapshot *snapshot, bool aloud)
{
    bool all_found = true;
    vector_each(scope, &app->filter.scopes) {
        struct buffer problem = {0};
        all_found &= cgroup_match_check(snapshot, scope, &problem);
        if (problem.length && aloud)
            print_error(0, "%s", problem.bytes);
        buffer_free(&problem);
    }
    return all_found;
}

/* In a replay, what is named may come at any time; and a quiet recorder waits for a container. */
static bool check_filters(struct printing *printing, const struct snapshot *snapshot)
{
    const struct app *app = printing->app;
    bool live = !app->log, quiet = printing->printer.format == FORMAT_NONE;
    bool waits = quiet && !app->options.report && !app->options.bundle.archive;
    if (!printing->matched)
        printing->matched =
            (check_scopes(app, snapshot, live) || waits) && check_pids(app, snapshot, live);
    return printing->matched || !live;
}

static bool take_recorded(void *context, uint64_t position, struct snapshot *snapshot)
{
    struct printing *printing = context;
    printing->position = position + 1;
    /* Between the first and the last, a step of the clock can have put others. */
    if (snapshot->wall_ns < printing->app->from_ns || snapshot->wall_ns > printing->app->to_ns)
        return true;
    snapshot_unref(printing->taken);
    printing->taken = snapshot_ref(snapshot);
    printing->finishing = false;
    return false;
}

static struct snapshot *take_sample(struct printing *printing)
{
    struct log *log = printing->app->log;
    if (!log)
        return sampler_take(printing->app->sampler);
    printing->finishing = true;
    struct timeline *timeline = replay_findings_timeline(printing->app->replay_findings);
    timeline->read(timeline, MAX(printing->position, log->window.first), take_recorded, printing);
    return printing->finishing ? NULL
                               : filter_traces(printing->taken, &printing->app->filter,
                                               &printing->app->collect.traces);
}

static bool handle_sample(struct printing *printing)
{
    struct app *app = printing->app;
    if (job_could_not_start(app->job)) {
        printing->finishing = true;
        return true;
    }
    struct snapshot *snapshot = take_sample(printing);
    bool fine = !snapshot || check_filters(printing, snapshot);
    if (snapshot && fine) {
        if (app->recorder)
            recorder_add(app->recorder, snapshot);
        if (printing->printer.format != FORMAT_NONE)
            printer_print(&printing->printer, snapshot, &printing->output.pending);
        vector_each(consumer, &app->consumers)
            consumer->take(consumer->state, snapshot);
        printing->finishing =
            app_count(app, snapshot) || job_is_over(app->collect.job, snapshot) ||
            (printing->signalled_ns && snapshot->time_ns >= printing->signalled_ns);
    }
    snapshot_unref(snapshot);
    return fine;
}

/* Signals are the job's. The sample after its end is the last. */
static void follow_job(struct app *app, bool has_ended)
{
    if (has_ended)
        job_mark_ended(app->job);
    for (int signal; (signal = app_signal(app));)
        job_forward_signal(app->job, signal);
    if (job_fd(app->job) < 0)
        sampler_sample_now(app->sampler);
}

/* Traces and reports add up what happened, so they get one more sample, for the time up to now. */
static void follow_signal(struct printing *printing)
{
    const struct app *app = printing->app;
    if (!printing->signalled_ns)
        printing->signalled_ns = monotonic_ns();
    if (!app->log &&
        (app->collect.traces.count || app->options.report || app->options.bundle.archive))
        sampler_sample_now(app->sampler);
    else
        printing->finishing = true;
}

static int timeout_ms(const struct printing *printing, bool is_writing)
{
    if (printing->signalled_ns)
        return is_writing ? LAST_WRITE_TIMEOUT_MS : LAST_SAMPLE_TIMEOUT_MS;
    return printing->app->log && !is_writing ? 0 : -1;
}

static int print_samples(struct printing *printing)
{
    enum {
        SIGNALS,
        OUTPUT,
        SAMPLES,
        RECORDER,
        JOB
    };
    struct app *app = printing->app;
    struct output *output = &printing->output;
    while (!printing->finishing || output->pending.length) {
        bool busy = output->pending.length > 0, at_hand = app->log && !busy;
        struct pollfd fds[] = {
            [SIGNALS] = {app->signal_fd, POLLIN, 0},
            [OUTPUT] = {output->fd, busy ? POLLOUT : 0, 0},
            [SAMPLES] = {busy || app->log ? -1 : sampler_fd(app->sampler), POLLIN, 0},
            [RECORDER] = {recorder_fd(app->recorder), POLLIN, 0},
            [JOB] = {job_fd(app->job), POLLIN, 0},
        };
        if (poll(fds, COUNT_OF(fds), timeout_ms(printing, busy)) == 0 && printing->signalled_ns)
            break;
        if (app->job && (fds[SIGNALS].revents || fds[JOB].revents))
            follow_job(app, fds[JOB].revents);
        else if (fds[SIGNALS].revents && app_signal(app))
            follow_signal(printing);
        if (fds[RECORDER].revents && recorder_status(app->recorder).ended)
            printing->finishing |= !app->job;

        /* An event on an idle output is its reader leaving, which is no fault. */
        int error = !fds[OUTPUT].revents ? 0 : busy ? write_piece(output) : EPIPE;
        if (error)
            return error == EPIPE ? 0
                                  : print_error(EXIT_FAILURE, "cannot write %s: %s", output->name,
                                                strerror(error));
        if ((at_hand || fds[SAMPLES].revents) && !printing->finishing && !handle_sample(printing))
            return EXIT_FAILURE;
    }
    return 0;
}

static int finish_replay(struct printing *printing)
{
    const struct app *app = printing->app;
    string_vector lines = {0};
    report_damage(app->log, &lines);
    vector_each(line, &lines)
        print_error(0, "%s", *line);
    strings_free(&lines);
    if (printing->matched || !printing->taken)
        return 0;
    check_scopes(app, printing->taken, true);
    check_pids(app, printing->taken, true);
    printing->app->matched_nothing = true;
    return EXIT_FAILURE;
}

static int start_consumers(struct app *app, struct request *request)
{
    watch_traces(app);
    int status = start_results(app, request);
    return status || !app->options.serve ? status : start_serving(app, request);
}

static int finish_consumers(struct app *app, int status)
{
    vector_each(consumer, &app->consumers) {
        int result = consumer->finish(consumer->state);
        status = status ? status : result;
    }
    vector_free(&app->consumers);
    return status;
}

int run_printing(struct app *app)
{
    struct printing printing = {app, .output = {.fd = -1}};
    struct print_choice *choice = &app->options.print;
    struct buffer problem = {0};
    struct request request = {.interval_ns = app->settings.interval_ns};
    int status = 0;

    vector_each(warning, &app->warnings)
        print_error(0, "%s", *warning);
    if (!printer_init(&printing.printer, app->schema, choice, &app->filter, &problem))
        status = print_error(EXIT_USAGE, "%s", problem.bytes);
    printer_request(&printing.printer, &request);
    if (app->options.record)
        slots_add_all(&request.slots, recorded_slots(app->schema));
    if (status == 0 && choice->format != FORMAT_NONE)
        status = open_output(&printing.output, app->options.output);
    if (status == 0)
        status = app_take_signals(app, SAMPLER_BATCH);
    if (status == 0)
        status = start_consumers(app, &request);
    if (status == 0)
        status = app_start(app, &request, SAMPLER_BATCH);
    if (status == 0)
        status = is_same_file(printing.output.fd, app->options.record)
                     ? print_error(EXIT_USAGE, "the output and --record need a file each")
                     : print_samples(&printing);
    if (status == 0 && app->log)
        status = finish_replay(&printing);
    job_wait(app->job, app->signal_fd);
    if (status == 0 && !job_could_not_start(app->job) && drop_old_content(&printing.output))
        status =
            print_error(EXIT_FAILURE, "cannot write %s: %s", printing.output.name, strerror(errno));
    status = finish_consumers(app, status);

    if (app->options.output)
        file_close(&printing.output.fd);
    snapshot_unref(printing.taken);
    buffer_free(&printing.output.pending);
    buffer_free(&problem);
    request_free(&request);
    printer_free(&printing.printer);
    return status;
}
