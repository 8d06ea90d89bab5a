#include <locale.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "app/app.h"
#include "app/leftovers.h"
#include "backends/accelerator/vendors/vendor_process.h"
#include "backends/common/users.h"
#include "config/settings_file.h"
#include "config/theme_files.h"
#include "util/parse.h"
#include "util/unicode.h"

static void prepare_process(struct app *app)
{
    save_process_state(&app->saved_state);
    signal(SIGCHLD, SIG_DFL);
    /* Characters follow the locale; numbers and messages never do. */
    setlocale(LC_CTYPE, "");
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = MAX(files.rlim_cur, MIN(files.rlim_max, 65536));
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

/* The options that print something and leave. Returns whether there was one. */
static bool answer_question(const struct app *app)
{
    const struct options *options = &app->options;
    struct buffer out = {0};
    string_vector themes = {0};
    if (options->help)
        options_help(&out);
    else if (options->version)
        buffer_printf(&out, "hwtop %s\n", HWTOP_VERSION);
    else if (options->list_columns)
        print_column_list(app->schema, options->print.format, &out);
    else if (options->list_themes)
        theme_names(&themes);
    vector_each(name, &themes) {
        add_displayable(&out, *name, !locale_is_utf8());
        buffer_add_char(&out, '\n');
    }
    bool answered = out.length > 0;
    fd_write_all(STDOUT_FILENO, out.bytes, out.length);
    strings_free(&themes);
    buffer_free(&out);
    return answered;
}

static void load_settings(struct app *app)
{
    struct options *options = &app->options;
    char *directory = config_directory();
    if (options->config)
        app->settings_path = xstrdup(options->config);
    else if (directory)
        app->settings_path = xformat("%s/hwtop.ini", directory);
    free(directory);

    /* It is no error, because the screen creates the file when a setting is changed. */
    if (options->config && access(options->config, F_OK) < 0 && errno == ENOENT)
        vector_push(
            &app->warnings,
            xformat("--config: %s does not exist; using the default settings", options->config));
    settings_load(&app->settings, app->settings_path, app->schema, &app->warnings);
    if (options->interval_ns)
        app->settings.interval_ns = options->interval_ns;
    options->print.ascii |= !locale_is_utf8();
    app->settings.switches[SWITCH_ASCII] |= options->print.ascii;
}

/* False if --theme names none. */
static bool load_theme(struct app *app)
{
    const char *no_color = getenv("NO_COLOR"), *asked = app->options.theme;
    if (asked || (no_color && *no_color))
        FORMAT(app->settings.theme, "%s", asked ? asked : "monochrome");
    return theme_load(&app->theme, asked ? asked : app->settings.theme, &app->warnings) || !asked;
}

static int open_machine(struct app *app)
{
    const char *sysroot = app->options.sysroot;
    int result = sysroot_open(&app->root, sysroot);
    if (result < 0)
        return print_error(sysroot ? EXIT_USAGE : EXIT_FAILURE, "%scannot open %s/proc: %s",
                           sysroot ? "--sysroot: " : "", sysroot ? sysroot : "", strerror(-result));
    return 0;
}

static bool choose_user(struct app *app, const char *user)
{
    struct chosen_user *chosen = vector_push(&app->filter.users, (struct chosen_user){0});
    if (!app->log)
        return user_id(&app->root, user, &chosen->uid);
    if (!parse_integer(user, 0, UINT32_MAX, &chosen->uid))
        chosen->name = user;
    return true;
}

/* Prints, unless it has a screen to draw on or is only to record. */
static bool choose_screen(struct options *options)
{
    struct print_choice *print = &options->print;
    bool has_terminal = isatty(STDOUT_FILENO);
    pid_t foreground = tcgetpgrp(STDOUT_FILENO);
    bool has_consumer =
        options->command || options->report || options->bundle.archive || options->serve;
    bool quiet =
        has_consumer || (options->record && (options->headless || !has_terminal ||
                                             (foreground >= 0 && foreground != getpgrp())));
    if (print->format == FORMAT_NONE &&
        (options->output || (!quiet && (print->tables || !has_terminal))))
        print->format = FORMAT_TEXT;
    if (print->format == FORMAT_TEXT && options->counters.count && !print->tables)
        print->tables =
            options->scopes.count ? "cgroups,processes,counters" : "system,processes,counters";
    if (print->format == FORMAT_CSV && options->counters.count && !print->tables &&
        !print->columns && !print->sort)
        print->tables = "counters";
    return print->format == FORMAT_NONE && !quiet;
}

static int run(struct app *app)
{
    struct options *options = &app->options;
    int status = options->replay.count ? open_replay(app) : open_machine(app);
    if (status || options->info)
        return status ? status : run_info(app);
    if (options->list_counters)
        return list_counters(app);
    if (options->list_traces)
        return list_traces(app);
    if (options->counters.count && !app->log && resolve_counters(app))
        return EXIT_USAGE;

    vector_copy(&app->filter.pids, &options->pids);
    vector_copy(&app->filter.scopes, &options->scopes);
    vector_copy(&app->filter.names, &options->names);
    vector_each(user, &options->users)
        if (!choose_user(app, *user))
            return print_error(EXIT_USAGE, "-u, --user: there is no user '%s'", *user);
    app->collect = (struct collect_config){&app->filter, &app->events, &app->settings.thresholds,
                                           .real_time = options->real_time};
    load_settings(app);
    app->first_table = options->counters.count ? "counters" : NULL;
    if (!load_theme(app))
        return print_error(EXIT_USAGE, "--theme: %s", app->warnings.items[app->warnings.count - 1]);

    if (options->doctor)
        return run_doctor(app);
    if (app->log)
        app->replay_findings = replay_findings_new(&app->log->timeline, &app->settings.thresholds);
    bool has_screen = choose_screen(options);
    leftovers_predict(options, &app->new_paths);
    status = resolve_traces(app);
    return status ? status : has_screen ? run_screen(app) : run_printing(app);
}

int main(int argc, char **argv)
{
    if (argc > 1 && equals(argv[1], VENDOR_PROCESS_OPTION)) {
        vendor_process_run(argc == 3 ? argv[2] : "");
        return print_error(EXIT_USAGE, VENDOR_PROCESS_OPTION " is for hwtop's own use");
    }

    struct app app = {.root = {.fd = -1, .proc = -1}, .signal_fd = -1};
    struct buffer problem = {0};
    int status = 0;
    prepare_process(&app);
    app.schema = app.own_schema = backends_schema();

    if (!options_parse(&app.options, argc, argv, &problem))
        status = print_error(EXIT_USAGE, "%s (see --help)", problem.bytes);
    else if (!answer_question(&app))
        status = run(&app);

    app.has_stuck_thread |= !sampler_stop(app.sampler);
    int recorded = app_end_recorder(&app, &app.recorder);
    status = status ? status : recorded;
    if (job_could_not_start(app.job) || app.matched_nothing || (status && !app.samples))
        leftovers_remove(&app.new_paths);
    status = job_finish(app.job, status);
    if (app.has_stuck_thread)
        _exit(status);
    file_close(&app.signal_fd);
    sysroot_close(&app.root);
    filter_free(&app.filter);
    groups_free(&app.events);
    forget_traces(&app);
    strings_free(&app.warnings);
    strings_free(&app.new_paths);
    settings_free(&app.settings);
    free(app.settings_path);
    replay_findings_free(app.replay_findings);
    log_free(app.log);
    schema_free(app.own_schema);
    options_free(&app.options);
    buffer_free(&problem);
    return status;
}
