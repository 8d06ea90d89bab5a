#include "app/run.h"

#include <sys/stat.h>
#include <unistd.h>

#include "app/leftovers.h"
#include "app/signals.h"

/* The early interval ends after this time, or when the machine has so many processes. */
#define EARLY_DURATION (10 * SECOND)
#define EARLY_MAX_PROCESSES 2000

/* Shows why a sink failed, and frees `problem`. */
static void note_failure(struct run_plan *plan, struct buffer *problem)
{
    plan->context.warn(plan->context.warn_context, problem->bytes);
    buffer_free(problem);
    if (plan->status == 0)
        plan->status = EXIT_FAILURE;
}

static void add_sink_needs(struct run_plan *plan, struct request *request)
{
    const struct where *where = &plan->context.filter->where;
    vector_each(relation, &plan->source->schema->relations)
        if (slots_have(&where->tables, relation->slot) &&
            (!relation->spec->on_request || slots_have(&request->slots, relation->slot)))
            expression_request(plan->app->options->where.bytes, relation, request);
    vector_each(sink, &plan->sinks)
        if ((*sink)->ops->add_needs)
            (*sink)->ops->add_needs(*sink, request);
}

static bool open_sinks(struct run_plan *plan, struct buffer *problem)
{
    vector_each(sink, &plan->sinks)
        if ((*sink)->ops->open && !(*sink)->ops->open(*sink, problem))
            return false;
    return true;
}

static bool prepare_sinks(struct run_plan *plan, struct buffer *problem)
{
    vector_each(sink, &plan->sinks)
        if ((*sink)->ops->prepare && !(*sink)->ops->prepare(*sink, problem))
            return false;
    return true;
}

static bool start_sinks(struct run_plan *plan, struct buffer *problem)
{
    vector_each(sink, &plan->sinks)
        if ((*sink)->ops->start && !(*sink)->ops->start(*sink, problem))
            return false;
    return true;
}

/* Two different paths can name one file. Call this when the output has been created. */
static bool prints_into_recording(const struct run_plan *plan)
{
    const struct options *options = plan->app->options;
    struct stat output, recording;
    return plan->print.format != FORMAT_NONE && options->record &&
           (options->output ? stat(options->output, &output) : fstat(STDOUT_FILENO, &output)) ==
               0 &&
           stat(options->record, &recording) == 0 && output.st_dev == recording.st_dev &&
           output.st_ino == recording.st_ino;
}

static bool block_signals(struct run_plan *plan, struct buffer *problem)
{
    int fd = signals_open(plan->has_screen, plan->app->options->command != NULL);
    if (fd < 0)
        buffer_printf(problem, "cannot start: %s", strerror(-fd));
    plan->context.signal_fd = MAX(fd, -1);
    return fd >= 0;
}

static bool fork_job(struct run_plan *plan, const struct launch *launch, struct buffer *problem)
{
    struct app *app = plan->app;
    plan->context.job = job_prepare(launch, problem);
    if (!plan->context.job)
        return false;
    app->collect.job = job_facts(plan->context.job);
    app->filter.ancestor = app->collect.job->subreaper;
    slots_add(&app->collect.slots, schema_slot(plan->source->schema, job_spec.name));
    return true;
}

/* The sinks come first, because they may change how the command is launched. */
static bool prepare_sinks_and_job(struct run_plan *plan, struct buffer *problem)
{
    struct launch launch = {plan->app->options->command, plan->app->saved_state,
                            .outputs = {-1, -1},
                            .forks_early = traces_have(plan->context.traces, TRACE_PTHREAD)};
    plan->context.launch = launch.argv ? &launch : NULL;
    bool prepared =
        prepare_sinks(plan, problem) && (!launch.argv || fork_job(plan, &launch, problem));
    plan->context.launch = NULL;
    strings_free(&launch.variables);
    return prepared;
}

static bool start_source(struct run_plan *plan, struct buffer *problem)
{
    add_sink_needs(plan, &plan->request);
    struct request first = plan->request;
    if (plan->early_interval_ns)
        first.interval_ns = plan->early_interval_ns;
    bool is_interactive = plan->has_screen || plan->context.feeds_screen;
    struct source_config config = {is_interactive ? SOURCE_INTERACTIVE : SOURCE_BATCH,
                                   &plan->app->collect, &plan->app->settings.thresholds, &first,
                                   plan->context.job};
    return plan->source->ops->start(plan->source, &config, problem);
}

int run_start(struct run_plan *plan)
{
    struct buffer problem = {0};
    if (!open_sinks(plan, &problem))
        return print_problem(EXIT_FAILURE, &problem);
    if (prints_into_recording(plan))
        return print_diagnostic(EXIT_USAGE, "the output and --record need a file each");
    bool started = block_signals(plan, &problem) && prepare_sinks_and_job(plan, &problem) &&
                   start_sinks(plan, &problem) && start_source(plan, &problem);
    return started ? 0 : print_problem(EXIT_FAILURE, &problem);
}

void run_add_sink_fds(struct run_plan *plan, pollfd_vector *fds)
{
    vector_each(sink, &plan->sinks) {
        for (int i = 0; i < SINK_FDS; i++)
            vector_push(fds, (struct pollfd){.fd = -1});
        if ((*sink)->ops->fill_fds)
            (*sink)->ops->fill_fds(*sink, fds->items + fds->count - SINK_FDS);
    }
}

/* poll fails with EINVAL if it has more entries than RLIMIT_NOFILE, even if they are unused. */
int run_poll(pollfd_vector *fds, int timeout_ms)
{
    pollfd_vector used = {0};
    vector_each(entry, fds)
        if (entry->fd >= 0)
            vector_push(&used, *entry);
    int result = poll(used.items, used.count, timeout_ms);
    size_t next = 0;
    vector_each(entry, fds)
        if (entry->fd >= 0 && next < used.count)
            entry->revents = used.items[next++].revents;
    vector_free(&used);
    return result;
}

bool run_update_sinks(struct run_plan *plan, const pollfd_vector *fds)
{
    const struct pollfd *own = fds->items + fds->count - plan->sinks.count * SINK_FDS;
    struct buffer problem = {0};
    bool ends_run = false;
    vector_each(sink, &plan->sinks) {
        if ((*sink)->ops->update && !(*sink)->ops->update(*sink, own, &problem))
            note_failure(plan, &problem);
        ends_run |= (*sink)->ends_run;
        own += SINK_FDS;
    }
    return ends_run;
}

static void end_early_interval_if_due(struct run_plan *plan, const struct snapshot *snapshot)
{
    if (plan->early_interval_ns &&
        (plan->elapsed_ns >= EARLY_DURATION ||
         system_value(snapshot, "processes").number > EARLY_MAX_PROCESSES)) {
        source_request(plan->source, &plan->request);
        plan->early_interval_ns = 0;
    }
}

static void copy_recorded_filter(struct run_plan *plan)
{
    const char *recorded = plan->source->recorded_filter ? plan->source->recorded_filter : "";
    const char *where = plan->redactor ? strstr(recorded, "--where ") : NULL;
    struct buffer *copy = &plan->context.recorded_filter;
    buffer_clear(copy);
    if (where)
        buffer_printf(copy, "%.*s--where '" WHERE_APPLIED "'", (int)(where - recorded), recorded);
    else
        buffer_add_string(copy, recorded);
}

bool run_take_sample(struct run_plan *plan, struct snapshot *snapshot)
{
    struct buffer problem = {0};
    struct snapshot *given =
        plan->redactor ? redactor_copy(plan->redactor, snapshot) : snapshot_ref(snapshot);
    copy_recorded_filter(plan);
    vector_each(sink, &plan->sinks)
        if (!(*sink)->ops->take(*sink, given, &problem))
            note_failure(plan, &problem);
    snapshot_unref(given);
    if (!snapshot->interval_ns)
        return false;
    plan->context.samples++;
    plan->elapsed_ns = MIN(plan->elapsed_ns + snapshot->interval_ns, TIME_LIMIT);
    end_early_interval_if_due(plan, snapshot);

    /* Round to the nearest sample: ten intervals of a second can add up to just under ten. */
    int64_t next_interval_ns = source_takes_requests(plan->source) ? plan->app->settings.interval_ns
                                                                   : snapshot->interval_ns;
    vector_each(sink, &plan->sinks)
        if ((*sink)->ends_run)
            return true;
    return plan->context.samples == plan->count ||
           (plan->duration_ns && plan->elapsed_ns + next_interval_ns / 2 >= plan->duration_ns);
}

void run_request(struct run_plan *plan, const struct request *shown)
{
    request_copy(&plan->request, shown);
    add_sink_needs(plan, &plan->request);
    source_request(plan->source, &plan->request);
}

int run_finish(struct run_plan *plan, int status)
{
    struct sink_context *context = &plan->context;
    struct buffer problem = {0};
    if (!job_wait(context->job, context->signal_fd, &problem))
        print_problem(0, &problem);

    bool is_empty = job_could_not_start(context->job) || plan->matched_nothing;
    plan->status = status ? status : plan->status;
    enum run_outcome outcome = is_empty ? RUN_EMPTY : plan->status ? RUN_FAILED : RUN_COMPLETE;
    vector_each(sink, &plan->sinks)
        if (!(*sink)->ops->finish(*sink, outcome, &problem))
            note_failure(plan, &problem);
    if (is_empty || (plan->status && !context->samples))
        leftovers_remove(&plan->new_paths);

    redactor_free(plan->redactor);
    buffer_free(&context->recorded_filter);

    /* The sampler may still be using the job, so the source is closed first. */
    plan->app->has_stuck_thread |= context->has_stuck_thread;
    redactor_free(plan->baseline.redactor);
    if (plan->baseline.source)
        plan->baseline.source->ops->close(plan->baseline.source);
    vector_free(&plan->baseline_paths);
    plan_close_source(plan->app);
    status = plan->status;
    if (!job_finish(context->job, &status, &problem))
        status = print_problem(EXIT_FAILURE, &problem);

    file_close(&context->signal_fd);
    vector_free(&plan->sinks);
    buffer_free(&plan->table_names);
    request_free(&plan->request);
    strings_free(&plan->new_paths);
    return status;
}
