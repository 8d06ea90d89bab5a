#include "sink/record_sink.h"

struct record_sink {
    struct sink sink;
    const char *path;
    struct rotation rotation;
    struct recorder *recorder;
};

struct recorder_status sink_check_recorder(struct sink *sink, struct recorder *recorder)
{
    string_vector notices = {0};
    struct recorder_status status = recorder_take_status(recorder, &notices);
    vector_each(notice, &notices)
        sink_warn(sink, "%s", *notice);
    strings_free(&notices);
    return status;
}

bool sink_await_recorder(struct sink *sink, struct recorder **recorder, struct buffer *problem)
{
    struct pollfd fds[] = {{recorder_fd(*recorder), POLLIN, 0},
                           {sink->context->signal_fd, POLLIN, 0}};
    struct recorder_status status;
    while (!(status = sink_check_recorder(sink, *recorder)).open && !status.ended &&
           !fds[1].revents)
        poll(fds, COUNT_OF(fds), -1);
    return !status.ended || sink_close_recorder(sink, recorder, problem);
}

bool sink_close_recorder(struct sink *sink, struct recorder **recorder, struct buffer *problem)
{
    if (!*recorder)
        return true;
    recorder_wait(*recorder);
    struct recorder_status status = sink_check_recorder(sink, *recorder);
    if (status.dropped)
        sink_warn(sink, "the disk did not keep up: %llu samples were not recorded",
                  (unsigned long long)status.dropped);
    bool succeeded = !status.failure;
    if (!succeeded)
        buffer_add_string(problem, status.failure);
    if (status.ended)
        recorder_free(*recorder);
    else
        sink->context->has_stuck_thread = true;
    *recorder = NULL;
    return succeeded;
}

static void add_needs(struct sink *sink, struct request *request)
{
    slots_add_all(&request->slots, recorded_slots(sink->context->source->schema));
}

static bool start(struct sink *sink, struct buffer *problem)
{
    struct record_sink *record = (struct record_sink *)sink;
    record->recorder =
        recorder_start(record->path, record->rotation, sink->context->filter, sink->context->host);
    return sink_await_recorder(sink, &record->recorder, problem);
}

static bool take(struct sink *sink, struct snapshot *snapshot, struct buffer *problem)
{
    recorder_add(((struct record_sink *)sink)->recorder, snapshot);
    return true;
}

static void fill_fds(struct sink *sink, struct pollfd fds[SINK_FDS])
{
    fds[0] = (struct pollfd){recorder_fd(((struct record_sink *)sink)->recorder), POLLIN, 0};
}

/* A failed recorder ends the run, unless a job is being watched. `finish` reports the failure. */
static bool update(struct sink *sink, const struct pollfd fds[SINK_FDS], struct buffer *problem)
{
    if (fds[0].revents && sink_check_recorder(sink, ((struct record_sink *)sink)->recorder).ended)
        sink->ends_run = !sink->context->job;
    return true;
}

static bool finish(struct sink *sink, enum run_outcome outcome, struct buffer *problem)
{
    bool succeeded = sink_close_recorder(sink, &((struct record_sink *)sink)->recorder, problem);
    free(sink);
    return succeeded;
}

static const struct sink_ops record_ops = {
    .add_needs = add_needs,
    .start = start,
    .take = take,
    .fill_fds = fill_fds,
    .update = update,
    .finish = finish,
};

struct sink *record_sink_new(struct sink_context *context, const char *path,
                             struct rotation rotation)
{
    struct record_sink *record = xcalloc(1, sizeof *record);
    *record = (struct record_sink){{&record_ops, context}, path, rotation};
    return &record->sink;
}
