#include "log/writer.h"

#include <errno.h>
#include <math.h>

#include "findings/findings.h"
#include "log/codec.h"
#include "log/encode.h"
#include "model/events.h"
#include "query/snapshot_filter.h"

#define COMPRESSION_LEVEL 1
#define LONGEST_SEGMENT (600 * SECOND)
/* Without this minimum, key frames would be much of the file on a machine with few processes. */
#define LEAST_DELTAS_UNCOMPRESSED (UINT64_C(512) << 10)
#define CLOCK_STEP (100 * MILLISECOND)
/* An oversized sample is cut to the limit divided by this, so that later samples fit too. */
#define CUT_SAMPLES_IN_LIMIT 4

void writer_init(struct log_writer *writer, const struct filter *filter)
{
    *writer =
        (struct log_writer){.sample_bytes = FRAME_SIZE_LIMIT, .compressor = ZSTD_createCCtx()};
    filter_copy(&writer->filter, filter);
}

void writer_restart(struct log_writer *writer)
{
    snapshot_unref(writer->previous);
    writer->previous = NULL;
    writer->segment = (struct segment){0};
}

void writer_free(struct log_writer *writer)
{
    writer_restart(writer);
    filter_free(&writer->filter);
    free(writer->limits);
    ZSTD_freeCCtx(writer->compressor);
    buffer_free(&writer->payload);
}

static bool continues(const struct log_writer *writer, const struct snapshot *last,
                      const struct snapshot *next)
{
    return (writer->adds_detail && snapshot_same_sample(last, next)) ||
           (snapshot_follows(last, next) &&
            llabs(next->wall_ns - last->wall_ns - next->interval_ns) <= CLOCK_STEP);
}

/*
 * A new key frame comes when the deltas reach twice the size of the last one. That keeps both the
 * file small and a seek short.
 */
static bool segment_is_over(const struct log_writer *writer, const struct snapshot *next)
{
    const struct snapshot *last = writer->previous;
    const struct segment *segment = &writer->segment;
    return !last || !continues(writer, last, next) ||
           next->time_ns + next->interval_ns * 3 / 2 - segment->began_ns > LONGEST_SEGMENT ||
           segment->count == SEGMENT_SAMPLE_LIMIT ||
           writer->deltas_uncompressed >= CLAMP(2 * writer->key_uncompressed,
                                                LEAST_DELTAS_UNCOMPRESSED,
                                                UNCOMPRESSED_SIZE_LIMIT) ||
           (writer->segment_bytes &&
            segment->size >= MAX(writer->segment_bytes, writer->key_size * 3 / 2));
}

/*
 * Compresses the payload into a frame, and empties the payload. The caller checks the frame's size.
 */
static bool put_frame(struct log_writer *writer, struct frame *frame, struct buffer *out)
{
    size_t start = out->length, length = writer->payload.length, room = ZSTD_compressBound(length);
    writer->payload.length = 0;
    if (length > UNCOMPRESSED_SIZE_LIMIT || !writer->compressor)
        return false;
    char *to = buffer_reserve(out, FRAME_HEADER_SIZE + room) + FRAME_HEADER_SIZE;
    size_t size = ZSTD_compressCCtx(writer->compressor, to, room, writer->payload.bytes, length,
                                    COMPRESSION_LEVEL);
    if (ZSTD_isError(size))
        return false;
    buffer_set_length(out, start + FRAME_HEADER_SIZE + size);
    frame->uncompressed_size = (uint32_t)length;
    seal_frame(frame, out, start);
    return true;
}

static bool put_schema_frame(struct log_writer *writer, const struct snapshot *snapshot,
                             struct buffer *out)
{
    const char *boot_id = text_or(snapshot->boot_id, "");
    struct frame frame = {FRAME_SCHEMA, .time_ns = snapshot->time_ns,
                          .link = checksum(boot_id, strlen(boot_id))};
    struct buffer filter_text = {0};
    filter_describe(&writer->filter, &filter_text);
    if (writer->earlier_filter && *writer->earlier_filter &&
        !equals(writer->earlier_filter, filter_text.bytes))
        buffer_printf(&filter_text, "%s%s", filter_text.length ? " within " : "",
                      writer->earlier_filter);
    put_stored_schema(snapshot->schema,
                      writer->host ? writer->host
                                   : text_or(system_value(snapshot, "hostname").text, ""),
                      filter_text.bytes, &writer->payload);
    buffer_free(&filter_text);
    bool fits = put_frame(writer, &frame, out);
    writer->segment = segment_open(&frame);
    return fits;
}

static bool put_sample(struct log_writer *writer, const struct snapshot *snapshot, bool is_key,
                       struct buffer *out)
{
    struct frame frame = {
        .kind = is_key ? FRAME_KEY : FRAME_DELTA,
        .load = (uint8_t)lround(CLAMP(system_value(snapshot, "cpu_percent").number, 0, 100)),
        .severity = (uint8_t)worst_event(snapshot),
        .time_ns = snapshot->wall_ns,
        .interval_ms = (uint32_t)MIN(snapshot->interval_ns / MILLISECOND, UINT32_MAX),
        .link = writer->segment.link,
    };
    if (!encode_sample(is_key ? NULL : writer->previous, snapshot, writer->limits,
                       &writer->segment_text, &writer->payload) ||
        !put_frame(writer, &frame, out)) {
        buffer_free(&writer->payload);
        return false;
    }
    segment_add(&writer->segment, &frame);
    writer->deltas_uncompressed =
        is_key ? 0 : writer->deltas_uncompressed + frame.uncompressed_size;
    if (is_key) {
        writer->key_uncompressed = frame.uncompressed_size;
        writer->key_size = writer->segment.size;
        buffer_free(&writer->payload);
    }
    return true;
}

/* Removes the limits once samples have become a quarter smaller. That begins a new segment. */
static void lift_limits(struct log_writer *writer, const struct snapshot *snapshot)
{
    if (!writer->limits || estimate_size(NULL, snapshot) > writer->oversize / 4 * 3)
        return;
    free(writer->limits);
    writer->limits = NULL;
    writer_restart(writer);
}

/*
 * Tightens the limits after a key frame did not fit. `size` is the size of that frame, or 0 if it
 * could not be encoded. Returns false if nothing more can be cut.
 */
static bool cut_further(struct log_writer *writer, const struct snapshot *snapshot, uint64_t size)
{
    if (!writer->limits)
        writer->limits = xcalloc(1, sizeof *writer->limits);
    writer->oversize = estimate_size(NULL, snapshot);
    double wanted = (double)writer->sample_bytes / CUT_SAMPLES_IN_LIMIT;
    if (size)
        wanted *= (double)estimate_size(writer->limits, snapshot) / (double)size;
    return tighten_limits(writer->limits, snapshot, (uint64_t)wanted);
}

int writer_add(struct log_writer *writer, const struct snapshot *snapshot, struct buffer *out)
{
    struct snapshot *kept = snapshot_filter(snapshot, &writer->filter, writer->previous);
    size_t start = out->length;
    lift_limits(writer, kept);
    for (;;) {
        bool is_key = segment_is_over(writer, kept);
        bool encoded = (!is_key || put_schema_frame(writer, kept, out)) &&
                       put_sample(writer, kept, is_key, out);
        size_t size = encoded ? out->length - start : 0;
        if (encoded && size <= writer->sample_bytes)
            break;
        buffer_set_length(out, start);
        writer_restart(writer);
        if (is_key && !cut_further(writer, kept, size)) {
            snapshot_unref(kept);
            return -EFBIG;
        }
    }
    snapshot_unref(writer->previous);
    writer->previous = kept;
    return 0;
}
