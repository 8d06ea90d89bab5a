#include "app/keeping.h"

#include <fcntl.h>
#include <unistd.h>

#define DEFAULT_REWIND_SIZE (UINT64_C(8) << 20)

void keeping_init(struct keeping *keeping, struct app *app)
{
    const struct options *options = &app->options;
    *keeping =
        (struct keeping){app, .recording_to = options->record ? xstrdup(options->record) : NULL};
    rewind_init(&keeping->rewind, app->schema, &app->filter,
                options->rewind.given ? options->rewind.bytes : DEFAULT_REWIND_SIZE);
}

int keeping_end(struct keeping *keeping)
{
    int status = app_end_recorder(keeping->app, &keeping->saver);
    rewind_free(&keeping->rewind);
    free(keeping->recording_to);
    free(keeping->saving_to);
    return status;
}

/* In the working directory, or else at home. `*name` is the last one given, and is replaced. */
static void choose_name(char **name, const char *kind)
{
    const char *home = getenv("HOME");
    bool at_home = access(".", W_OK) < 0 && home && *home;
    char time[TIME_TEXT_SIZE], *earlier = *name;
    int64_t now_ns = clock_ns(CLOCK_REALTIME);
    for (*name = NULL;
         !*name || (earlier && strcmp(*name, earlier) == 0) || file_exists(AT_FDCWD, *name);
         now_ns += SECOND) {
        free(*name);
        *name = xformat("%s%s%s-%s.hwtop", at_home ? home : "", at_home ? "/" : "", kind,
                        format_local(time, "%Y%m%d-%H%M%S", now_ns));
    }
    free(earlier);
}

void keeping_toggle_recording(struct keeping *keeping, struct ui *ui)
{
    struct app *app = keeping->app;
    if (keeping->stopping) {
        ui_say(ui, "Still finishing %s", keeping->recording_to);
    } else if (app->recorder) {
        sampler_tap(app->sampler, NULL);
        recorder_finish(app->recorder);
        keeping->stopping = true;
    } else {
        if (!app->options.record)
            choose_name(&keeping->recording_to, "recording");
        app->recorder = recorder_start(keeping->recording_to, app->options.rotation, &app->filter);
        keeping->told_of_drops = false;
        sampler_tap(app->sampler, app->recorder);
        ui_say(ui, "Recording to %s; r stops", keeping->recording_to);
    }
}

void keeping_save_rewind(struct keeping *keeping, struct ui *ui)
{
    struct buffer chapters = {0};
    if (keeping->saver) {
        ui_say(ui, "Still writing %s", keeping->saving_to);
        return;
    }
    rewind_export(&keeping->rewind, &chapters);
    choose_name(&keeping->saving_to, "rewind");
    keeping->saver = recorder_start(keeping->saving_to, (struct rotation){0}, &(struct filter){0});
    recorder_finish_with(keeping->saver, chapters);
    ui_say(ui, "Writing %s", keeping->saving_to);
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
    if (keeping->saver && (status = recorder_status(keeping->saver)).ended)
        report_end(ui, &keeping->saver, status, "Writing", keeping->saving_to);

    if (app->recorder && (status = recorder_status(app->recorder)).ended) {
        sampler_tap(app->sampler, NULL);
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
