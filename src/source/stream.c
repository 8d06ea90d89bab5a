#include "source/stream.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <unistd.h>

#include "findings/engine.h"
#include "log/file_check.h"
#include "log/stream_reader.h"
#include "log/unpack.h"
#include "query/trace_filter.h"
#include "source/remote_clock.h"
#include "source/unpacking_pipe.h"

struct stream {
    struct sample_source source;
    const char *name; /* for messages */
    int input_fd;
    struct unpacking_pipe *unpacking; /* NULL unless the input is compressed */
    bool has_listed_failure;
    int fd; /* the recording: the input, or else that pipe */
    struct stream_reader reader;
    struct remote_clock clock;
    struct snapshot *first; /* until it is taken */
    const struct collect_config *collect;
    struct rule_engine *rules;
    struct sample_callback callback;
    uint64_t listed_lost_bytes;
};

static struct stream *stream_of(struct sample_source *source)
{
    return (struct stream *)source;
}

static bool start_stream(struct sample_source *source, const struct source_config *config,
                         struct buffer *problem)
{
    stream_of(source)->collect = config->collect;
    stream_of(source)->rules = rule_engine_new(config->thresholds);
    return true;
}

static struct snapshot *take_streamed(struct sample_source *source)
{
    struct stream *stream = stream_of(source);
    struct snapshot *snapshot =
        stream->first ? stream->first : stream_reader_read(&stream->reader, stream->fd);
    stream->first = NULL;
    source->has_ended = stream->reader.status != STREAM_OPEN;
    source->ready_fd = source->has_ended ? -1 : stream->fd;
    if (!snapshot)
        return NULL;
    source->recorded_filter = stream->reader.current->filter_text;
    source->monotonic_offset_ns = remote_clock_update(&stream->clock, snapshot, monotonic_ns());
    if (!rules_match_recording(stream->rules, snapshot))
        rules_evaluate(stream->rules, snapshot);
    snapshot_ask_for_all(snapshot);
    struct snapshot *filtered =
        filter_traces(snapshot, stream->collect->filter, &stream->collect->traces);
    snapshot_unref(snapshot);
    if (stream->callback.take)
        stream->callback.take(stream->callback.context, filtered);
    return filtered;
}

static bool close_stream(struct sample_source *source)
{
    struct stream *stream = stream_of(source);
    snapshot_unref(stream->first);
    rule_engine_free(stream->rules);
    remote_clock_reset(&stream->clock);
    stream_reader_free(&stream->reader);
    unpacking_pipe_free(stream->unpacking);
    if (stream->input_fd != STDIN_FILENO)
        file_close(&stream->input_fd);
    free(stream);
    return true;
}

static void set_callback(struct sample_source *source, struct sample_callback callback)
{
    stream_of(source)->callback = callback;
}

static void list_damage(struct sample_source *source, string_vector *lines)
{
    struct stream *stream = stream_of(source);
    const struct stream_reader *reader = &stream->reader;
    const char *failure = unpacking_pipe_failure(stream->unpacking);
    if (failure && source->has_ended && !stream->has_listed_failure) {
        vector_push(lines, xformat("%s %s", stream->name, failure));
        stream->has_listed_failure = true;
    }
    if (reader->lost_bytes != stream->listed_lost_bytes)
        vector_push(lines, xformat("%s is damaged or cut short: %" PRIu64 " bytes were skipped, "
                                   "with at least %" PRIu64 " whole samples",
                                   stream->name, reader->lost_bytes, reader->lost_samples));
    stream->listed_lost_bytes = reader->lost_bytes;
}

static const struct source_ops stream_ops = {
    .start = start_stream,
    .take = take_streamed,
    .close = close_stream,
    .set_callback = set_callback,
    .list_damage = list_damage,
};

static void explain_no_sample(const struct stream *stream, struct buffer *problem)
{
    const struct stream_reader *reader = &stream->reader;
    const char *program = compression_program(reader->greeting, sizeof reader->greeting);
    buffer_printf(problem, "%s ", stream->name);
    if (unpacking_pipe_failure(stream->unpacking))
        buffer_add_string(problem, unpacking_pipe_failure(stream->unpacking));
    else if (reader->status == STREAM_NEWER)
        buffer_printf(problem,
                      "has format version %u and needs a newer hwtop; this one knows version %d",
                      reader->version, LOG_VERSION);
    else if (program)
        buffer_printf(problem, "is compressed with %s; unpack it on its way into the pipe",
                      program);
    else if (reader->status == STREAM_ALTERED)
        buffer_printf(problem, "has a damaged header; if it comes through ssh, run ssh with -T");
    else if (!reader->has_header && reader->greeting_size)
        buffer_printf(problem, "is not an hwtop recording; it begins with '%.*s'",
                      (int)MIN(strcspn(reader->greeting, "\r\n"), 40), reader->greeting);
    else
        buffer_printf(problem, reader->lost_bytes ? "is damaged, and has no whole sample"
                                                  : "ended before its first sample");
}

/* The first bytes show whether the input is compressed. If it is not, they go to the reader. */
static bool read_magic(struct stream *stream, struct buffer *problem)
{
    struct buffer *start = &stream->reader.bytes;
    for (ssize_t count = 1; count > 0 && start->length < UNPACK_MAGIC_SIZE;) {
        size_t wanted = UNPACK_MAGIC_SIZE - start->length;
        poll(&(struct pollfd){stream->fd, POLLIN, 0}, 1, -1);
        count = read(stream->fd, buffer_reserve(start, wanted), wanted);
        buffer_set_length(start, start->length + (size_t)MAX(count, 0));
    }
    if (!can_unpack(start->bytes, start->length))
        return true;
    stream->unpacking = unpacking_pipe_start(stream->fd, start->bytes);
    if (!stream->unpacking) {
        buffer_printf(problem, "cannot unpack %s: %s", stream->name, strerror(errno));
        return false;
    }
    stream->fd = unpacking_pipe_fd(stream->unpacking);
    buffer_clear(start);
    return true;
}

static bool await_first_sample(struct stream *stream, struct buffer *problem)
{
    if (isatty(stream->fd)) {
        buffer_printf(problem, "--replay -: the standard input is a terminal; send a recording "
                               "to it, as in: ssh -n HOST hwtop --record - | hwtop --replay -");
        return false;
    }
    if (!read_magic(stream, problem))
        return false;
    while (!stream->first && stream->reader.status == STREAM_OPEN) {
        poll(&(struct pollfd){stream->fd, POLLIN, 0}, 1, -1);
        stream->first = stream_reader_read(&stream->reader, stream->fd);
    }
    if (!stream->first)
        explain_no_sample(stream, problem);
    return stream->first != NULL;
}

struct sample_source *stream_open(const struct schema *schema, const char *path,
                                  struct buffer *problem)
{
    bool is_standard = equals(path, STANDARD_INPUT_PATH);
    struct stream *stream = xcalloc(1, sizeof *stream);
    *stream = (struct stream){
        .source = {&stream_ops, .ready_fd = -1, .is_finite = true},
        .name = is_standard ? "the standard input" : path,
        .input_fd = is_standard ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC),
        .reader = {schema, .extends_schema = true, FORMAT_LIMITS},
    };
    stream->fd = stream->input_fd;
    if (stream->fd < 0)
        buffer_printf(problem, "cannot read %s: %s", path, strerror(errno));
    if (stream->fd < 0 || !await_first_sample(stream, problem)) {
        close_stream(&stream->source);
        return NULL;
    }
    stream->source.schema = stream->reader.schema;
    return &stream->source;
}
