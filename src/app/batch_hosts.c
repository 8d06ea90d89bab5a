/* The event loop of a run across hosts without a screen. */
#include "app/host_plan.h"
#include "app/run.h"
#include "app/signals.h"
#include "findings/hosts/host_findings.h"
#include "sink/alert/alert_sink.h"
#include "sink/check_hosts.h"
#include "sink/progress.h"
#include "source/host_tables.h"

/* After a signal, hwtop waits this long for a busy output. */
#define LAST_WRITE_TIMEOUT_MS 200

/* One host, and how far its part of the run has come. */
struct member {
    const struct host *host;
    struct host_plan plan;
    bool has_plan;
    int status;             /* of starting the plan; if it is not 0, the host is left out */
    bool is_done;           /* it has given its last sample */
    bool is_down;           /* as last reported */
    struct reason outage;   /* the latest reason why it was down before it was done */
    struct snapshot *ahead; /* of a recording: the next sample, whose time decides the order */
    pollfd_vector fds;      /* its source's, and then those of its sinks */
};

struct batch {
    struct run_plan *whole;
    struct host_set *set;
    VECTOR(struct member) members;
    pollfd_vector own_fds, fds; /* the whole run's; and all that are polled */
    struct host_findings *findings;
    struct progress progress;
    int64_t deadline_ns;        /* until then, hosts that were lost may come back; 0 for no end */
    bool has_matched;           /* a sample of some host has had what the filter names */
    struct snapshot *unmatched; /* the latest sample, until then */
    bool is_finishing;
};

static bool is_running(const struct member *member)
{
    return member->has_plan && member->status == 0;
}

static void tell(const struct batch *batch, const struct host *host, const char *news)
{
    struct run_plan *whole = batch->whole;
    print_diagnostic(0, "%s: %s%s%s", host->name, news, host->reason.fix[0] ? "; try: " : "",
                     host->reason.fix);
    if (whole->alerts)
        alert_sink_note_host(whole->alerts, host->name, &host->reason);
}

/* Starts the plan of a host that has answered, and says when a host goes or comes back. */
static void follow_host(struct batch *batch, struct member *member)
{
    const struct host *host = member->host;
    if (member->is_done)
        return;
    if (host_is_down(host) != member->is_down)
        tell(batch, host, member->is_down ? "answers again" : host->reason.sentence);
    member->is_down = host_is_down(host);
    if (member->is_down)
        member->outage = host->reason;
    if (!host->source || member->has_plan)
        return;
    member->has_plan = true;
    member->status = host_plan_start(&member->plan, batch->whole, host);
    member->is_done = member->status != 0;
}

/* The other hosts can take long. Until then, this one must not read stacks 50 times a second. */
static void ask_for_less(struct member *member)
{
    struct sample_source *source = member->host->source;
    if (source_takes_requests(source))
        source_request(source,
                       &(struct request){member->plan.app.settings.interval_ns,
                                         overview_slots(source->schema), .nothing_else = true});
}

static void give_sample(struct batch *batch, struct member *member, struct snapshot *sample)
{
    struct run_plan *plan = &member->plan.plan;
    plan->context.taken_ns = batch->set->is_finite ? sample->wall_ns : clock_ns(CLOCK_REALTIME);
    struct snapshot *snapshot =
        host_findings_add(batch->findings, (size_t)(member - batch->members.items),
                          member->host->name, sample, plan->context.taken_ns);
    if (!batch->has_matched) {
        batch->has_matched = run_filter_matches(plan, snapshot, false);
        snapshot_unref(batch->unmatched);
        batch->unmatched = batch->has_matched ? NULL : snapshot_ref(snapshot);
    }
    /* A check goes on while any host needs more time, so that it covers one period on all. */
    if (plan->app->options->check && !plan->count && !plan->duration_ns)
        member->is_done |= run_take_sample(plan, snapshot);
    else if (!member->is_done && (member->is_done = run_take_sample(plan, snapshot)))
        ask_for_less(member);
    batch->whole->context.samples++;
    progress_update(&batch->progress, snapshot);
    snapshot_unref(snapshot);
}

static void take_live_sample(struct batch *batch, struct member *member)
{
    struct sample_source *source = member->host->source;
    struct snapshot *snapshot = source->ops->take(source);
    if (snapshot)
        give_sample(batch, member, snapshot);
    snapshot_unref(snapshot);
}

/* The recordings are merged in the order of their times. */
static void take_recorded_sample(struct batch *batch)
{
    struct member *first = NULL;
    vector_each(member, &batch->members) {
        if (!is_running(member) || member->is_done)
            continue;
        struct sample_source *source = member->host->source;
        member->ahead = member->ahead ? member->ahead : source->ops->take(source);
        member->is_done = !member->ahead;
        if (member->ahead && (!first || member->ahead->wall_ns < first->ahead->wall_ns))
            first = member;
    }
    if (!first)
        return;
    give_sample(batch, first, first->ahead);
    snapshot_unref(first->ahead);
    first->ahead = NULL;
}

/* A host that has been down does not keep the others waiting. */
static bool is_awaited(const struct member *member)
{
    return !member->is_done && member->outage.code == REASON_NONE;
}

static bool has_reached_end(const struct batch *batch)
{
    bool has_awaited = false, has_done = false, may_come_back = false;
    vector_each(member, &batch->members) {
        has_awaited |= is_awaited(member);
        has_done |= member->is_done && is_running(member);
        may_come_back |= !member->is_done && !batch->set->is_finite;
    }
    if (has_awaited || !may_come_back)
        return !has_awaited;
    return batch->deadline_ns &&
           (has_done || !batch->whole->context.samples || monotonic_ns() >= batch->deadline_ns);
}

/* As on one machine, live hosts must have what the filter names in their first samples. */
static bool cannot_match(const struct batch *batch)
{
    vector_each(member, &batch->members)
        if (is_awaited(member) && !(member->has_plan && member->plan.plan.context.samples))
            return false;
    return batch->unmatched && !batch->set->is_finite;
}

static bool is_busy(const struct batch *batch)
{
    return batch->whole->output && batch->whole->output->output.sink.is_busy;
}

static int timeout_ms(const struct batch *batch)
{
    int64_t left_ns = batch->deadline_ns - monotonic_ns();
    if (is_busy(batch))
        return batch->whole->context.was_interrupted ? LAST_WRITE_TIMEOUT_MS : -1;
    if (batch->set->is_finite)
        return 0;
    return left_ns > 0 ? (int)MIN(left_ns / MILLISECOND + 1, INT32_MAX) : -1;
}

static void add_fds(pollfd_vector *all, const pollfd_vector *part)
{
    vector_each(entry, part)
        vector_push(all, *entry);
}

static const struct pollfd *copy_back(pollfd_vector *part, const struct pollfd *polled)
{
    vector_each(entry, part)
        *entry = *polled++;
    return polled;
}

enum {
    SIGNALS,
    HOST_SET
};

/* Returns how many descriptors are ready. Afterwards each list of descriptors has its results. */
static int poll_all(struct batch *batch)
{
    bool takes_samples = !is_busy(batch) && !batch->is_finishing;
    batch->own_fds.count = batch->fds.count = 0;
    vector_push(&batch->own_fds, (struct pollfd){batch->whole->context.signal_fd, POLLIN, 0});
    /* Hosts end their streams unless the set tells them that the viewer is still there. */
    vector_push(&batch->own_fds,
                (struct pollfd){batch->is_finishing ? -1 : batch->set->ready_fd, POLLIN, 0});
    run_add_sink_fds(batch->whole, &batch->own_fds);
    add_fds(&batch->fds, &batch->own_fds);
    vector_each(member, &batch->members) {
        member->fds.count = 0;
        if (!is_running(member))
            continue;
        vector_push(
            &member->fds,
            (struct pollfd){takes_samples ? member->host->source->ready_fd : -1, POLLIN, 0});
        run_add_sink_fds(&member->plan.plan, &member->fds);
        add_fds(&batch->fds, &member->fds);
    }
    int count = run_poll(&batch->fds, timeout_ms(batch));
    const struct pollfd *polled = copy_back(&batch->own_fds, batch->fds.items);
    vector_each(member, &batch->members)
        polled = copy_back(&member->fds, polled);
    return count;
}

static void handle_events(struct batch *batch)
{
    struct run_plan *whole = batch->whole;
    if (batch->own_fds.items[SIGNALS].revents && signals_next(whole->context.signal_fd))
        batch->is_finishing = whole->context.was_interrupted = true;
    batch->is_finishing |= run_update_sinks(whole, &batch->own_fds);
    if (batch->is_finishing)
        return;
    vector_each(member, &batch->members) {
        if (!member->fds.count)
            continue;
        /* As on one machine, a recorder that has failed ends the run. */
        if (run_update_sinks(&member->plan.plan, &member->fds) && !member->is_done)
            batch->is_finishing = true;
        if (member->fds.items->revents)
            take_live_sample(batch, member);
    }
    if (batch->own_fds.items[HOST_SET].revents)
        host_set_update(batch->set);
    if (batch->set->is_finite && !is_busy(batch))
        take_recorded_sample(batch);
}

static void loop(struct batch *batch)
{
    for (;;) {
        vector_each(member, &batch->members)
            follow_host(batch, member);
        batch->is_finishing |= has_reached_end(batch) || cannot_match(batch);
        if (batch->is_finishing && !is_busy(batch))
            return;
        if (poll_all(batch) == 0 && batch->whole->context.was_interrupted)
            return;
        handle_events(batch);
    }
}

/* 0 if the run has no end of its own. */
static int64_t planned_end_ns(const struct run_plan *whole)
{
    const struct options *options = whole->app->options;
    int64_t count = options->every_ns ? options->count : whole->count;
    int64_t step_ns = options->every_ns ? options->every_ns : whole->request.interval_ns;
    int64_t length_ns = count ? MIN(count, TIME_LIMIT / step_ns) * step_ns : TIME_LIMIT;
    if (count || whole->duration_ns)
        return monotonic_ns() + MIN(length_ns, whole->duration_ns ? whole->duration_ns : length_ns);
    return options->check ? monotonic_ns() : 0;
}

/* In a run with no end, an outage that is over has been reported, and is no failure. */
static bool has_missed_samples(const struct batch *batch, const struct member *member)
{
    return !member->has_plan || member->is_down ||
           (batch->deadline_ns && member->outage.code != REASON_NONE);
}

static int compare_lines(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

/* Only the replay of all recordings knows of a file so damaged that it belongs to no host. */
static void report_lost_data(const struct batch *batch)
{
    string_vector lines = {0};
    source_list_damage(batch->whole->source, &lines);
    vector_each(member, &batch->members)
        if (member->has_plan)
            source_list_damage(member->host->source, &lines);
    vector_sort(&lines, compare_lines);
    vector_each(line, &lines)
        if (line == lines.items || !equals(line[-1], *line))
            print_diagnostic(0, "%s", *line);
    strings_free(&lines);
}

/* Returns whether the host's results are complete. */
static bool finish_member(struct batch *batch, struct member *member)
{
    struct run_plan *plan = &member->plan.plan;
    if (!member->has_plan && !member->is_down)
        print_diagnostic(0, "%s: has not answered yet", member->host->name);
    if (!member->has_plan)
        return false;
    plan->context.was_interrupted = batch->whole->context.was_interrupted;
    plan->matched_nothing = batch->whole->matched_nothing;
    return host_plan_finish(&member->plan, member->status) == 0 &&
           !has_missed_samples(batch, member);
}

/* A problem that was found on a host is an answer, even if the host was lost afterwards. */
static const struct check_result *answer_of(const struct batch *batch, struct member *member)
{
    struct check_result *result = &member->plan.app.check;
    const char *warning = member->plan.last_warning.bytes;
    if (result->text.length &&
        (result->status == CHECK_WARNING || result->status == CHECK_CRITICAL ||
         !has_missed_samples(batch, member)))
        return result;
    result->status = CHECK_UNKNOWN;
    buffer_clear(&result->text);
    buffer_add_string(&result->text, member->outage.code != REASON_NONE ? member->outage.sentence
                                     : warning                          ? warning
                                                                        : "it has not answered");
    return result;
}

static void answer_check(struct batch *batch)
{
    host_check_vector checks = {0};
    vector_each(member, &batch->members)
        vector_push(&checks, (struct host_check){member->host->name, answer_of(batch, member)});
    combine_checks(&checks, &batch->whole->app->check);
    vector_free(&checks);
}

/* Returns an exit status. */
static int finish(struct batch *batch)
{
    struct run_plan *whole = batch->whole;
    const struct options *options = whole->app->options;
    bool is_complete = true;
    bool is_cancelled = options->summary && batch->set->is_finite && whole->context.was_interrupted;
    progress_erase(&batch->progress);
    report_lost_data(batch);
    whole->matched_nothing = batch->unmatched || is_cancelled;
    vector_each(member, &batch->members)
        is_complete &= finish_member(batch, member);
    if (is_cancelled)
        return print_diagnostic(EXIT_FAILURE, "cancelled; no summary was printed");
    if (batch->unmatched) {
        set_diagnostic_subject("on every host that answered");
        run_filter_matches(whole, batch->unmatched, true);
        set_diagnostic_subject(NULL);
        return EXIT_FAILURE;
    }
    if (options->check)
        answer_check(batch);
    return is_complete || options->check ? 0 : EXIT_FAILURE;
}

int run_batch_across_hosts(struct run_plan *whole)
{
    struct batch batch = {whole, whole->app->hosts};
    struct buffer problem = {0};
    int status = run_start(whole);
    if (status)
        return status;
    if (!create_record_folder(whole, &problem) || !host_set_start(batch.set, &problem))
        return print_problem(EXIT_FAILURE, &problem);

    vector_each(host, &batch.set->hosts)
        vector_push(&batch.members, (struct member){host});
    if (plan_shows_progress(whole))
        batch.progress = progress_begin("reading the recordings:", whole->source);
    batch.findings = host_findings_new(&whole->app->settings.thresholds, batch.members.count);
    batch.deadline_ns = planned_end_ns(whole);
    loop(&batch);
    status = finish(&batch);

    host_findings_free(batch.findings);
    snapshot_unref(batch.unmatched);
    vector_each(member, &batch.members)
        snapshot_unref(member->ahead);
    plan_close_hosts(whole->app); /* first, because the sources use the plans' filters */
    vector_each(member, &batch.members) {
        host_plan_free(&member->plan);
        vector_free(&member->fds);
    }
    vector_free(&batch.members);
    vector_free(&batch.own_fds);
    vector_free(&batch.fds);
    return status;
}
