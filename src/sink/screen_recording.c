#include "sink/screen_recording.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#define DEFAULT_REWIND_SIZE (UINT64_C(8) << 20)
#define LAST_NAME_TIMEOUT (2 * SECOND)

void keeping_init(struct keeping *keeping, struct app *app, struct timed_calls *timed_calls)
{
    const struct options *options = &app->options;
    *keeping = (struct keeping){app, timed_calls,
                                .recording_to = options->record ? xstrdup(options->record) : NULL};
    rewind_init(&keeping->rewind, app->schema, &app->filter,
                options->rewind.given ? options->rewind.bytes : DEFAULT_REWIND_SIZE);
}

/* An errand, because either folder can hang. The name is in the working directory, or at home. */
static int find_free_name(const char *kind, struct buffer *name)
{
    int64_t now_ns = clock_ns(CLOCK_REALTIME);
    const char *home = getenv("HOME");
    bool at_home = access(".", W_OK) < 0 && home && *home;
    char time[TIME_TEXT_SIZE];
    do {
        buffer_clear(name);
        buffer_printf(name, "%s%s%s-%s.hwtop", at_home ? home : "", at_home ? "/" : "", kind,
                      format_local(time, "%Y%m%d-%H%M%S", now_ns));
        now_ns += SECOND;
    } while (file_exists(AT_FDCWD, name->bytes));
    return 0;
}

/* Replaces `*name`. False if the folder has not answered yet; a later call gets its answer. */
static bool choose_name(struct keeping *keeping, const char *kind, char **name)
{
    struct buffer answer = {0};
    bool answered = timed_call_run(keeping->timed_calls, find_free_name, kind, &answer) == 0;
    if (answered) {
        free(*name);
        *name = xstrdup(answer.bytes);
    }
    buffer_free(&answer);
    return answered;
}

static bool try_to_record(struct keeping *keeping, struct ui *ui)
{
    struct app *app = keeping->app;
    keeping->recording_needs_name =
        !app->options.record && !choose_name(keeping, "recording", &keeping->recording_to);
    if (keeping->recording_needs_name)
        return false;
    app->recorder = recorder_start(keeping->recording_to, app->options.rotation, &app->filter);
    keeping->told_of_drops = false;
    sampler_set_recorder(app->sampler, app->recorder);
    ui_set_recording(ui, true, 0);
    ui_say(ui, "Recording to %s; r stops", keeping->recording_to);
    return true;
}

static bool try_to_save(struct keeping *keeping)
{
    keeping->saving_needs_name = !choose_name(keeping, "rewind", &keeping->saving_to);
    if (keeping->saving_needs_name)
        return false;
    keeping->saver = recorder_start(keeping->saving_to, (struct rotation){0}, &(struct filter){0});
    recorder_finish_with(keeping->saver, keeping->unsaved);
    keeping->unsaved = (struct buffer){0};
    return true;
}

int keeping_end(struct keeping *keeping)
{
    int64_t deadline_ns = monotonic_ns() + LAST_NAME_TIMEOUT;
    while (keeping->saving_needs_name && !try_to_save(keeping) && monotonic_ns() < deadline_ns)
        poll(NULL, 0, 20);
    int status = keeping->saving_needs_name
                     ? print_error(EXIT_FAILURE,
                                   "the rewind buffer was not written: its folder does not answer")
                     : app_end_recorder(keeping->app, &keeping->saver);
    rewind_free(&keeping->rewind);
    buffer_free(&keeping->unsaved);
    free(keeping->recording_to);
    free(keeping->saving_to);
    return status;
}

void keeping_toggle_recording(struct keeping *keeping, struct ui *ui)
{
    struct app *app = keeping->app;
    if (keeping->stopping) {
        ui_say(ui, "Still finishing %s", keeping->recording_to);
    } else if (app->recorder) {
        sampler_set_recorder(app->sampler, NULL);
        recorder_finish(app->recorder);
        keeping->stopping = true;
    } else if (!try_to_record(keeping, ui)) {
        ui_warn(ui, "The folder for the file does not answer. Recording starts when it does.");
    }
}

void keeping_save_rewind(struct keeping *keeping, struct ui *ui)
{
    if (keeping->saver) {
        ui_say(ui, "Still writing %s", keeping->saving_to);
        return;
    }
    if (!keeping->saving_needs_name)
        rewind_export(&keeping->rewind, &keeping->unsaved);
    if (try_to_save(keeping))
        ui_say(ui, "Writing %s", keeping->saving_to);
    else
        ui_warn(ui, "The folder for the file does not answer. The buffer is written when it does.");
}

static void report_end(struct ui *ui, struct recorder **recorder, struct recorder_status status,
                       const char *what, const char *path)
{
    char size[NUMBER_SIZE];
    if (status.failure)
        ui_warn(ui, "%s stopped: %s", what, status.failure);
    else
        ui_notice(ui, "Wrote %s; to see it: hwtop --replay %s",
                  format_bytes(size, (double)status.size), path);
    recorder_free(*recorder);
    *recorder = NULL;
}

void keeping_report(struct keeping *keeping, struct ui *ui)
{
    struct app *app = keeping->app;
    struct recorder_status status = {0};
    if (keeping->recording_needs_name)
        try_to_record(keeping, ui);
    if (keeping->saving_needs_name && try_to_save(keeping))
        ui_say(ui, "Writing %s", keeping->saving_to);
    if (keeping->saver && (status = recorder_status(keeping->saver)).ended)
        report_end(ui, &keeping->saver, status, "Writing", keeping->saving_to);

    if (app->recorder && (status = recorder_status(app->recorder)).ended) {
        sampler_set_recorder(app->sampler, NULL);
        if (status.failure)
            vector_push(&app->warnings, xstrdup(status.failure));
        report_end(ui, &app->recorder, status, "Recording", keeping->recording_to);
        keeping->stopping = false;
    } else if (app->recorder && status.dropped && !keeping->told_of_drops) {
        ui_warn(ui, "The disk is not keeping up, so %s has a gap", keeping->recording_to);
        keeping->told_of_drops = true;
    }
    ui_set_recording(ui, app->recorder != NULL, status.size);
}
