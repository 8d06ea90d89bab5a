/* The event loop of a run with a screen. */
#include "app/interactive.h"

#include <signal.h>
#include <unistd.h>

#include "app/signals.h"
#include "backends/common/process_memory.h"
#include "backends/process/iterator_reader.h"
#include "config/settings_file.h"
#include "config/theme_timed_reads.h"
#include "ui/term/crash_restore.h"
#include "ui/term/terminal.h"
#include "ui/ui.h"
#include "util/parse.h"

/* The screen is redrawn this often even without a sample, so that old messages disappear. */
#define IDLE_REDRAW_MS 2000
/* How often a source that can seek is checked for new samples. */
#define REFRESH_MS 250
/* How often the screen shows the progress of a long reading. */
#define PROGRESS_MS 100
/* How long a key waits while a source has many samples ready. */
#define TAKING_SLICE (20 * MILLISECOND)
/* How long a key waits for the folder of themes. After that the screen goes on without it. */
#define THEME_TIMEOUT (250 * MILLISECOND)

enum {
    KEYS,
    SIGNALS,
    SETTINGS_SAVER,
    INPUT_FDS
};

static struct screen_session *session_of(void *context)
{
    return ((struct screen_run *)context)->session;
}

static int host_change(void *context, struct key process, const struct process_change *change,
                       struct scheduling *now)
{
    struct sample_source *source = ((struct screen_run *)context)->source;
    return source->ops->change(source, process, change, now);
}

static bool host_environment(void *context, struct key process, struct buffer *environment,
                             struct buffer *remark)
{
    struct sample_source *source = ((struct screen_run *)context)->source;
    if (source->ops->environment)
        return source->ops->environment(source, process, environment, remark);
    buffer_add_string(remark,
                      !source_can_seek(source)
                          ? "Another host sends no environment, because one can contain passwords."
                          : "A recording holds no environment, because one can contain "
                            "passwords. Only the rank, the visible devices and OMP_NUM_THREADS "
                            "are recorded; the process's page lists them with its other figures.");
    return true;
}

static void host_save(void *context, const char *section, const char *key, const char *value)
{
    struct screen_session *session = session_of(context);
    process_memory_allow(session->app->settings.switches[SWITCH_READ_MEMORY]);
    task_iterator_allow(session->app->settings.switches[SWITCH_TASK_ITERATOR]);
    saver_set(session->saver, section, key, value);
}

static void host_theme_names(void *context, string_vector *names)
{
    theme_names_timed(session_of(context)->timed_calls, names);
}

static bool host_load_theme(void *context, struct theme *theme, const char *name,
                            string_vector *warnings, struct buffer *problem)
{
    struct screen_session *session = session_of(context);
    bool is_loaded = theme_load_timed(session->timed_calls, theme, name, warnings, problem);
    if (is_loaded)
        session->app->theme = *theme;
    return is_loaded;
}

static void host_toggle_recording(void *context)
{
    struct screen_recording *recording = ((struct screen_run *)context)->plan->screen_recording;
    if (recording)
        screen_recording_toggle(recording);
}

static void host_save_rewind(void *context)
{
    struct screen_recording *recording = ((struct screen_run *)context)->plan->screen_recording;
    if (recording)
        screen_recording_save_rewind(recording);
}

static void warn_on_screen(void *ui, const char *message)
{
    ui_warn(ui, "%s", message);
}

static bool choose_columns(const struct run_plan *plan, struct ui_setup *setup,
                           struct buffer *problem)
{
    const struct print_choice *choice = &plan->print;
    const struct relation *processes = schema_relation(plan->source->schema, "processes");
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
    for (int number; (number = signals_next(run->plan->context.signal_fd));) {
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

void screen_take(struct screen_run *run, struct snapshot *snapshot)
{
    /* A snapshot that has no rates yet, or that only adds detail, is only for the screen. */
    if (snapshot->interval_ns && snapshot->time_ns != run->sampled_ns)
        run->is_over = run_take_sample(run->plan, snapshot);
    run->sampled_ns = snapshot->time_ns;
    if (!run->ui)
        return;
    ui_set_monotonic_offset(run->ui, run->source->monotonic_offset_ns);
    ui_show(run->ui, snapshot);
}

static void handle_samples(struct screen_run *run)
{
    struct snapshot *snapshot;
    int64_t until_ns = monotonic_ns() + TAKING_SLICE;
    while (!run->is_over && monotonic_ns() < until_ns &&
           (snapshot = run->source->ops->take(run->source))) {
        screen_take(run, snapshot);
        snapshot_unref(snapshot);
    }
    if (run->source->has_ended)
        ui_set_outage(run->ui, "The stream has ended. This is its last sample.");
}

/* Damage is found when drawing reads the damaged part, so this follows each drawing. */
static void show_new_damage(struct screen_run *run)
{
    string_vector lines = {0};
    source_list_damage(run->source, &lines);
    if (lines.count) {
        ui_warn(run->ui, "%s%s", lines.items[lines.count - 1],
                lines.count > 1 ? " (--info lists more)" : "");
        ui_draw(run->ui);
    }
    strings_free(&lines);
}

void screen_draw(struct screen_run *run)
{
    if (run->source->ops->refresh)
        run->source->ops->refresh(run->source);
    ui_draw(run->ui);
    show_new_damage(run);
    if (source_takes_requests(run->source))
        run_request(run->plan, ui_request(run->ui));
}

int screen_idle_ms(struct screen_run *run)
{
    int playing = ui_wait_ms(run->ui);
    int idle = run->source->ops->refresh ? REFRESH_MS : IDLE_REDRAW_MS;
    return playing < 0 ? idle : MIN(playing, idle);
}

/* Returns whether the screen has worked, and so has something new to show. */
static bool let_screen_work(struct screen_run *run, pollfd_vector *fds, int timeout_ms)
{
    int64_t until_ns = monotonic_ns() + MIN(timeout_ms, PROGRESS_MS) * MILLISECOND;
    bool has_worked = false;
    while (ui_work(run->ui)) {
        has_worked = true;
        if (monotonic_ns() >= until_ns || run_poll(fds, 0))
            break;
    }
    return has_worked;
}

bool screen_wait(struct screen_run *run, pollfd_vector *fds, int timeout_ms)
{
    crash_restore_watch_output(false);
    int64_t until_ns = monotonic_ns() + timeout_ms * MILLISECOND;
    bool needs_redraw = let_screen_work(run, fds, timeout_ms);
    bool has_work = !needs_redraw && run->source->ops->work_while_idle;
    while (has_work && monotonic_ns() < until_ns && !run_poll(fds, 0))
        has_work = run->source->ops->work_while_idle(run->source, &needs_redraw);
    run_poll(fds, needs_redraw ? 0 : timeout_ms);
    crash_restore_watch_output(true);
    return needs_redraw;
}

bool screen_handle_keys(struct screen_run *run)
{
    struct input input;
    while (!run->is_left && terminal_read(&input))
        if (input.key == INPUT_CLOSED || !ui_input(run->ui, input))
            return false;
    return true;
}

void screen_begin_fds(struct screen_run *run, pollfd_vector *fds)
{
    vector_resize(fds, INPUT_FDS);
    fds->items[KEYS] = (struct pollfd){terminal_fd(), POLLIN, 0};
    fds->items[SIGNALS] = (struct pollfd){run->plan->context.signal_fd, POLLIN, 0};
    fds->items[SETTINGS_SAVER] = (struct pollfd){saver_fd(run->session->saver), POLLIN, 0};
}

bool screen_has_input(const pollfd_vector *fds)
{
    return fds->items[KEYS].revents || fds->items[SIGNALS].revents ||
           fds->items[SETTINGS_SAVER].revents;
}

bool screen_handle_input(struct screen_run *run, const pollfd_vector *fds)
{
    const struct pollfd *ready = fds->items;
    if (ready[KEYS].revents & (POLLHUP | POLLERR | POLLNVAL) ||
        (ready[SIGNALS].revents && !handle_signals(run)) ||
        (ready[KEYS].revents && !screen_handle_keys(run)))
        return false;
    struct buffer problem = {0};
    if (ready[SETTINGS_SAVER].revents && !saver_check(run->session->saver, &problem))
        ui_warn(run->ui, "%s", problem.bytes);
    buffer_free(&problem);
    return true;
}

void connect_sinks(struct run_plan *plan, struct ui *ui)
{
    plan->context.warn = ui ? warn_on_screen : warn_on_stderr;
    plan->context.warn_context = ui;
    if (plan->screen_recording)
        plan->screen_recording->ui = ui;
}

int session_open(struct screen_session *session)
{
    struct buffer problem = {0};
    if (!terminal_open(&problem)) {
        buffer_add_string(&problem, "; -b prints text instead");
        return print_problem(EXIT_FAILURE, &problem);
    }
    session->timed_calls = timed_calls_new(THEME_TIMEOUT);
    session->saver = saver_new(session->app->settings_path);
    return 0;
}

void session_close(struct screen_session *session)
{
    terminal_close();
    saver_free(session->saver);
    timed_calls_free(session->timed_calls);
    print_warnings(&session->app->warnings);
}

bool screen_prepare(struct screen_run *run, struct run_plan *plan, struct screen_session *session,
                    struct buffer *problem)
{
    struct app *app = session->app;
    bool is_piped = !source_can_seek(plan->source) && !source_takes_requests(plan->source);
    *run = (struct screen_run){plan, plan->source, session};
    run->setup = (struct ui_setup){
        .schema = plan->source->schema,
        .settings = &app->settings,
        .keymap = &app->keymap,
        .why_read_only = app->options->read_only      ? "hwtop was started with --readonly"
                         : app->settings.is_read_only ? "the settings say readonly = yes"
                                                      : NULL,
        .own_pid = plan->source->root && plan->source->root->own_pids ? getpid() : 0,
        .is_root = geteuid() == 0,
        .highlight_ns = app->options->highlight_ns,
        .words = plan->print.words,
        .first_table = plan->first_table,
        .filter = &plan->app->filter,
        .order = {.reversed = plan->print.reversed},
        .top = (size_t)plan->print.top,
        .host = {run, plan->source->ops->change ? host_change : NULL, host_save, host_theme_names,
                 host_load_theme, host_toggle_recording, host_save_rewind, host_environment},
        .recording = plan->source->name,
        .remote = is_piped ? "pipe" : NULL,
        .takes_no_requests = is_piped,
    };
    return choose_columns(plan, &run->setup, problem);
}

void screen_show(struct screen_run *run)
{
    if (!run->setup.timeline)
        run->setup.timeline = source_can_seek(run->source)
                                  ? run->source->ops->timeline(run->source)
                                  : &run->plan->screen_recording->rewind.log->timeline;
    run->setup.theme = run->session->app->theme;
    run->ui = ui_new(&run->setup);
}

void screen_show_warnings(struct screen_run *run)
{
    const string_vector *warnings = &run->session->app->warnings;
    if (warnings->count)
        ui_warn(run->ui, "%s%s", warnings->items[0],
                warnings->count > 1 ? " (more are printed on exit)" : "");
}

void screen_hide(struct screen_run *run)
{
    if (run->ui)
        ui_free(run->ui);
    run->ui = NULL;
}

void screen_free(struct screen_run *run)
{
    vector_free(&run->setup.columns);
}

static void loop(struct screen_run *run, pollfd_vector *fds)
{
    if (!source_can_seek(run->source)) /* with a timeline, the screen reads the samples itself */
        handle_samples(run);
    if (source_can_seek(run->source) || run->sampled_ns)
        screen_draw(run);
    if (run->setup.takes_no_requests)
        terminal_outwait_ssh();
    while (!run->is_over) {
        screen_begin_fds(run, fds);
        vector_push(fds, (struct pollfd){run->source->ready_fd, POLLIN, 0});
        run_add_sink_fds(run->plan, fds);
        screen_wait(run, fds, screen_idle_ms(run));
        /* Keys come before the new sample, so that they act on the rows that the user saw. */
        if (!screen_handle_input(run, fds))
            return;
        if (fds->items[INPUT_FDS].revents)
            handle_samples(run);
        run->is_over |= run_update_sinks(run->plan, fds);
        screen_draw(run);
    }
}

/* Runs the screen on the open terminal, and closes the terminal. */
static void show(struct screen_run *run)
{
    pollfd_vector fds = {0};
    screen_show(run);
    screen_show_warnings(run);
    connect_sinks(run->plan, run->ui);
    loop(run, &fds);
    connect_sinks(run->plan, NULL);
    screen_hide(run);
    session_close(run->session);
    vector_free(&fds);
}

int run_screen(struct run_plan *plan)
{
    struct screen_session session = {plan->app};
    struct screen_run run;
    struct buffer problem = {0};
    int status = screen_prepare(&run, plan, &session, &problem)
                     ? run_start(plan)
                     : print_problem(EXIT_USAGE, &problem);
    if (status == 0)
        status = session_open(&session);
    if (status == 0)
        show(&run);
    screen_free(&run);
    return status;
}
