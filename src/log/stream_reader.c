#include "log/stream_reader.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

/* The part of the header before its line end, which a terminal would change. */
#define HEADER_START "\x89hwtop"
#define HEADER_START_SIZE 6
#define LARGEST_READ ((size_t)256 << 10)
#define READS_PER_CALL 256
#define KEPT_BUFFER_SIZE ((size_t)64 << 10)

static void drop_bytes(struct stream_reader *reader, size_t count)
{
    struct buffer *bytes = &reader->bytes;
    memmove(bytes->bytes, bytes->bytes + count, bytes->length - count);
    buffer_set_length(bytes, bytes->length - count);
}

static void skip_greeting(struct stream_reader *reader, size_t count)
{
    size_t kept = reader->greeting_size, room = sizeof reader->greeting - 1;
    if (kept < room)
        memcpy(reader->greeting + kept, reader->bytes.bytes, MIN(count, room - kept));
    reader->greeting_size += count;
    drop_bytes(reader, count);
}

static void take_header(struct stream_reader *reader)
{
    const char *bytes = reader->bytes.bytes;
    if (memcmp(bytes, HEADER_START, HEADER_START_SIZE) != 0) {
        const char *next = memchr(bytes + 1, HEADER_START[0], LOG_HEADER_SIZE - 1);
        skip_greeting(reader, next ? (size_t)(next - bytes) : LOG_HEADER_SIZE);
        if (reader->greeting_size > GREETING_LIMIT)
            reader->status = STREAM_FOREIGN;
        return;
    }
    enum header_status header = check_log_header(bytes, LOG_HEADER_SIZE, &reader->version);
    reader->has_header = header == HEADER_GOOD;
    if (!reader->has_header)
        reader->status = header == HEADER_NEWER ? STREAM_NEWER : STREAM_ALTERED;
    drop_bytes(reader, LOG_HEADER_SIZE);
}

static void lose_bytes(struct stream_reader *reader, size_t count)
{
    reader->lost_bytes += count;
    reader->segment = (struct segment){0};
    drop_bytes(reader, count);
}

/* Recordings that were joined with cat have a header between two frames. */
static void skip_to_frame(struct stream_reader *reader)
{
    const char *bytes = reader->bytes.bytes;
    const char *next = memchr(bytes + 1, SYNC_MARK[0], FRAME_HEADER_SIZE - 1);
    if (check_log_header(bytes, LOG_HEADER_SIZE, &(uint32_t){0}) == HEADER_GOOD)
        drop_bytes(reader, LOG_HEADER_SIZE);
    else
        lose_bytes(reader, next ? (size_t)(next - bytes) : FRAME_HEADER_SIZE);
}

static bool decompress(struct stream_reader *reader, const struct frame *frame)
{
    const char *compressed = reader->bytes.bytes + FRAME_HEADER_SIZE;
    if (ZSTD_getFrameContentSize(compressed, frame->size) != frame->uncompressed_size ||
        (!reader->decompressor && !(reader->decompressor = ZSTD_createDCtx())))
        return false;
    reader->decompressed_frames++;
    reader->decoded_bytes += frame->uncompressed_size;
    buffer_set_length(&reader->payload, frame->uncompressed_size);
    return ZSTD_decompressDCtx(reader->decompressor, reader->payload.bytes,
                               frame->uncompressed_size, compressed,
                               frame->size) == frame->uncompressed_size;
}

static bool take_schema(struct stream_reader *reader, const struct frame *frame)
{
    struct stored_schema *stored = NULL;
    if (frame->uncompressed_size <= SCHEMA_FRAME_SIZE_LIMIT && decompress(reader, frame))
        stored = parse_stored_schema(&reader->payload);
    if (!stored)
        return false;
    stored->id = frame->payload_check;
    decoder_reset(&reader->decoder, NULL);
    if (reader->latest)
        stored_schema_free(reader->latest);
    bool extends = reader->extends_schema && !reader->first;
    *(extends ? &reader->first : &reader->latest) = stored;
    if (extends)
        reader->schema = merge_stored_schemas(&reader->merger, reader->schema,
                                              &(stored_schema_vector){&reader->first, 1});
    stored_schema_bind(stored, reader->schema);
    reader->current = stored;
    return true;
}

static bool begin_segment(struct stream_reader *reader, const struct frame *frame)
{
    bool is_known = reader->current && reader->current->id == frame->payload_check;
    if (!is_known && !take_schema(reader, frame))
        return false;
    decoder_reset(&reader->decoder, reader->current);
    /* A key frame holds two readings of each table. */
    reader->decoder.row_limit = 2 * reader->limits.rows;
    reader->segment = segment_open(frame);
    reader->decoded_bytes = 0;
    return true;
}

static bool has_too_many_rows(const struct stream_reader *reader)
{
    const struct decoder *decoder = &reader->decoder;
    size_t now = 0, before = 0;
    for (size_t i = 0; i < reader->current->tables.count; i++) {
        now += table_size(decoder->tables[i].now);
        before += table_size(decoder->tables[i].before);
    }
    return decoder->row_limit &&
           (decoder->rows_made > decoder->row_limit || MAX(now, before) > reader->limits.rows);
}

static struct snapshot *take_sample(struct stream_reader *reader, const struct frame *frame)
{
    if (!segment_add(&reader->segment, frame))
        return NULL;
    bool is_too_large =
        reader->decoded_bytes + frame->uncompressed_size > reader->limits.segment_bytes;
    bool is_decoded = !is_too_large && decompress(reader, frame) &&
                      decode_sample(&reader->decoder, frame, &reader->payload);
    is_too_large |= has_too_many_rows(reader) ||
                    decoder_text_exceeds(&reader->decoder, reader->limits.text_bytes);
    reader->exceeded_limits |= is_too_large;
    return is_decoded && !is_too_large ? decoder_snapshot(&reader->decoder) : NULL;
}

/* `bytes` holds exactly this frame. */
static struct snapshot *take_frame(struct stream_reader *reader, const struct frame *frame)
{
    bool is_sample = frame->kind == FRAME_KEY || frame->kind == FRAME_DELTA;
    bool is_good =
        checksum(reader->bytes.bytes + FRAME_HEADER_SIZE, frame->size) == frame->payload_check;
    struct snapshot *snapshot = NULL;
    if (is_good && frame->kind != FRAME_INDEX)
        is_good = frame->kind == FRAME_SCHEMA ? begin_segment(reader, frame)
                                              : (snapshot = take_sample(reader, frame)) != NULL;
    if (!is_good) {
        reader->lost_samples += is_sample;
        lose_bytes(reader, reader->bytes.length);
    }
    buffer_clear(&reader->bytes);
    if (MAX(reader->bytes.capacity, reader->payload.capacity) > KEPT_BUFFER_SIZE) {
        buffer_free(&reader->bytes);
        buffer_free(&reader->payload);
    }
    return snapshot;
}

/* Uses what has been read. Returns how many bytes `bytes` must hold for the next step. */
static size_t advance(struct stream_reader *reader, struct snapshot **snapshot)
{
    struct frame frame;
    if (reader->bytes.length < FRAME_HEADER_SIZE)
        return FRAME_HEADER_SIZE;
    if (!parse_frame(reader->bytes.bytes, &frame)) {
        skip_to_frame(reader);
    } else if (MAX(frame.size, frame.uncompressed_size) > reader->limits.frame_bytes) {
        reader->exceeded_limits = true;
        lose_bytes(reader, FRAME_HEADER_SIZE);
    } else if (reader->bytes.length < FRAME_HEADER_SIZE + frame.size) {
        return FRAME_HEADER_SIZE + frame.size;
    } else {
        *snapshot = take_frame(reader, &frame);
    }
    return FRAME_HEADER_SIZE;
}

static void take_end(struct stream_reader *reader)
{
    reader->status = STREAM_ENDED;
    if (reader->bytes.length)
        (reader->has_header ? lose_bytes : skip_greeting)(reader, reader->bytes.length);
}

/* It polls because the descriptor may be shared with other programs, and so must stay blocking. */
static bool read_up_to(struct stream_reader *reader, int fd, size_t length)
{
    size_t wanted = MIN(length - reader->bytes.length, LARGEST_READ);
    if (poll(&(struct pollfd){fd, POLLIN, 0}, 1, 0) <= 0)
        return false;
    ssize_t count = read(fd, buffer_reserve(&reader->bytes, wanted), wanted);
    if (count > 0)
        buffer_set_length(&reader->bytes, reader->bytes.length + (size_t)count);
    else if (count == 0 || (errno != EAGAIN && errno != EINTR))
        take_end(reader);
    return count > 0;
}

void stream_reader_read_header(struct stream_reader *reader, int fd)
{
    for (int reads = 0; reads < READS_PER_CALL && reader->status == STREAM_OPEN &&
                        !reader->has_header && read_up_to(reader, fd, LOG_HEADER_SIZE);
         reads++)
        if (reader->bytes.length == LOG_HEADER_SIZE)
            take_header(reader);
}

struct snapshot *stream_reader_read(struct stream_reader *reader, int fd)
{
    struct snapshot *snapshot = NULL;
    stream_reader_read_header(reader, fd);
    for (int reads = 0; reader->has_header && reader->status == STREAM_OPEN; reads++) {
        uint64_t decompressed = reader->decompressed_frames;
        size_t length = advance(reader, &snapshot);
        if (snapshot || reads == READS_PER_CALL || reader->decompressed_frames != decompressed ||
            !read_up_to(reader, fd, length))
            break;
    }
    return snapshot;
}

void stream_reader_free(struct stream_reader *reader)
{
    decoder_reset(&reader->decoder, NULL);
    schema_merger_free(&reader->merger);
    if (reader->first)
        stored_schema_free(reader->first);
    if (reader->latest)
        stored_schema_free(reader->latest);
    ZSTD_freeDCtx(reader->decompressor);
    buffer_free(&reader->bytes);
    buffer_free(&reader->payload);
    *reader = (struct stream_reader){0};
}
