#include "app/run_plan.h"

#include <sys/stat.h>
#include <unistd.h>

#include "app/host_plan.h"
#include "app/leftovers.h"
#include "log/file_check.h"
#include "sink/alert/alert_sink.h"
#include "sink/bundle/bundle_sink.h"
#include "sink/excerpt.h"
#include "sink/print.h"
#include "sink/progress.h"
#include "sink/report_sink.h"
#include "sink/serve/serve.h"
#include "sink/stream_sink.h"
#include "sink/trace_warnings.h"
#include "source/live.h"
#include "source/recorded_hosts.h"
#include "source/stream.h"

#define DEFAULT_REWIND_SIZE (UINT64_C(8) << 20)
/* How long --bundle samples when nothing else ends the run. Findings need about this long. */
#define BUNDLE_DURATION (6 * SECOND)
/* A command is sampled this often at first, so that a short one gets several samples. */
#define EARLY_INTERVAL (100 * MILLISECOND)
/* With a shorter interval, each sample reads only the job or the processes of -p. */
#define TARGETS_ONLY_BELOW (100 * MILLISECOND)

static bool names_folder(const char *path)
{
    struct stat status;
    return ends_with(path, "/") || (stat(path, &status) == 0 && S_ISDIR(status.st_mode));
}

/* Makes a replay of several hosts a run across hosts, unless its options need one timeline. */
static void split_by_host(struct app *app, struct replay_period period)
{
    const struct options *options = app->options;
    bool into_folder = options->record && names_folder(options->record);
    if (options->info || options->report || (options->record && !into_folder))
        return;
    /* A check must name a host whose recorder has stopped, unless --from has left that host out. */
    struct replay_period listed = period;
    if (options->check && (!options->from || count_recorded_hosts(app->source, period) > 1))
        listed.from_ns = recorded_hosts_began_ns(app->source, period);
    if (count_recorded_hosts(app->source, listed) > (into_folder ? 0 : 1))
        plan_use_hosts(app, recorded_hosts_open(app->source->schema, app->source, listed, period),
                       NULL);
}

static int open_replay(struct app *app, const struct schema *schema, struct buffer *problem)
{
    const struct options *options = app->options;
    struct replay_period period;
    app->source = replay_open(schema, &options->replay, options->info, &app->warnings, problem);
    if (!app->source)
        return EXIT_FAILURE;
    if (!replay_parse_period(app->source, options->from, options->to, &period, problem))
        return EXIT_USAGE;
    app->from_ns = period.from_ns;
    app->to_ns = period.to_ns;
    if (options->check && !options->from)
        period.from_ns = MIN(period.to_ns, replay_last_ns(app->source)) - CHECKED_PERIOD;
    split_by_host(app, period);
    if ((options->from || options->to || options->check) &&
        !replay_set_period(app->source, period, problem))
        return EXIT_FAILURE;
    if (app->hosts)
        return 0;
    /* Totals and peaks would mean nothing for several machines together. */
    const char *adds_up = options->report     ? "--report"
                          : options->check    ? "--check"
                          : options->summary  ? "--summary"
                          : options->every_ns ? "--every"
                                              : NULL;
    if (adds_up)
        return replay_require_one_host(app->source, adds_up, problem) ? 0 : EXIT_FAILURE;
    if (!options->info)
        replay_warn_of_hosts(app->source);
    return 0;
}

static int open_stream(struct app *app, const struct schema *schema, struct buffer *problem)
{
    app->source = stream_open(schema, app->options->replay.items[0], problem);
    app->to_ns = WHOLE_RECORDING.to_ns;
    return app->source ? 0 : EXIT_FAILURE;
}

static int open_live(struct app *app, const struct schema *schema, struct buffer *problem)
{
    app->source = live_open(schema, app->options->sysroot, problem);
    return app->source ? 0 : app->options->sysroot ? EXIT_USAGE : EXIT_FAILURE;
}

int plan_open_source(struct app *app, const struct schema *schema)
{
    struct buffer problem = {0};
    const path_list *replayed = &app->options->replay;
    if (app->options->hosts.count) {
        plan_use_hosts(app, NULL, schema); /* the set needs the settings; see resolve_hosts */
        return 0;
    }
    int status = !replayed->count                      ? open_live(app, schema, &problem)
                 : is_stream_input(replayed->items[0]) ? open_stream(app, schema, &problem)
                                                       : open_replay(app, schema, &problem);
    if (status == 0)
        return 0;
    print_warnings(&app->warnings); /* a skipped file can be the cause of the failure */
    return print_problem(status, &problem);
}

void plan_close_hosts(struct app *app)
{
    if (!app->has_stuck_thread)
        host_set_close(app->hosts);
    app->hosts = NULL;
}

void plan_close_source(struct app *app)
{
    plan_close_hosts(app);
    /* A stuck recorder still uses the source's schema, so then the source is left open. */
    if (app->source && !app->has_stuck_thread)
        app->has_stuck_thread = !app->source->ops->close(app->source);
    app->source = NULL;
}

/* --stacks prints one reading at once, unless the options ask for a period. */
static void plan_stacks(struct run_plan *plan)
{
    struct app *app = plan->app;
    plan->print.tables = "thread_stacks";
    plan->print.format = plan->print.format ? plan->print.format : FORMAT_TEXT;
    app->collect.requested_only = true;
    slots_add(&plan->request.slots, schema_slot(plan->source->schema, "mount_waiters"));
    if (app->filter.scopes.count)
        slots_add(&plan->request.slots, schema_slot(plan->source->schema, "cgroups"));
    if (plan->source->is_finite || plan->count || plan->duration_ns ||
        options_have_results(app->options))
        return;
    plan->count = 1;
    plan->request.interval_ns = SHORTEST_INTERVAL;
}

/* Chooses between the screen, printing, and neither. */
static void choose_output(struct run_plan *plan, const struct options *options)
{
    struct print_choice *print = &plan->print;
    bool has_terminal = isatty(STDOUT_FILENO);
    pid_t foreground = tcgetpgrp(STDOUT_FILENO);
    bool in_background = foreground >= 0 && foreground != getpgrp();
    bool quiet = options_have_results(options) || options->serve || options->redact ||
                 options->check || is_stream_output(options->record) ||
                 ((options->record || options->alert) &&
                  (options->headless || plan->source->is_finite || !has_terminal || in_background));
    if (print->format == FORMAT_NONE &&
        (options->output || (!quiet && (print->tables || !has_terminal))))
        print->format = FORMAT_TEXT;
    if (print->format == FORMAT_TEXT && options->counters.count && !print->tables)
        print->tables =
            options->scopes.count ? "cgroups,processes,counters" : "system,processes,counters";
    if (print->format == FORMAT_CSV && options->counters.count && !print->tables &&
        !print->columns && !print->sort)
        print->tables = "counters";
    plan->has_screen = print->format == FORMAT_NONE && !quiet;
    plan->waits_for_containers = print->format == FORMAT_NONE && !options->report &&
                                 !options->bundle.archive && !options->check &&
                                 !(options->record && plan->source->is_finite);
    plan->first_table = options->traces.count     ? "traces"
                        : options->counters.count ? "counters"
                                                  : NULL;
}

/* `sink` is NULL if its constructor failed. */
static bool add_sink(struct run_plan *plan, struct sink *sink)
{
    if (sink)
        vector_push(&plan->sinks, sink);
    return sink != NULL;
}

/* When nothing is printed, --tables and --columns are still checked, and still collected. */
static bool request_named_tables(struct run_plan *plan, struct buffer *problem)
{
    struct printer printer;
    bool valid =
        printer_init(&printer, plan->source->schema, &plan->print, plan->context.filter, problem);
    printer_request(&printer, &plan->request);
    printer_free(&printer);
    return valid;
}

static struct sink *new_bundle_sink(struct run_plan *plan, struct buffer *problem)
{
    struct bundle_options bundle = plan->app->options->bundle;
    const struct size_option *core_size = &plan->app->options->core_size;
    bundle.sysroot = plan->app->options->sysroot;
    bundle.is_redacted = plan->app->options->redact;
    bundle.core_size = core_size->given ? core_size->bytes : DEFAULT_CORE_SIZE;
    plan->app->collect.periodic_stacks = !plan->print.stacks;
    return bundle_sink_new(&plan->context, &bundle, problem);
}

static struct sink *new_check_sink(struct run_plan *plan)
{
    struct app *app = plan->app;
    bool is_finite = plan->source->is_finite;
    struct check_options check = {
        .thresholds = &app->settings.thresholds,
        .from_ns = app->from_ns,
        .to_ns = MIN(app->to_ns, clock_ns(CLOCK_REALTIME)),
        .duration_ns = plan->duration_ns,
        .ends_run = !is_finite && !plan->count && !plan->duration_ns,
        .doubt = app->settings_fault,
    };
    return check_sink_new(&plan->context, check, &app->check);
}

/* It comes last, so that the other sinks' files are complete while it waits for its command. */
static void add_alert_sink(struct run_plan *plan)
{
    const struct options *options = plan->app->options;
    struct alert_command command = {options->alert,
                                    options->alert_timeout_ns ? options->alert_timeout_ns
                                                              : DEFAULT_ALERT_TIMEOUT,
                                    &plan->app->saved_state};
    const struct run_plan *whole = plan->app->whole;
    if (!options->alert)
        return;
    plan->alerts = whole ? alert_sink_of_host(&plan->context, whole->alerts)
                         : alert_sink_new(&plan->context, command);
    add_sink(plan, plan->alerts);
}

static struct sink *new_printing_sink(struct run_plan *plan, struct buffer *problem)
{
    const struct options *options = plan->app->options;
    struct period_choice period = {&plan->print, options->output, chosen_grouping(plan->app)};
    if (options->summary)
        return summary_sink_new(&plan->context, &period, plan->baseline, problem);
    if (plan->every_ns)
        return every_sink_new(&plan->context, &period, plan->every_ns, options->count, problem);
    return print_sink_new(&plan->context, &plan->print, options->output, problem);
}

static struct sink *new_recording_sink(struct run_plan *plan, struct buffer *problem)
{
    const struct options *options = plan->app->options;
    if (is_stream_output(options->record))
        return stream_sink_new(&plan->context, options->record, options->takes_requests, problem);
    if (plan->source->is_finite)
        return excerpt_sink_new(&plan->context, options->record);
    return record_sink_new(&plan->context, options->record, options->rotation);
}

/* Samples that are printed on the terminal show the progress themselves. */
bool plan_shows_progress(const struct run_plan *plan)
{
    const struct options *options = plan->app->options;
    return plan->source->is_finite && (plan->print.format == FORMAT_NONE || options->summary ||
                                       options->output || !isatty(STDOUT_FILENO));
}

/* The sinks are started, given each sample and finished in this order. */
static bool add_batch_sinks(struct run_plan *plan, struct buffer *problem)
{
    const struct options *options = plan->app->options;
    const struct print_choice *print = &plan->print;
    struct sink_context *context = &plan->context;
    struct serve_options serve = {options->serve, print->tables, (size_t)print->top,
                                  options->serve_commands};

    if (plan_shows_progress(plan) && !plan->app->host)
        add_sink(plan, progress_sink_new(context));
    if (print->format == FORMAT_NONE ? !request_named_tables(plan, problem)
                                     : !add_sink(plan, new_printing_sink(plan, problem)))
        return false;
    if (context->traces->count)
        add_sink(plan, trace_warnings_new(
                           context, prints_trace_totals(plan->app, print->format) ? print : NULL));
    if (options->command || options->report)
        add_sink(plan, report_sink_new(context, options->report, print->ascii));
    if (options->bundle.archive && !add_sink(plan, new_bundle_sink(plan, problem)))
        return false;
    if (options->serve && !add_sink(plan, serve_sink_new(context, &serve, problem)))
        return false;
    if (options->record && !add_sink(plan, new_recording_sink(plan, problem)))
        return false;
    if (options->check)
        add_sink(plan, new_check_sink(plan));
    add_alert_sink(plan);
    return true;
}

/* Each host gets its sinks when it answers. A printing sink is made here only to check options. */
static bool add_shared_sinks(struct run_plan *plan, struct buffer *problem)
{
    add_alert_sink(plan);
    if (plan->print.format == FORMAT_NONE)
        return request_named_tables(plan, problem);
    struct sink *trial = new_printing_sink(plan, problem);
    if (!trial)
        return false;
    trial->ops->finish(trial, RUN_EMPTY, problem);
    plan->output = shared_output_new(&plan->context, plan->app->options->output, &plan->print,
                                     plan->app->hosts);
    vector_insert(&plan->sinks, 0, &plan->output->output.sink);
    return true;
}

static void join_whole_run(struct run_plan *plan, struct run_plan *whole)
{
    plan->print.host = plan->context.host = plan->app->host->name;
    plan->context.shared_output = whole->output;
    plan->print.shared = whole->output ? &whole->output->print : NULL;
}

static void add_screen_sinks(struct run_plan *plan)
{
    const struct options *options = plan->app->options;
    if (source_can_seek(plan->source))
        return;
    if (!plan->app->hosts) { /* otherwise each host gets its own */
        plan->screen_recording = screen_recording_new(
            &plan->context, options->record, options->rotation,
            options->rewind.given ? options->rewind.bytes : DEFAULT_REWIND_SIZE);
        add_sink(plan, &plan->screen_recording->sink);
    }
    add_alert_sink(plan);
}

/* For a command, a summary, a report or a bundle. */
static void choose_timing(struct run_plan *plan)
{
    const struct options *options = plan->app->options;
    int64_t interval_ns = plan->request.interval_ns;
    bool has_end = options->command || plan->count || plan->duration_ns || plan->source->is_finite;
    plan->app->collect.targets_only =
        interval_ns < TARGETS_ONLY_BELOW && (options->command || options->pids.count);
    if (options->command && !options->interval_ns && plan->print.format == FORMAT_NONE &&
        interval_ns > EARLY_INTERVAL)
        plan->early_interval_ns = EARLY_INTERVAL;
    if (options->bundle.archive && !has_end)
        plan->duration_ns = BUNDLE_DURATION;
    else if (!has_end && !plan->app->host && isatty(STDERR_FILENO))
        print_diagnostic(0, "sampling until Ctrl-C; use -n or --duration to set an end");
}

static int choose_where_tables(struct run_plan *plan)
{
    const struct print_choice *print = &plan->print;
    const struct options *options = plan->app->options;
    bool is_about_findings =
        options->check || (options->alert && print->format == FORMAT_NONE && !plan->has_screen &&
                           !options->record && !options->serve && !options_have_results(options));
    if (is_about_findings)
        return resolve_where(plan->app, "findings,finding_changes,events", false);
    /* A condition such as user!=root chooses the processes to add up, not rows of `usage`. */
    if (options->summary || options->by.given)
        return resolve_where(plan->app, options->print.tables, true);
    bool uses_every_table =
        print->format == FORMAT_NONE || (print->format == FORMAT_JSON && !print->tables);
    return resolve_where(plan->app, print->tables, uses_every_table);
}

void warn_on_stderr(void *unused, const char *message)
{
    print_diagnostic(0, "%s", message);
}

int plan_create(struct run_plan *plan, struct app *app)
{
    const struct options *options = app->options;
    struct buffer problem = {0};
    *plan = (struct run_plan){
        .app = app,
        .source = app->source,
        .context = {app->source, &app->filter, &app->collect.traces, app->settings.interval_ns,
                    .signal_fd = -1, .warn = warn_on_stderr},
        .print = options->print,
        .request = {.interval_ns = app->settings.interval_ns},
        .count = options->count,
        .duration_ns = options->duration_ns,
    };
    plan->print.ascii = app->ascii;
    if (app->host)
        join_whole_run(plan, app->whole);
    if (options->print.stacks)
        plan_stacks(plan);
    plan_period(plan);
    choose_output(plan, options);
    /* A bundle reads stacks at its own times, and can be told not to. */
    app->collect.has_screen = plan->has_screen;
    app->collect.keeps_evidence = (plan->has_screen || options->record || options->summary ||
                                   options_have_results(options)) &&
                                  !options->bundle.archive;
    /* The exporter's unit forbids reading process memory, because the exporter faces the network.
     */
    app->collect.ignores_jobs = (options->serve && !options->record && !options->alert) ||
                                !module_is_on(&options->bundle, "stacks");
    leftovers_predict(options, app->hosts != NULL, &plan->new_paths);
    int status = resolve_traces(app, &plan->print, &plan->table_names);
    if (status == 0)
        status = choose_where_tables(plan);
    if (status == 0 && options->compare)
        status = plan_open_baseline(plan);
    if (status)
        return status;
    if (plan->has_screen) {
        add_screen_sinks(plan);
        return 0;
    }

    print_warnings(&app->warnings);
    if (options->command && !plan->source->root->own_pids)
        return print_diagnostic(EXIT_USAGE,
                                "a command cannot be followed through a /proc of another pid "
                                "namespace; mount this namespace's /proc, or leave out --sysroot");
    if (options->redact && !app->hosts)
        plan->redactor =
            redactor_new(plan->source->schema, &app->settings.thresholds, &app->filter);
    if (!(app->hosts ? add_shared_sinks : add_batch_sinks)(plan, &problem))
        return print_problem(EXIT_USAGE, &problem);
    if (options_have_results(options) || options->summary)
        choose_timing(plan);
    return 0;
}
