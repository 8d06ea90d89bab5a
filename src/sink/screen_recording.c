#include "sink/screen_recording.h"

#include <fcntl.h>
#include <unistd.h>

/* How long a key waits for a free file name. After that the search goes on in the background. */
#define NAME_TIMEOUT (250 * MILLISECOND)
#define NAME_TIMEOUT_AT_EXIT (2 * SECOND)

/*
 * The name is in the working directory, or in the home directory if that one is not writable. This
 * runs as a timed call, because either directory can hang.
 */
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

/* Replaces `*name`. False if the search has not returned yet; a later call gets its result. */
static bool choose_name(struct screen_recording *recording, const char *kind, char **name)
{
    struct buffer found = {0};
    bool returned = timed_call_run(recording->timed_calls, find_free_name, kind, &found) == 0;
    if (returned) {
        free(*name);
        *name = xstrdup(found.bytes);
    }
    buffer_free(&found);
    return returned;
}

static void add_to_recorder(void *recorder, struct snapshot *snapshot)
{
    recorder_add(recorder, snapshot);
}

/* The recorder is fed from the source's thread, so that a stalled terminal leaves no gap. */
static void connect_recorder(const struct screen_recording *recording, struct recorder *recorder)
{
    struct sample_source *source = recording->sink.context->source;
    struct sample_callback callback = {0};
    if (recorder)
        callback =
            (struct sample_callback){add_to_recorder, recorder, recorded_slots(source->schema)};
    source->ops->set_callback(source, callback);
}

static void start_recorder(struct screen_recording *recording)
{
    recording->recorder =
        recorder_start(recording->recording_path, recording->rotation,
                       recording->sink.context->filter, recording->sink.context->host);
    recording->has_warned_of_gap = false;
}

static bool try_to_record(struct screen_recording *recording)
{
    recording->recording_needs_name =
        !recording->has_fixed_path &&
        !choose_name(recording, "recording", &recording->recording_path);
    if (recording->recording_needs_name)
        return false;
    start_recorder(recording);
    connect_recorder(recording, recording->recorder);
    ui_set_recording(recording->ui, true, 0);
    ui_say(recording->ui, "Recording to %s; %s stops", recording->recording_path,
           ui_key_name(recording->ui, ACTION_RECORD).text);
    return true;
}

static bool try_to_save(struct screen_recording *recording)
{
    recording->saving_needs_name = !choose_name(recording, "rewind", &recording->saving_path);
    if (recording->saving_needs_name)
        return false;
    recording->saver =
        recorder_start(recording->saving_path, (struct rotation){0}, &(struct filter){0}, NULL);
    recorder_finish_with(recording->saver, recording->unsaved);
    recording->unsaved = (struct buffer){0};
    return true;
}

void screen_recording_toggle(struct screen_recording *recording)
{
    if (recording->is_stopping) {
        ui_say(recording->ui, "Still finishing %s", recording->recording_path);
    } else if (recording->recorder) {
        connect_recorder(recording, NULL);
        recorder_finish(recording->recorder);
        recording->is_stopping = true;
    } else if (!try_to_record(recording)) {
        ui_warn(recording->ui,
                "The folder for the file does not answer. Recording starts when it does.");
    }
}

void screen_recording_save_rewind(struct screen_recording *recording)
{
    if (recording->saver) {
        ui_say(recording->ui, "Still writing %s", recording->saving_path);
        return;
    }
    if (!recording->saving_needs_name)
        rewind_export(&recording->rewind, &recording->unsaved);
    if (try_to_save(recording))
        ui_say(recording->ui, "Writing %s", recording->saving_path);
    else
        ui_warn(recording->ui,
                "The folder for the file does not answer. The buffer is written when it does.");
}

static bool start(struct sink *sink, struct buffer *problem)
{
    struct screen_recording *recording = (struct screen_recording *)sink;
    if (!recording->has_fixed_path)
        return true;
    start_recorder(recording);
    bool is_open = sink_await_recorder(sink, &recording->recorder, problem);
    connect_recorder(recording, recording->recorder);
    return is_open;
}

static bool take(struct sink *sink, struct snapshot *snapshot, struct buffer *problem)
{
    rewind_add(&((struct screen_recording *)sink)->rewind, snapshot);
    return true;
}

static void fill_fds(struct sink *sink, struct pollfd fds[SINK_FDS])
{
    const struct screen_recording *recording = (struct screen_recording *)sink;
    fds[0] = (struct pollfd){recorder_fd(recording->recorder), POLLIN, 0};
    fds[1] = (struct pollfd){recorder_fd(recording->saver), POLLIN, 0};
}

static void show_end_and_free(struct ui *ui, struct recorder **recorder,
                              struct recorder_status status, const char *what, const char *path)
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

static void update_saver(struct screen_recording *recording)
{
    struct recorder_status status;
    if (recording->saving_needs_name && try_to_save(recording))
        ui_say(recording->ui, "Writing %s", recording->saving_path);
    if (recording->saver &&
        (status = sink_check_recorder(&recording->sink, recording->saver)).ended)
        show_end_and_free(recording->ui, &recording->saver, status, "Writing",
                          recording->saving_path);
}

static void update_recorder(struct screen_recording *recording)
{
    struct recorder_status status = {0};
    if (recording->recording_needs_name)
        try_to_record(recording);
    if (recording->recorder)
        status = sink_check_recorder(&recording->sink, recording->recorder);
    if (status.ended) {
        connect_recorder(recording, NULL);
        if (status.failure)
            vector_push(&recording->failures, xstrdup(status.failure));
        show_end_and_free(recording->ui, &recording->recorder, status, "Recording",
                          recording->recording_path);
        recording->is_stopping = false;
    } else if (status.dropped && !recording->has_warned_of_gap) {
        ui_warn(recording->ui, "The disk is not keeping up, so %s has a gap",
                recording->recording_path);
        recording->has_warned_of_gap = true;
    }
    recording->recorded_bytes = status.size;
    ui_set_recording(recording->ui, recording->recorder != NULL, status.size);
}

static bool update(struct sink *sink, const struct pollfd fds[SINK_FDS], struct buffer *problem)
{
    update_saver((struct screen_recording *)sink);
    update_recorder((struct screen_recording *)sink);
    return true;
}

static bool finish_saving(struct screen_recording *recording, struct buffer *problem)
{
    int64_t deadline_ns = monotonic_ns() + NAME_TIMEOUT_AT_EXIT;
    while (recording->saving_needs_name && !try_to_save(recording) && monotonic_ns() < deadline_ns)
        poll(NULL, 0, 20);
    if (!recording->saving_needs_name)
        return sink_close_recorder(&recording->sink, &recording->saver, problem);
    buffer_printf(problem, "the rewind buffer was not written: its folder does not answer");
    return false;
}

static bool finish(struct sink *sink, enum run_outcome outcome, struct buffer *problem)
{
    struct screen_recording *recording = (struct screen_recording *)sink;
    struct buffer second_problem = {0};
    vector_each(failure, &recording->failures)
        sink_warn(sink, "%s", *failure);
    connect_recorder(recording, NULL);
    bool saved = finish_saving(recording, problem);
    bool recorded =
        sink_close_recorder(sink, &recording->recorder, saved ? problem : &second_problem);
    if (second_problem.length)
        sink_warn(sink, "%s", second_problem.bytes);

    buffer_free(&second_problem);
    rewind_free(&recording->rewind);
    timed_calls_free(recording->timed_calls);
    strings_free(&recording->failures);
    buffer_free(&recording->unsaved);
    free(recording->recording_path);
    free(recording->saving_path);
    free(recording);
    return saved && recorded;
}

static const struct sink_ops screen_recording_ops = {
    .start = start,
    .take = take,
    .fill_fds = fill_fds,
    .update = update,
    .finish = finish,
};

struct screen_recording *screen_recording_new(struct sink_context *context, const char *path,
                                              struct rotation rotation, uint64_t rewind_size)
{
    struct screen_recording *recording = xcalloc(1, sizeof *recording);
    *recording = (struct screen_recording){
        .sink = {&screen_recording_ops, context},
        .timed_calls = timed_calls_new(NAME_TIMEOUT),
        .recording_path = path ? xstrdup(path) : NULL,
        .has_fixed_path = path != NULL,
        .rotation = rotation,
    };
    rewind_init(&recording->rewind, context->source->schema, context->filter, rewind_size);
    return recording;
}
