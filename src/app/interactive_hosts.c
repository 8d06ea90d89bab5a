/*
 * The event loop of a run across hosts with a screen. It shows either the pages that list the
 * hosts, or the usual screen of one host. A host that is not open is asked only for what those
 * pages need.
 */
#include "app/host_plan.h"
#include "app/interactive.h"
#include "findings/hosts/host_findings.h"
#include "sink/alert/alert_sink.h"
#include "source/host_tables.h"
#include "source/hosts_timeline.h"
#include "ui/term/terminal.h"

/* The hosts' samples come at different moments. One drawing shows all that came in this time. */
#define LIST_REDRAW_PERIOD (250 * MILLISECOND)
/* The time that a host has been down is counted in seconds. */
#define LONGEST_REDRAW_PERIOD SECOND
#define LATE_AFTER (3 * SECOND) /* beyond the interval */
/* The host that was opened last has the whole --rewind size. Each other host has one part. */
#define REWIND_PARTS 16

struct member {
    struct screen_run screen; /* first, because it is the context of the ui's callbacks */
    const struct host *host;
    struct host_plan plan;
    bool has_plan, was_down;
    int status; /* of starting the plan */
    struct snapshot *latest;
    uint64_t rewind_size;
    size_t first_fd; /* in the polled list: its source's, and then those of its sinks */
};

struct hosts_run {
    struct screen_run list; /* first, for the same reason */
    struct screen_session session;
    struct run_plan *whole;
    struct host_set *set;
    struct member *members; /* one for each host */
    struct schema *schema;  /* of the list */
    struct filter no_filter;
    struct host_findings *findings;
    struct log *no_history; /* a live list has no timeline of its own */

    struct member *open, *opened_last; /* `open` is NULL while the list is shown */
    size_t chosen;                     /* the host that a key has asked for */
    bool opens_only_host;              /* as soon as it has a sample */
    bool has_news;                     /* for the list, since its last drawing */
    int64_t drawn_ns, idle_ns, interval_ns;
    uint64_t sequence;
};

// NOLINTBEGIN(bugprone-macro-parentheses): `member` is a name being declared
#define members_each(member, run)                \
    for (struct member *member = (run)->members; \
         member < (run)->members + (run)->set->hosts.count; member++)
// NOLINTEND(bugprone-macro-parentheses)

static struct screen_run *shown_screen(struct hosts_run *run)
{
    return run->open ? &run->open->screen : &run->list;
}

static bool is_open(const struct hosts_run *run, const struct member *member)
{
    return run->open && member == run->open;
}

static bool is_running(const struct member *member)
{
    return member->has_plan && member->status == 0;
}

static void choose_host(void *list, size_t index)
{
    struct hosts_run *run = list;
    run->chosen = index;
    run->list.is_left = true;
}

static void leave_host(void *screen)
{
    ((struct screen_run *)screen)->is_left = true;
}

/* A recording, and the command of --alert, need all the tables. */
static void request_overview(struct hosts_run *run, struct member *member)
{
    const struct options *options = run->whole->app->options;
    if (is_running(member) && source_takes_requests(member->host->source))
        run_request(&member->plan.plan,
                    &(struct request){run->whole->app->settings.interval_ns,
                                      overview_slots(member->host->source->schema),
                                      .nothing_else = !options->alert});
}

static void limit_rewind(struct member *member, uint64_t parts)
{
    struct screen_recording *recording = member ? member->plan.plan.screen_recording : NULL;
    if (recording)
        rewind_set_limit(&recording->rewind, member->rewind_size / parts);
}

static void start_member(struct hosts_run *run, struct member *member)
{
    struct run_plan *plan = &member->plan.plan;
    struct buffer ignored = {0}; /* only a recording of another host may have a chosen column */
    member->has_plan = true;
    member->status = host_plan_start(&member->plan, run->whole, member->host);
    if (member->status) {
        terminal_resync(); /* the error was printed over the screen */
        return;
    }
    screen_prepare(&member->screen, plan, &run->session, &ignored);
    buffer_free(&ignored);
    member->screen.setup.host.leave = leave_host;
    if (!plan->screen_recording)
        return;
    member->screen.setup.remote = "ssh";
    member->rewind_size = plan->screen_recording->rewind.limit;
    plan->screen_recording->ui = run->list.ui;
    limit_rewind(member, REWIND_PARTS);
    request_overview(run, member);
}

static void follow_hosts(struct hosts_run *run)
{
    members_each(member, run) {
        const struct host *host = member->host;
        if (host->source && !member->has_plan)
            start_member(run, member);
        if (host_is_down(host) != member->was_down && run->whole->alerts)
            alert_sink_note_host(run->whole->alerts, host->name, &host->reason);
        run->has_news |= host_is_down(host) != member->was_down;
        member->was_down = host_is_down(host);
    }
}

static struct host_reading read_host(const struct hosts_run *run, const struct member *member)
{
    const struct host *host = member->host;
    int64_t now_ns = monotonic_ns();
    if (member->status)
        return (struct host_reading){host->name, HOST_DOWN,
                                     .cause = member->plan.last_warning.bytes};
    if (host_is_down(host))
        return (struct host_reading){host->name,
                                     HOST_DOWN,
                                     .cause = host->reason.sentence,
                                     .fix = host->reason.fix,
                                     now_ns - host->down_since_ns,
                                     host->retry_ns ? MAX(host->retry_ns - now_ns, 1) : 0};
    if (!member->latest)
        return (struct host_reading){host->name, HOST_CONNECTING};
    int64_t age_ns = now_ns - (member->latest->time_ns + host->source->monotonic_offset_ns);
    if (age_ns > run->interval_ns + LATE_AFTER)
        return (struct host_reading){host->name, HOST_LATE, .lasted_ns = age_ns};
    return (struct host_reading){host->name, HOST_UP, member->latest, host->clock_offset_ns};
}

static void update_list(struct hosts_run *run)
{
    size_t count = run->set->hosts.count;
    struct host_reading *readings = xcalloc(count, sizeof *readings);
    uint64_t recorded_bytes = 0;
    bool records = false;
    for (size_t i = 0; i < count; i++) {
        const struct screen_recording *recording =
            is_running(&run->members[i]) ? run->members[i].plan.plan.screen_recording : NULL;
        readings[i] = read_host(run, &run->members[i]);
        records |= recording && recording->recorder;
        recorded_bytes += recording ? recording->recorded_bytes : 0;
    }
    struct snapshot *snapshot = host_tables_new(run->schema, readings, count);
    snapshot->sequence = run->sequence++;
    snapshot->wall_ns = clock_ns(CLOCK_REALTIME);
    snapshot->time_ns = monotonic_ns();
    snapshot->interval_ns = LONGEST_REDRAW_PERIOD;
    ui_show(run->list.ui, snapshot);
    ui_set_recording(run->list.ui, records, recorded_bytes);
    snapshot_unref(snapshot);
    free(readings);
}

static void follow_recordings(struct hosts_run *run)
{
    members_each(member, run)
        if (is_running(member))
            member->host->source->ops->refresh(member->host->source);
}

static void show_outage(const struct member *member)
{
    const struct host *host = member->host;
    struct buffer text = {0};
    buffer_clear(&text);
    if (host_is_down(host))
        buffer_printf(&text, "%s is down, and these figures are old: %s. hwtop keeps trying.%s%s",
                      host->name, host->reason.sentence, host->reason.fix[0] ? " Try: " : "",
                      host->reason.fix);
    ui_set_outage(member->screen.ui, text.bytes);
    buffer_free(&text);
}

static void draw(struct hosts_run *run)
{
    struct screen_run *shown = shown_screen(run);
    if (run->interval_ns != run->whole->app->settings.interval_ns) {
        run->interval_ns = run->whole->app->settings.interval_ns;
        members_each(member, run)
            if (!is_open(run, member))
                request_overview(run, member);
    }
    if (run->open) {
        show_outage(run->open);
        screen_draw(shown);
    } else {
        (run->set->is_finite ? follow_recordings : update_list)(run);
        ui_draw(shown->ui);
    }
    run->has_news = false;
    run->drawn_ns = monotonic_ns();
    run->idle_ns = screen_idle_ms(shown) * MILLISECOND;
}

static void open_host(struct hosts_run *run, struct member *member)
{
    struct screen_run *screen = &member->screen;
    if (member->latest && run->opened_last != member) {
        limit_rewind(run->opened_last, REWIND_PARTS);
        limit_rewind(member, 1);
    }
    run->open = run->opened_last = member;
    screen_show(screen);
    connect_sinks(run->whole, screen->ui);
    if (!member->latest) {
        ui_go_to_time(screen->ui, ui_shown_time(run->list.ui));
        return;
    }
    member->plan.plan.screen_recording->ui = screen->ui;
    ui_set_monotonic_offset(screen->ui, screen->source->monotonic_offset_ns);
    ui_catch_up(screen->ui, member->latest);
}

static void close_host(struct hosts_run *run)
{
    struct member *member = run->open;
    struct screen_recording *recording = member->plan.plan.screen_recording;
    if (recording) {
        recording->ui = run->list.ui;
        log_rest(recording->rewind.log);
    } else {
        ui_go_to_time(run->list.ui, ui_shown_time(member->screen.ui));
    }
    connect_sinks(run->whole, run->list.ui);
    screen_hide(&member->screen);
    run->open = NULL;
    request_overview(run, member);
}

/* A host that is down can still be opened, to see its last minutes. */
static void open_chosen_host(struct hosts_run *run)
{
    struct member *member = &run->members[run->chosen];
    bool retries = host_is_down(member->host) && run->set->ops->retry;
    if (retries)
        run->set->ops->retry(run->set, run->chosen);
    if (is_running(member) && (member->latest || run->set->is_finite))
        open_host(run, member);
    else
        ui_say(run->list.ui, retries ? "Trying %s again" : "%s has given no sample",
               member->host->name);
}

/* Keys that were typed ahead go to the new screen, once it has been drawn. */
static bool change_screens(struct hosts_run *run)
{
    while (shown_screen(run)->is_left) {
        shown_screen(run)->is_left = run->opens_only_host = false;
        (run->open ? close_host : open_chosen_host)(run);
        draw(run);
        if (!screen_handle_keys(shown_screen(run)))
            return false;
    }
    return true;
}

/* Returns whether there was a sample. */
static bool take_sample(struct hosts_run *run, struct member *member)
{
    struct sample_source *source = member->host->source;
    struct snapshot *sample = source->ops->take(source);
    if (!sample)
        return false;
    member->plan.plan.context.taken_ns = clock_ns(CLOCK_REALTIME);
    snapshot_unref(member->latest);
    member->latest =
        host_findings_add(run->findings, (size_t)(member - run->members), member->host->name,
                          sample, member->plan.plan.context.taken_ns);
    snapshot_unref(sample);
    screen_take(&member->screen, member->latest);
    run->list.is_over |= member->screen.is_over;
    run->has_news = true;
    return true;
}

static void list_fds(struct hosts_run *run, pollfd_vector *fds)
{
    screen_begin_fds(&run->list, fds);
    members_each(member, run) {
        member->first_fd = is_running(member) ? fds->count : 0;
        if (!member->first_fd)
            continue;
        vector_push(fds, (struct pollfd){member->host->source->ready_fd, POLLIN, 0});
        run_add_sink_fds(&member->plan.plan, fds);
    }
    vector_push(fds, (struct pollfd){run->set->ready_fd, POLLIN, 0});
}

/* Returns whether the open host has a new sample. */
static bool update_members(struct hosts_run *run, const pollfd_vector *fds)
{
    bool has_shown_sample = false;
    members_each(member, run) {
        struct run_plan *plan = &member->plan.plan;
        if (!member->first_fd)
            continue;
        if (fds->items[member->first_fd].revents && take_sample(run, member))
            has_shown_sample |= is_open(run, member);
        pollfd_vector own = {fds->items + member->first_fd, 1 + plan->sinks.count * SINK_FDS};
        run->list.is_over |= run_update_sinks(plan, &own);
    }
    return has_shown_sample;
}

static int64_t next_drawing_ns(const struct hosts_run *run)
{
    bool is_list_outdated = !run->open && (run->has_news || run->set->is_finite);
    return run->drawn_ns +
           MIN(run->idle_ns, is_list_outdated ? LIST_REDRAW_PERIOD : LONGEST_REDRAW_PERIOD);
}

static void loop(struct hosts_run *run, pollfd_vector *fds)
{
    follow_hosts(run);
    if (run->set->is_finite)
        run->list.setup.timeline =
            hosts_timeline_new(run->set, run->schema, &run->whole->app->settings.thresholds);
    screen_show(&run->list);
    if (run->set->is_finite)
        ui_go_to_time(run->list.ui, TIME_LIMIT);
    screen_show_warnings(&run->list);
    connect_sinks(run->whole, run->list.ui);
    draw(run);
    while (!run->list.is_over) {
        list_fds(run, fds);
        size_t set_fd = fds->count - 1;
        run_add_sink_fds(run->whole, fds);
        int64_t wait_ns = MAX(next_drawing_ns(run) - monotonic_ns(), 0);
        bool must_draw =
            screen_wait(shown_screen(run), fds, (int)((wait_ns + MILLISECOND - 1) / MILLISECOND));
        if (!screen_handle_input(shown_screen(run), fds) || !change_screens(run))
            return;
        must_draw |= update_members(run, fds) || screen_has_input(fds);
        if (fds->items[set_fd].revents)
            host_set_update(run->set);
        follow_hosts(run);
        run->list.is_over |= run_update_sinks(run->whole, fds);
        if (run->opens_only_host && run->members->latest) {
            run->opens_only_host = false;
            open_host(run, run->members);
            must_draw = true;
        }
        if (must_draw || monotonic_ns() >= next_drawing_ns(run))
            draw(run);
    }
}

static void prepare_list(struct hosts_run *run)
{
    struct ui_setup *setup = &run->list.setup;
    run->schema = host_schema_new(run->whole->source->schema);
    run->no_history = log_new(run->schema);
    vector_free(&setup->columns);
    *setup = (struct ui_setup){
        .schema = run->schema,
        .settings = setup->settings,
        .keymap = setup->keymap,
        .host = setup->host,
        .timeline = &run->no_history->timeline,
        .recording = run->set->is_finite ? "" : NULL,
        .remote = run->set->is_finite ? NULL : "ssh",
        .lists_hosts = true,
        .filter = &run->no_filter,
    };
    setup->host.open_host = choose_host;
}

/* Returns an exit status. */
static int finish(struct hosts_run *run)
{
    int status = 0;
    connect_sinks(run->whole, NULL);
    members_each(member, run)
        screen_hide(&member->screen);
    screen_hide(&run->list);
    session_close(&run->session);
    if (run->set->is_finite)
        hosts_timeline_free(run->list.setup.timeline);
    host_findings_free(run->findings);
    members_each(member, run) {
        snapshot_unref(member->latest);
        if (member->has_plan && host_plan_finish(&member->plan, member->status))
            status = EXIT_FAILURE;
    }
    size_t count = run->set->hosts.count;
    plan_close_hosts(run->whole->app); /* first, because the sources use the plans' filters */
    for (size_t i = 0; i < count; i++) {
        screen_free(&run->members[i].screen);
        host_plan_free(&run->members[i].plan);
    }
    free(run->members);
    log_free(run->no_history);
    schema_free(run->schema);
    return status;
}

/* Returns an exit status. */
static int start(struct hosts_run *run)
{
    struct buffer problem = {0};
    if (!screen_prepare(&run->list, run->whole, &run->session, &problem))
        return print_problem(EXIT_USAGE, &problem);
    int status = run_start(run->whole);
    if (status)
        return status;
    if (!create_record_folder(run->whole, &problem) || !host_set_start(run->set, &problem))
        return print_problem(EXIT_FAILURE, &problem);
    return session_open(&run->session);
}

int run_screen_across_hosts(struct run_plan *whole)
{
    struct hosts_run run = {.session = {whole->app}, .whole = whole, .set = whole->app->hosts};
    size_t count = run.set->hosts.count;
    pollfd_vector fds = {0};
    int status = start(&run);
    if (status == 0) {
        prepare_list(&run);
        run.members = xcalloc(count, sizeof *run.members);
        for (size_t i = 0; i < count; i++)
            run.members[i].host = &run.set->hosts.items[i];
        run.findings = host_findings_new(&whole->app->settings.thresholds, count);
        run.opens_only_host = count == 1;
        loop(&run, &fds);
        status = finish(&run);
    }
    screen_free(&run.list);
    vector_free(&fds);
    return status;
}
