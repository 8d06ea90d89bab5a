/* The loop that runs the screen. It waits only in poll. */
#include <poll.h>
#include <signal.h>

#include "app/app.h"
#include "app/settings_file.h"
#include "app/themes.h"
#include "backends/process/control.h"
#include "ui/terminal.h"
#include "ui/ui.h"
#include "util/scan.h"

/* With no sample for this long the screen is drawn anyway, for its messages to age. */
#define IDLE_REDRAW_MS 2000

struct screen_run {
    struct app *app;
    struct saver *saver;
    struct ui *ui;
    uint64_t sequence;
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

static void handle_signals(struct screen_run *run)
{
    for (int number; (number = app_signal(run->app));) {
        if (number == SIGTSTP)
            terminal_suspend();
        else if (number == SIGWINCH || number == SIGCONT)
            terminal_resync();
        else
            run->over = true;
    }
}

static void handle_sample(struct screen_run *run)
{
    struct snapshot *snapshot = sampler_take(run->app->sampler);
    if (!snapshot)
        return;
    ui_show(run->ui, snapshot);
    if (snapshot->sequence != run->sequence)
        run->over |= app_count(run->app, snapshot);
    run->sequence = snapshot->sequence;
    snapshot_unref(snapshot);
}

static void loop(struct screen_run *run)
{
    enum {
        KEYS,
        SIGNALS,
        SAMPLES,
        SAVING
    };
    struct pollfd fds[] = {
        [KEYS] = {terminal_fd(), POLLIN, 0},
        [SIGNALS] = {run->app->signal_fd, POLLIN, 0},
        [SAMPLES] = {sampler_fd(run->app->sampler), POLLIN, 0},
        [SAVING] = {saver_fd(run->saver), POLLIN, 0},
    };
    while (!run->over) {
        poll(fds, COUNT_OF(fds), IDLE_REDRAW_MS);
        if (fds[KEYS].revents & (POLLHUP | POLLERR | POLLNVAL))
            return;
        if (fds[SIGNALS].revents)
            handle_signals(run);
        /* Keys come before the new sample, so that they act on the rows that the user saw. */
        struct input input;
        while (fds[KEYS].revents && terminal_read(&input))
            if (input.key == INPUT_CLOSED || !ui_input(run->ui, input))
                return;
        if (fds[SAMPLES].revents)
            handle_sample(run);
        if (fds[SAVING].revents) {
            char *failure = saver_failure(run->saver);
            ui_warn(run->ui, "%s", failure);
            free(failure);
        }
        ui_draw(run->ui);
        sampler_request(run->app->sampler, ui_request(run->ui));
    }
}

int run_screen(struct app *app)
{
    struct screen_run run = {.app = app};
    struct ui_setup setup = {
        .schema = app->schema,
        .settings = &app->settings,
        .theme = app->theme,
        .filter = &app->filter,
        .order = {.reversed = app->options.print.reversed},
        .top = (size_t)app->options.print.top,
        .host = {&run, host_signal, host_renice, host_save, theme_names, theme_load},
    };
    struct buffer problem = {0};
    int status =
        choose_columns(app, &setup, &problem) ? 0 : complain(EXIT_USAGE, "%s", problem.bytes);
    buffer_free(&problem);
    if (status == 0)
        status = app_start(app, &(struct request){.interval_ns = app->settings.interval_ns},
                           PACE_SCREEN);
    const char *failure = status == 0 ? terminal_open() : NULL;
    if (failure)
        status = complain(EXIT_FAILURE, "%s; -b prints text instead", failure);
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
            complain(0, "%s", *warning);
    }
    vector_free(&setup.columns);
    return status;
}
