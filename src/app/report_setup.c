/* Setting up a command, --report and --bundle, each of which takes the samples of a run. */
#include <unistd.h>

#include "sink/bundle/bundle.h"

/* A command is sampled quickly at first, or a short one would be all but unseen. */
#define EARLY_INTERVAL (100 * MILLISECOND)
#define EARLY_FOR (10 * SECOND)
#define CROWD 2000                 /* processes, with which that would cost too much */
#define PICTURE_LASTS (6 * SECOND) /* long enough for findings */
/* Below this, only what was named is read in every sample. */
#define QUICK_INTERVAL (100 * MILLISECOND)

struct reporting {
    struct app *app;
    struct reporter *reporter;
    struct request later; /* if its interval is not 0, it is still to be made */
};

static void take_sample(void *state, struct snapshot *snapshot)
{
    struct reporting *reporting = state;
    reporter_add(reporting->reporter, snapshot);
    if (reporting->later.interval_ns && (reporting->app->elapsed_ns >= EARLY_FOR ||
                                         system_value(snapshot, "processes").number > CROWD)) {
        sampler_request(reporting->app->sampler, &reporting->later);
        reporting->later.interval_ns = 0;
    }
}

static int finish_reporting(void *state)
{
    struct reporting *reporting = state;
    const struct app *app = reporting->app;
    const struct job_facts *job = job_facts(app->job);
    struct buffer in_short = {0};
    bool failed = job_could_not_start(app->job) || app->matched_nothing;
    if (failed)
        reporter_discard(reporting->reporter);
    int status =
        reporter_finish(reporting->reporter, job ? &in_short : NULL, app->options.print.ascii);
    fd_write_all(STDERR_FILENO, in_short.bytes, in_short.length);
    if (!status && app->options.report && app->samples && !failed && isatty(STDERR_FILENO))
        print_error(0, "wrote %s/report.html, with CSV files and a timeline", app->options.report);
    buffer_free(&in_short);
    request_free(&reporting->later);
    free(reporting);
    return status;
}

static struct reporting *start_reporting(struct app *app)
{
    struct reporter *reporter = reporter_start(app->options.report, &app->filter);
    if (!reporter)
        return NULL;
    struct reporting *reporting = xcalloc(1, sizeof *reporting);
    *reporting = (struct reporting){app, reporter};
    vector_push(&app->consumers, (struct consumer){reporting, take_sample, finish_reporting});
    return reporting;
}

static int prepare_job(struct app *app, const struct launch *launch)
{
    app->job = job_prepare(launch);
    if (!app->job)
        return print_error(EXIT_FAILURE, "cannot start a process: %s", strerror(errno));
    app->collect.job = job_facts(app->job);
    slots_add(&app->collect.slots, schema_slot(app->schema, job_spec.name));
    app->filter.ancestor = job_facts(app->job)->subreaper;
    return 0;
}

static int start_job_and_bundle(struct app *app)
{
    struct launch launch = {app->options.command, app->saved_state, .outputs = {-1, -1}};
    int status = 0;
    launch.forks_early = traces_have(&app->collect.traces, TRACE_PTHREAD);
    if (launch.argv && !app->root.own_pids)
        return print_error(EXIT_USAGE,
                           "a command cannot be followed through a /proc of another pid "
                           "namespace; mount this one's, or leave out --sysroot");
    struct bundle *bundle = app->options.bundle.archive
                                ? bundle_start(app, launch.argv ? &launch : NULL, &status)
                                : NULL;
    if (launch.argv && !status)
        status = prepare_job(app, &launch);
    if (bundle)
        bundle_follow(bundle);
    strings_free(&launch.variables);
    return status;
}

int start_results(struct app *app, struct request *request)
{
    struct options *options = &app->options;
    bool has_end = options->command || options->count || options->duration_ns || app->log;
    if (!options->command && !options->report && !options->bundle.archive)
        return 0;
    slots_add_all(&request->slots, recorded_slots(app->schema));
    app->collect.targets_only =
        request->interval_ns < QUICK_INTERVAL && (options->command || options->pids.count);
    if (options->bundle.archive && !has_end)
        options->duration_ns = PICTURE_LASTS;
    else if (!has_end && isatty(STDERR_FILENO))
        print_error(0, "sampling until Ctrl-C; -n or --duration would set an end");

    struct reporting *reporting = NULL;
    if ((options->command || options->report) && !(reporting = start_reporting(app)))
        return EXIT_FAILURE;
    if (reporting && options->command && !options->interval_ns &&
        options->print.format == FORMAT_NONE && request->interval_ns > EARLY_INTERVAL) {
        request_copy(&reporting->later, request);
        request->interval_ns = EARLY_INTERVAL;
    }
    return start_job_and_bundle(app);
}
