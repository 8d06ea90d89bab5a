/*
 * A libFuzzer target for all that crosses an ssh connection. The input is read as a host's stream,
 * as its standard error, and as a viewer's request. If the first byte is even, the stream is first
 * made of valid frames, as in reader.c.
 */
#include "frames.h"
#include "fuzz.h"
#include "model/request_line.h"
#include "source/remote_clock.h"
#include "source/ssh/failure.h"

#define ROW_LIMIT 50

static const struct column columns[] = {
    {"pid", "PID", KIND_GAUGE}, {"name", "NAME", KIND_TEXT}, {"gone", "GONE", KIND_RATE}};
static const struct table_spec own = {"processes", COLUMNS(columns)};

static void read_stream(struct stream_reader *reader, const struct buffer *bytes)
{
    struct remote_clock clock = {0};
    int fd = create_file("stream");
    replace_content(fd, bytes->bytes, bytes->length);
    for (int64_t now_ns = 1; reader->status == STREAM_OPEN; now_ns += SECOND) {
        struct snapshot *snapshot = stream_reader_read(reader, fd);
        if (!snapshot)
            continue;
        require(table_size(snapshot->now[0]) <= ROW_LIMIT);
        require(snapshot->time_ns + remote_clock_update(&clock, snapshot, now_ns) <= now_ns);
        snapshot_unref(snapshot);
    }
    remote_clock_reset(&clock);
    close(fd);
}

static void explain(const struct stream_reader *reader, const char *errors, uint8_t choice)
{
    struct reason reason;
    explain_ssh_failure(
        &(struct ssh_failure){"ssh", "host", reader, errors, choice << 8, choice == 2 ? SECOND : 0},
        &reason);
    require(reason.code != REASON_NONE && reason.sentence[0]);
    for (const char *at = reason.sentence; *at; at++)
        require((unsigned char)*at >= ' ' && *at != 0x7f);
}

/* Whatever a line says, the request stays within the limits, and can be written and read again. */
static void read_request(const struct schema *schema, char *text)
{
    struct request_line line = {0};
    struct buffer first = {0}, second = {0};
    parse_request_line(&line, schema, text);
    require(line.request.interval_ns >= SHORTEST_INTERVAL &&
            line.timeout_ns <= LONGEST_LINK_TIMEOUT && line.request.traces.count <= TRACE_LIMIT &&
            line.request.stack_pids.count <= REQUEST_PID_LIMIT);
    put_request_line(&line, schema, &first);
    char *copy = xformat("%.*s", (int)first.length - 1, first.bytes);
    parse_request_line(&line, schema, copy);
    put_request_line(&line, schema, &second);
    require(equals(first.bytes, second.bytes));
    free(copy);
    buffer_free(&first);
    buffer_free(&second);
    request_free(&line.request);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buffer bytes = {0}, text = {0};
    if (size < 2)
        return 0;
    buffer_add(&text, data + 1, size - 1);
    if (data[0] & 1)
        buffer_add(&bytes, data + 1, size - 1);
    else
        frame_payloads(data + 1, size - 1, &bytes);

    struct schema *schema = schema_new((const struct table_spec *[]){&own}, 1);
    struct stream_reader reader = {schema, data[0] & 2, {1 << 20, 4 << 20, ROW_LIMIT, 1 << 20}};
    read_stream(&reader, &bytes);
    explain(&reader, text.bytes, data[0]);
    text.bytes[strcspn(text.bytes, "\n")] = '\0';
    read_request(schema, text.bytes);
    stream_reader_free(&reader);
    schema_free(schema);
    buffer_free(&bytes);
    buffer_free(&text);
    return 0;
}
