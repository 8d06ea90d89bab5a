#include <locale.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "app/run.h"
#include "backends/accelerator/vendors/vendor_process.h"
#include "backends/common/process_memory.h"
#include "backends/common/users.h"
#include "backends/process/iterator_reader.h"
#include "config/settings_file.h"
#include "config/theme_files.h"
#include "ui/term/rebinding.h"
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

/* Handles the options that need no source. Returns whether one was given. */
static bool print_help_or_list(const struct options *options, const struct schema *schema)
{
    struct buffer out = {0};
    string_vector themes = {0};
    if (options->help)
        options_help(&out);
    else if (options->version)
        buffer_printf(&out, "hwtop %s\n", HWTOP_VERSION);
    else if (options->list_columns)
        print_column_list(schema, options->print.format, &out);
    else if (options->list_themes)
        theme_names(&themes);
    vector_each(name, &themes) {
        add_displayable(&out, *name, !locale_is_utf8());
        buffer_add_char(&out, '\n');
    }
    bool printed = out.length > 0;
    fd_write_all(STDOUT_FILENO, out.bytes, out.length);
    strings_free(&themes);
    buffer_free(&out);
    return printed;
}

static void load_settings(struct app *app)
{
    const struct options *options = app->options;
    char *directory = config_directory();
    if (options->config)
        app->settings_path = xstrdup(options->config);
    else if (directory)
        app->settings_path = xformat("%s/hwtop.ini", directory);
    free(directory);

    size_t earlier_warnings = app->warnings.count;
    /* A missing file is no error, because the screen creates the file when a setting is changed. */
    if (options->config && access(options->config, F_OK) < 0 && errno == ENOENT)
        vector_push(
            &app->warnings,
            xformat("--config: %s does not exist; using the default settings", options->config));
    settings_load(&app->settings, app->settings_path, app->source->schema, &app->warnings);
    if (app->warnings.count > earlier_warnings)
        app->settings_fault = app->warnings.items[earlier_warnings];
    process_memory_allow(app->settings.switches[SWITCH_READ_MEMORY]);
    task_iterator_allow(app->settings.switches[SWITCH_TASK_ITERATOR]);
    if (options->interval_ns || options->check)
        app->settings.interval_ns = options->interval_ns ? options->interval_ns : SECOND;
    app->ascii = options->print.ascii || !locale_is_utf8();
    app->settings.switches[SWITCH_ASCII] |= app->ascii;
    app->settings.switches[SWITCH_TREE] |= options->tree;
    app->settings.switches[SWITCH_MOUSE] &= !options->no_mouse;
}

/* A theme that cannot be loaded is an error if --theme names it, and otherwise a warning. */
static int load_theme(struct app *app)
{
    const char *no_color = getenv("NO_COLOR"), *asked = app->options->theme;
    if (asked || (no_color && *no_color))
        FORMAT(app->settings.theme, "%s", asked ? asked : "monochrome");
    struct buffer problem = {0};
    int status = 0;
    if (!theme_load(&app->theme, asked ? asked : app->settings.theme, &app->warnings, &problem)) {
        if (asked)
            status = print_diagnostic(EXIT_USAGE, "--theme: %s", problem.bytes);
        else
            vector_push(&app->warnings, xstrdup(problem.bytes));
    }
    buffer_free(&problem);
    return status;
}

/* Without the machine's files, a name is matched against the user names in the samples. */
static bool choose_user(struct app *app, const char *user)
{
    struct chosen_user *chosen = vector_push(&app->filter.users, (struct chosen_user){0});
    if (app->source->root)
        return user_id(app->source->root, user, &chosen->uid);
    if (!parse_integer(user, 0, UINT32_MAX, &chosen->uid))
        chosen->name = user;
    return true;
}

static int build_filter(struct app *app)
{
    const struct options *options = app->options;
    vector_copy(&app->filter.pids, &options->pids);
    vector_copy(&app->filter.scopes, &options->scopes);
    vector_copy(&app->filter.names, &options->names);
    vector_each(user, &options->users)
        if (!choose_user(app, *user))
            return print_diagnostic(EXIT_USAGE, "-u, --user: there is no user '%s'", *user);
    return 0;
}

static int run(struct app *app, const struct schema *schema)
{
    const struct options *options = app->options;
    int status = plan_open_source(app, schema);
    if (status)
        return status;
    if (options->info)
        return run_info(app);
    if (options->list_counters)
        return list_counters(app);
    if (options->list_traces)
        return list_traces(app);

    if (options->counters.count && app->source->root)
        status = resolve_counters(app);
    if (status == 0)
        status = build_filter(app);
    if (status)
        return status;
    app->collect = (struct collect_config){
        .filter = &app->filter, .events = &app->events, .real_time = options->real_time};
    load_settings(app);
    status = load_theme(app);
    if (status == 0 && options->hosts.count)
        status = resolve_hosts(app);
    if (status == 0)
        status = load_keymap(app);
    if (status)
        return status;
    if (options->list_keys)
        return list_keys(app);
    if (options->doctor)
        return run_doctor(app);

    struct run_plan plan;
    status = plan_create(&plan, app);
    if (status == 0)
        status = app->hosts
                     ? (plan.has_screen ? run_screen_across_hosts : run_batch_across_hosts)(&plan)
                     : (plan.has_screen ? run_screen : run_batch)(&plan);
    return run_finish(&plan, status);
}

static void app_free(struct app *app)
{
    filter_free(&app->filter);
    groups_free(&app->events);
    vector_free(&app->collect.traces);
    strings_free(&app->warnings);
    settings_free(&app->settings);
    keymap_free(&app->keymap);
    buffer_free(&app->check.text);
    free(app->settings_path);
}

int main(int argc, char **argv)
{
    if (argc > 1 && equals(argv[1], VENDOR_PROCESS_OPTION)) {
        vendor_process_run(argc == 3 ? argv[2] : "");
        return print_diagnostic(EXIT_USAGE, VENDOR_PROCESS_OPTION " is for hwtop's own use");
    }

    struct options options;
    struct app app = {&options};
    struct buffer problem = {0};
    int status = 0;
    bool is_check = asks_for_check(argc, argv), has_helped = false;
    prepare_process(&app);
    struct schema *schema = backends_schema();

    if (!options_parse(&options, argc, argv, &problem))
        status = print_diagnostic(EXIT_USAGE, "%s (see --help)", problem.bytes);
    else if (!(has_helped = print_help_or_list(&options, schema)))
        status = run(&app, schema);
    if (is_check)
        status = has_helped ? CHECK_UNKNOWN : print_check_line(&app.check, status);

    plan_close_source(&app);
    if (app.has_stuck_thread)
        _exit(status);
    app_free(&app);
    schema_free(schema);
    options_free(&options);
    buffer_free(&problem);
    return status;
}
