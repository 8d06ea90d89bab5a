/* The loop that runs the screen. It waits only in poll. */
#include <poll.h>
#include <signal.h>

#include "backends/process/control.h"
#include "config/settings_file.h"
#include "config/theme_timed_reads.h"
#include "sink/screen_recording.h"
#include "ui/term/crash_restore.h"
#include "ui/term/terminal.h"
#include "ui/ui.h"
#include "util/parse.h"
#include "util/path.h"

/* With no sample for this long the screen is drawn anyway, for its messages to age. */
#define IDLE_REDRAW_MS 2000
#define FOLLOW_EVERY_MS 250
/* How long a key waits for a folder. After that the screen goes on without the answer. */
#define FOLDER_TIMEOUT (250 * MILLISECOND)

struct screen_run {
    struct app *app;
    struct saver *saver;
    struct timed_calls *timed_calls; /* for the working directory and the folder of themes */
    struct ui *ui;
    struct keeping keeping;
    uint64_t sequence;
    char recording[256]; /* its name on the screen */
    int64_t followed_ns;
    size_t damages_told;
    bool over;
};

static int host_signal(void *context, struct key process, int signal)
{
    return process_signal(&((struct screen_run *)context)->app->root, process, signal);
}

static int host_renice(void *context, struct key process, int change, int *nice)
{
    return process_renice(&((struct screen_run *)context)->app->root, process, change, nice);
}

static void host_save(void *context, const char *section, const char *key, const char *value)
{
    saver_set(((struct screen_run *)context)->saver, section, key, value);
}

static void host_theme_names(void *context, string_vector *names)
{
    theme_names_timed(((struct screen_run *)context)->timed_calls, names);
}

static bool host_load_theme(void *context, struct theme *theme, const char *name,
                            string_vector *warnings)
{
    return theme_load_timed(((struct screen_run *)context)->timed_calls, theme, name, warnings);
}

static void host_toggle_recording(void *context)
{
    struct screen_run *run = context;
    keeping_toggle_recording(&run->keeping, run->ui);
}

static void host_save_rewind(void *context)
{
    struct screen_run *run = context;
    keeping_save_rewind(&run->keeping, run->ui);
}

static bool choose_columns(const struct app *app, struct ui_setup *setup, struct buffer *problem)
{
    const struct print_choice *choice = &app->options.print;
    const struct relation *processes = schema_relation(app->schema, "processes");
    char *copy = xstrdup(choice->columns ? choice->columns : ""), *list = copy;
    const char *unknown = NULL;
    for (const char *name; !unknown && (name = next_item(&list));)
        if (!*vector_push(&setup->columns, relation_lookup(processes, name)))
            unknown = name;
    setup->order.field = relation_lookup(processes, choice->sort ? choice->sort : "");
    if (unknown || (choice->sort && !setup->order.field)) {
        buffer_printf(problem, "%s: ", unknown ? "--columns" : "--sort");
        relation_explain_unknown(processes, unknown ? unknown : choice->sort, problem);
    }
    free(copy);
    return problem->length == 0;
}

/* False if a signal asks hwtop to end. */
static bool handle_signals(struct screen_run *run)
{
    for (int number; (number = app_signal(run->app));) {
        if (number == SIGTSTP) {
            terminal_suspend();
        } else if (number == SIGWINCH || number == SIGCONT) {
            terminal_resync();
        } else {
            crash_restore_note_exit_signal();
            return false;
        }
    }
    return true;
}

static void handle_samples(struct screen_run *run)
{
    for (struct snapshot *snapshot; !run->over && (snapshot = sampler_take(run->app->sampler));) {
        if (snapshot->sequence != run->sequence) {
            rewind_add(&run->keeping.rewind, snapshot);
            run->over = app_count(run->app, snapshot);
        }
        run->sequence = snapshot->sequence;
        ui_show(run->ui, snapshot);
        snapshot_unref(snapshot);
    }
}

/* With the filter of the part being shown. */
static void name_recording(struct screen_run *run, const struct log *log)
{
    const char *only = log->decoder.stored_schema ? log->decoder.stored_schema->filter_text : "";
    char files[32];
    FORMAT(run->recording, "%s%s%s%s",
           log->sources.count > 1 ? FORMAT(files, "%zu files", log->sources.count)
                                  : path_leaf(log->sources.items[0]->path),
           *only ? " (only " : "", only, *only ? ")" : "");
}

static void follow_recording(struct screen_run *run)
{
    struct log *log = run->app->log;
    name_recording(run, log);
    if (monotonic_ns() - run->followed_ns < FOLLOW_EVERY_MS * MILLISECOND / 2)
        return;
    log_follow(log, &run->app->options.replay);
    run->followed_ns = monotonic_ns();
}

/* Damage is found when it is read, so at any time. */
static void tell_of_damage(struct screen_run *run)
{
    string_vector lines = {0};
    size_t count = 1;
    vector_each(source, &run->app->log->sources)
        count += (*source)->damage_count;
    if (count == run->damages_told)
        return;
    run->damages_told = count;
    report_damage(run->app->log, &lines);
    if (lines.count) {
        ui_warn(run->ui, "%s%s", lines.items[lines.count - 1],
                lines.count > 1 ? " (--info lists more)" : "");
        ui_draw(run->ui);
    }
    strings_free(&lines);
}

static int wait_ms(struct screen_run *run)
{
    int playing = ui_wait_ms(run->ui), idle = run->app->log ? FOLLOW_EVERY_MS : IDLE_REDRAW_MS;
    return playing < 0 ? idle : MIN(playing, idle);
}

/* Goes on until a key or signal comes, or it is time to draw. */
static void wait_or_survey(struct screen_run *run, struct pollfd *fds, nfds_t count)
{
    int wait = wait_ms(run);
    int64_t until_ns = monotonic_ns() + wait * MILLISECOND;
    struct replay_findings *replay_findings = run->app->replay_findings;
    while (replay_findings && monotonic_ns() < until_ns && !poll(fds, count, 0)) {
        uint64_t revision = replay_findings_timeline(replay_findings)->revision;
        bool goes_on = replay_findings_scan_step(replay_findings);
        wait = goes_on || !wait || revision != replay_findings_timeline(replay_findings)->revision
                   ? 0
                   : wait;
        if (!goes_on)
            break;
    }
    poll(fds, count, wait);
}

static void redraw(struct screen_run *run)
{
    struct app *app = run->app;
    if (app->log)
        follow_recording(run);
    else
        keeping_report(&run->keeping, run->ui);
    ui_draw(run->ui);
    if (app->log)
        tell_of_damage(run);
    else
        sampler_request(app->sampler, ui_request(run->ui));
}

static void loop(struct screen_run *run)
{
    enum {
        KEYS,
        SIGNALS,
        SAMPLES,
        SAVING,
        RECORDER,
        REWIND_SAVER
    };
    struct app *app = run->app;
    if (app->log)
        redraw(run);
    while (!run->over) {
        struct pollfd fds[] = {
            [KEYS] = {terminal_fd(), POLLIN, 0},
            [SIGNALS] = {app->signal_fd, POLLIN, 0},
            [SAMPLES] = {app->sampler ? sampler_fd(app->sampler) : -1, POLLIN, 0},
            [SAVING] = {saver_fd(run->saver), POLLIN, 0},
            [RECORDER] = {recorder_fd(app->recorder), POLLIN, 0},
            [REWIND_SAVER] = {recorder_fd(run->keeping.saver), POLLIN, 0},
        };
        crash_restore_watch_output(false);
        wait_or_survey(run, fds, COUNT_OF(fds));
        crash_restore_watch_output(true);
        if (fds[KEYS].revents & (POLLHUP | POLLERR | POLLNVAL))
            return;
        if (fds[SIGNALS].revents && !handle_signals(run))
            return;
        /* Keys come before the new sample, so that they act on the rows that the user saw. */
        struct input input;
        while (fds[KEYS].revents && terminal_read(&input))
            if (input.key == INPUT_CLOSED || !ui_input(run->ui, input))
                return;
        if (fds[SAMPLES].revents)
            handle_samples(run);
        if (fds[SAVING].revents) {
            char *failure = saver_failure(run->saver);
            ui_warn(run->ui, "%s", failure);
            free(failure);
        }
        redraw(run);
    }
}

int run_screen(struct app *app)
{
    struct screen_run run = {.app = app, .timed_calls = timed_calls_new(FOLDER_TIMEOUT)};
    keeping_init(&run.keeping, app, run.timed_calls);
    struct ui_setup setup = {
        .schema = app->schema,
        .settings = &app->settings,
        .theme = app->theme,
        .first_table = app->first_table,
        .filter = &app->filter,
        .order = {.reversed = app->options.print.reversed},
        .top = (size_t)app->options.print.top,
        .host = {&run, host_signal, host_renice, host_save, host_theme_names, host_load_theme,
                 host_toggle_recording, host_save_rewind},
        .timeline = app->log ? replay_findings_timeline(app->replay_findings)
                             : &run.keeping.rewind.log->timeline,
        .recording = app->log ? run.recording : NULL,
    };
    struct buffer problem = {0};
    int status =
        choose_columns(app, &setup, &problem) ? 0 : print_error(EXIT_USAGE, "%s", problem.bytes);
    buffer_free(&problem);
    if (status == 0)
        status = app_take_signals(app, SAMPLER_INTERACTIVE);
    if (status == 0)
        status = app_start(app, &(struct request){.interval_ns = app->settings.interval_ns},
                           SAMPLER_INTERACTIVE);
    if (status == 0 && !terminal_open(&problem))
        status = print_error(EXIT_FAILURE, "%s; -b prints text instead", problem.bytes);
    buffer_free(&problem);
    if (status == 0) {
        run.saver = saver_new(app->settings_path);
        run.ui = ui_new(&setup);
        if (app->warnings.count)
            ui_warn(run.ui, "%s%s", app->warnings.items[0],
                    app->warnings.count > 1 ? " (more are printed on exit)" : "");
        loop(&run);
        ui_free(run.ui);
        terminal_close();
        saver_free(run.saver);
        vector_each(warning, &app->warnings)
            print_error(0, "%s", *warning);
    }
    vector_free(&setup.columns);
    int kept = keeping_end(&run.keeping);
    timed_calls_free(run.timed_calls);
    return status ? status : kept;
}
