/* The event loop of a run without a screen. */
#include "app/run.h"
#include "app/signals.h"

/* After a signal, hwtop waits this long for a busy sink, and this long for the last sample. */
#define LAST_WRITE_TIMEOUT_MS 200
#define LAST_SAMPLE_TIMEOUT_MS 5000

struct batch {
    struct run_plan *plan;
    bool is_finishing;          /* no more samples are taken */
    int64_t signalled_ns;       /* when the first signal came; 0 until then */
    bool has_matched;           /* a sample has had what the filter names */
    struct snapshot *unmatched; /* the latest sample, until then */
};

/* False if none of the processes of -p exists. With `explain`, names each that does not. */
static bool check_pids(const struct filter *filter, const struct snapshot *snapshot, bool explain)
{
    size_t absent = 0;
    vector_each(pid, &filter->pids) {
        if (table_find_id(snapshot_table(snapshot, "processes"), (uint64_t)*pid))
            continue;
        absent++;
        if (explain)
            print_diagnostic(0, "there is no process %d", *pid);
    }
    return !absent || absent < filter->pids.count;
}

/* False if any --container or --cgroup matches nothing. With `explain`, names each of those. */
static bool check_scopes(const struct filter *filter, const struct snapshot *snapshot, bool explain)
{
    bool all_found = true;
    vector_each(scope, &filter->scopes) {
        struct buffer problem = {0};
        all_found &= cgroup_match_check(snapshot, scope, &problem);
        if (problem.length && explain)
            print_diagnostic(0, "%s", problem.bytes);
        buffer_free(&problem);
    }
    return all_found;
}

bool run_filter_matches(const struct run_plan *plan, const struct snapshot *snapshot, bool explain)
{
    const struct filter *filter = plan->context.filter;
    return (check_scopes(filter, snapshot, explain) || plan->waits_for_containers) &&
           check_pids(filter, snapshot, explain);
}

/*
 * False if the filter names something that does not exist. A finite source may have it in any
 * sample, so check_source_at_end decides. Any other source must have it in its first sample.
 */
static bool check_filter(struct batch *batch, struct snapshot *snapshot)
{
    const struct run_plan *plan = batch->plan;
    bool decides_now = !plan->source->is_finite;
    if (batch->has_matched)
        return true;
    batch->has_matched = run_filter_matches(plan, snapshot, decides_now);
    snapshot_unref(batch->unmatched);
    batch->unmatched = batch->has_matched ? NULL : snapshot_ref(snapshot);
    return batch->has_matched || !decides_now;
}

/* False if the run has failed. */
static bool handle_sample(struct batch *batch)
{
    struct run_plan *plan = batch->plan;
    if (job_could_not_start(plan->context.job)) {
        batch->is_finishing = true;
        return true;
    }
    struct snapshot *snapshot = plan->source->ops->take(plan->source);
    if (!snapshot) {
        batch->is_finishing = plan->source->has_ended;
        return true;
    }
    bool matches = check_filter(batch, snapshot);
    if (matches)
        batch->is_finishing = run_take_sample(plan, snapshot) ||
                              job_is_over(job_facts(plan->context.job), snapshot) ||
                              (batch->signalled_ns && snapshot->time_ns >= batch->signalled_ns);
    snapshot_unref(snapshot);
    return matches;
}

/* Signals go to the job and do not end the run. The first sample after the job is the last. */
static void handle_job(struct run_plan *plan, bool has_ended)
{
    struct job *job = plan->context.job;
    struct buffer problem = {0};
    if (has_ended)
        job_mark_ended(job);
    for (int signal; (signal = signals_next(plan->context.signal_fd));)
        if (!job_forward_signal(job, signal, &problem))
            print_problem(0, &problem);
    if (job_fd(job) < 0)
        source_sample_now(plan->source);
}

static void handle_signal(struct batch *batch)
{
    struct run_plan *plan = batch->plan;
    bool needs_last_sample = false;
    vector_each(sink, &plan->sinks)
        needs_last_sample |= (*sink)->needs_last_sample;
    plan->context.was_interrupted = true;
    if (!batch->signalled_ns)
        batch->signalled_ns = monotonic_ns();
    if (needs_last_sample && source_takes_requests(plan->source))
        source_sample_now(plan->source);
    else
        batch->is_finishing = true;
}

static bool has_busy_sink(const struct run_plan *plan)
{
    vector_each(sink, &plan->sinks)
        if ((*sink)->is_busy)
            return true;
    return false;
}

static int timeout_ms(const struct batch *batch, bool is_busy, bool has_sample)
{
    if (batch->signalled_ns)
        return is_busy ? LAST_WRITE_TIMEOUT_MS : LAST_SAMPLE_TIMEOUT_MS;
    return has_sample ? 0 : -1;
}

/* False if the run has failed. */
static bool loop(struct batch *batch, pollfd_vector *fds)
{
    enum {
        SIGNALS,
        SAMPLES,
        JOB
    };
    struct run_plan *plan = batch->plan;
    const struct sink_context *context = &plan->context;
    for (bool is_busy; (is_busy = has_busy_sink(plan)) || !batch->is_finishing;) {
        bool has_sample = !is_busy && plan->source->ready_fd < 0;
        fds->count = 0;
        vector_push(fds, (struct pollfd){context->signal_fd, POLLIN, 0});
        vector_push(fds, (struct pollfd){is_busy ? -1 : plan->source->ready_fd, POLLIN, 0});
        vector_push(fds, (struct pollfd){job_fd(context->job), POLLIN, 0});
        run_add_sink_fds(plan, fds);
        if (run_poll(fds, timeout_ms(batch, is_busy, has_sample)) == 0 && batch->signalled_ns)
            break;

        const struct pollfd *ready = fds->items;
        if (context->job && (ready[SIGNALS].revents || ready[JOB].revents))
            handle_job(plan, ready[JOB].revents);
        else if (ready[SIGNALS].revents && signals_next(context->signal_fd))
            handle_signal(batch);
        batch->is_finishing |= run_update_sinks(plan, fds);
        if ((has_sample || ready[SAMPLES].revents) && !batch->is_finishing && !handle_sample(batch))
            return false;
    }
    return true;
}

/* Reports lost data. False if no sample had what the filter names. */
static bool check_source_at_end(struct batch *batch)
{
    struct run_plan *plan = batch->plan;
    string_vector lines = {0};
    source_list_damage(plan->source, &lines);
    print_warnings(&lines);
    strings_free(&lines);
    if (!batch->unmatched)
        return true;
    check_scopes(plan->context.filter, batch->unmatched, true);
    check_pids(plan->context.filter, batch->unmatched, true);
    plan->matched_nothing = true;
    return false;
}

int run_batch(struct run_plan *plan)
{
    /* The viewer of --requests decides for itself whether the filter matches anything. */
    struct batch batch = {plan, .has_matched = plan->app->options->takes_requests};
    pollfd_vector fds = {0};
    int status = run_start(plan);
    if (status == 0 && !(loop(&batch, &fds) && check_source_at_end(&batch)))
        status = EXIT_FAILURE;
    snapshot_unref(batch.unmatched);
    vector_free(&fds);
    return status;
}
