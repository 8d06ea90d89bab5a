#include "sink/stream_sink.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "log/writer.h"
#include "model/request_line.h"
#include "query/overview.h"
#include "sink/output_sink.h"

/* For a viewer, larger samples are cut. It is well within what the viewer accepts. */
#define VIEWER_SAMPLE_BYTES (UINT64_C(4) << 20)
#define READ_SIZE 16384

struct stream_sink {
    struct output_sink output;
    struct log_writer writer;
    struct buffer frames;

    bool takes_requests, has_request;
    struct request_line asked;
    struct buffer input;     /* the start of a line */
    struct snapshot *latest; /* is sent again when the viewer wants its other tables */
    bool must_resend;
};

static struct stream_sink *stream_of(struct sink *sink)
{
    return (struct stream_sink *)sink;
}

bool is_stream_output(const char *path)
{
    struct stat status;
    return path && (equals(path, "-") || (stat(path, &status) == 0 && S_ISFIFO(status.st_mode)));
}

static void end_run(int number)
{
    kill(getpid(), SIGTERM);
}

/* Over a cut link, neither a read nor a write fails for a long time. Only the silence shows it. */
static void expect_input_within(int64_t timeout_ns)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = end_run, .sa_flags = SA_RESTART}, NULL);
    alarm((unsigned)((timeout_ns + SECOND - 1) / SECOND));
}

/* Each line replaces the one before. An empty line only says that the viewer is still there. */
static bool parse_last_line(struct stream_sink *stream)
{
    struct buffer *input = &stream->input;
    char *start = input->bytes, *last = NULL;
    for (char *end; (end = memchr(start, '\n', input->length - (size_t)(start - input->bytes)));
         start = end + 1) {
        *end = '\0';
        last = *start ? start : last;
    }
    if (last)
        parse_request_line(&stream->asked, stream->output.sink.context->source->schema, last);
    size_t left = input->length - (size_t)(start - input->bytes);
    memmove(input->bytes, start, left);
    buffer_set_length(input, left);
    return last != NULL;
}

/* Reads once. Returns whether the request has changed. At the input's end it sets `ends_run`. */
static bool read_request(struct stream_sink *stream, struct buffer *problem)
{
    struct buffer *input = &stream->input;
    ssize_t count = read(STDIN_FILENO, buffer_reserve(input, READ_SIZE), READ_SIZE);
    stream->output.sink.ends_run |= count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR);
    buffer_set_length(input, input->length + (size_t)MAX(count, 0));
    bool is_new = parse_last_line(stream);
    stream->has_request |= is_new;
    if (input->length > REQUEST_LINE_LIMIT) {
        buffer_printf(problem, "--requests: a line is longer than %zu bytes", REQUEST_LINE_LIMIT);
        stream->output.sink.ends_run = true;
    }
    if (count > 0)
        expect_input_within(stream->has_request ? stream->asked.timeout_ns : DEFAULT_LINK_TIMEOUT);
    return is_new;
}

static bool await_first_request(struct stream_sink *stream, struct buffer *problem)
{
    struct sink *sink = &stream->output.sink;
    expect_input_within(DEFAULT_LINK_TIMEOUT);
    while (!stream->has_request && !sink->ends_run)
        if (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, -1) > 0)
            read_request(stream, problem);
    if (!stream->has_request && !problem->length)
        buffer_printf(problem, "--requests: the standard input ended before the first request");
    sink->context->feeds_screen = stream->asked.is_for_screen;
    return !problem->length;
}

/*
 * In `ssh node hwtop --record - | hwtop --replay -`, ssh and the screen read the same keyboard.
 * Once the remote input is closed, ssh stops reading.
 */
static void close_input(void)
{
    int null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (null > STDIN_FILENO)
        dup2(null, STDIN_FILENO);
    file_close(&null);
}

static bool open_stream(struct sink *sink, struct buffer *problem)
{
    struct stream_sink *stream = stream_of(sink);
    if (!output_open(sink, problem))
        return false;
    /* A viewer waits for the header before it sends its first request. */
    put_log_header(&stream->output.pending);
    if (!output_flush(&stream->output, problem))
        return false;
    if (stream->takes_requests)
        return await_first_request(stream, problem);
    if (!stream->output.path && sink->context->source->root)
        close_input();
    return true;
}

static void add_needs(struct sink *sink, struct request *request)
{
    if (stream_of(sink)->takes_requests)
        request_copy(request, &stream_of(sink)->asked.request);
    else
        slots_add_all(&request->slots, recorded_slots(sink->context->source->schema));
}

/* A stream has no reason codes. To a screen, an absent table is one that is still being read. */
static bool is_pending(const struct table *table)
{
    const struct missing_reason *reason = table_reason(table, WHOLE_TABLE);
    return table->spec->on_request && !table_size(table) && reason &&
           reason->code == REASON_PENDING;
}

static struct snapshot *part_to_send(const struct stream_sink *stream,
                                     const struct snapshot *snapshot)
{
    const struct request *request = &stream->asked.request;
    bool sends_unasked = stream->takes_requests || !stream->output.sink.context->source->root;
    struct snapshot *part = request->nothing_else ? snapshot_overview(snapshot, &request->slots)
                                                  : snapshot_copy(snapshot);
    if (sends_unasked)
        snapshot_ask_for_all(part);
    for (int slot = 0; stream->asked.is_for_screen && slot < part->slot_count; slot++)
        if (part->now[slot] && is_pending(part->now[slot]))
            snapshot_drop(part, slot);
    return part;
}

static bool send_sample(struct stream_sink *stream, const struct snapshot *snapshot,
                        struct buffer *problem)
{
    struct sink *sink = &stream->output.sink;
    struct segment earlier = stream->writer.segment;
    struct snapshot *part = part_to_send(stream, snapshot);
    stream->writer.earlier_filter = sink->context->recorded_filter.bytes;
    int result = writer_add(&stream->writer, part, &stream->frames);
    snapshot_unref(part);
    if (stream->writer.segment.count <= 1)
        put_index(&earlier, &stream->output.pending);
    buffer_add(&stream->output.pending, stream->frames.bytes, stream->frames.length);
    buffer_clear(&stream->frames);
    sink->is_busy = stream->output.pending.length > 0;
    stream->must_resend = false;
    if (result == 0)
        return true;
    buffer_printf(problem, "--record: a sample is too large for a stream");
    sink->ends_run = true;
    return false;
}

static void pass_request_on(struct stream_sink *stream)
{
    struct request request = stream->asked.request;
    if (stream->asked.wants_sample_now)
        request.interval_ns = SHORTEST_INTERVAL;
    source_request(stream->output.sink.context->source, &request);
}

static bool take(struct sink *sink, struct snapshot *snapshot, struct buffer *problem)
{
    struct stream_sink *stream = stream_of(sink);
    if (stream->asked.wants_sample_now) {
        stream->asked.wants_sample_now = false;
        pass_request_on(stream);
    }
    snapshot_unref(stream->latest);
    stream->latest = snapshot_ref(snapshot);
    return send_sample(stream, snapshot, problem);
}

static void fill_fds(struct sink *sink, struct pollfd fds[SINK_FDS])
{
    output_fill_fds(sink, fds);
    if (stream_of(sink)->takes_requests)
        fds[1] = (struct pollfd){STDIN_FILENO, POLLIN, 0};
}

static bool update(struct sink *sink, const struct pollfd fds[SINK_FDS], struct buffer *problem)
{
    struct stream_sink *stream = stream_of(sink);
    bool was_partial = stream->asked.request.nothing_else;
    if (!output_update(sink, fds, problem))
        return false;
    if (fds[1].revents && read_request(stream, problem)) {
        pass_request_on(stream);
        stream->must_resend |= was_partial && !stream->asked.request.nothing_else && stream->latest;
    }
    if (sink->ends_run && stream->takes_requests)
        sink->is_busy = false; /* nobody is left to read the rest */
    else if (stream->must_resend && !sink->is_busy)
        return send_sample(stream, stream->latest, problem);
    return !problem->length;
}

static bool finish(struct sink *sink, enum run_outcome outcome, struct buffer *problem)
{
    struct stream_sink *stream = stream_of(sink);
    bool succeeded = true;
    /* A sink that is still busy has a reader that takes nothing. */
    if (!stream->takes_requests && stream->output.fd >= 0 && !sink->is_busy && !sink->ends_run) {
        put_index(&stream->writer.segment, &stream->output.pending);
        succeeded = output_flush(&stream->output, problem);
    }
    output_close(&stream->output, false, problem);
    writer_free(&stream->writer);
    snapshot_unref(stream->latest);
    request_free(&stream->asked.request);
    buffer_free(&stream->frames);
    buffer_free(&stream->input);
    free(stream);
    return succeeded;
}

static const struct sink_ops stream_ops = {
    .add_needs = add_needs,
    .open = open_stream,
    .take = take,
    .fill_fds = fill_fds,
    .update = update,
    .finish = finish,
};

struct sink *stream_sink_new(struct sink_context *context, const char *path, bool takes_requests,
                             struct buffer *problem)
{
    path = equals(path, "-") ? NULL : path;
    if (!path && isatty(STDOUT_FILENO)) {
        buffer_printf(problem, "--record -: the standard output is a terminal; send it to a pipe "
                               "or a file, and run ssh without -t");
        return NULL;
    }
    struct stream_sink *stream = xcalloc(1, sizeof *stream);
    *stream = (struct stream_sink){output_sink_for(&stream_ops, context, path),
                                   .takes_requests = takes_requests};
    /* A viewer gets what a live source would give it, and applies the filter itself. */
    writer_init(&stream->writer, takes_requests ? &(struct filter){0} : context->filter);
    if (takes_requests)
        stream->writer.sample_bytes = VIEWER_SAMPLE_BYTES;
    stream->writer.adds_detail = takes_requests;
    return &stream->output.sink;
}
