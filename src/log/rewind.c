#include "log/rewind.h"

/* Memory is freed one segment at a time, so at least three quarters of the buffer stay in use. */
#define SEGMENTS_IN_BUFFER 4

void rewind_init(struct rewind *rewind, const struct schema *schema, const struct filter *filter,
                 uint64_t limit)
{
    *rewind = (struct rewind){log_new(schema), .too_small = limit == 0};
    writer_init(&rewind->writer, filter);
    rewind_set_limit(rewind, limit);
}

void rewind_set_limit(struct rewind *rewind, uint64_t limit)
{
    rewind->limit = limit;
    rewind->writer.segment_bytes = limit / SEGMENTS_IN_BUFFER;
    rewind->writer.sample_bytes = MIN(limit - MIN(limit, LOG_HEADER_SIZE), FRAME_SIZE_LIMIT);
}

void rewind_free(struct rewind *rewind)
{
    writer_free(&rewind->writer);
    log_free(rewind->log);
}

static uint64_t bytes_held(const struct log *log)
{
    uint64_t bytes = 0;
    vector_each(source, &log->sources)
        bytes += (*source)->size;
    return bytes;
}

static void begin_source(struct log *log)
{
    struct buffer header = {0};
    if (log->sources.count) {
        struct buffer *full = &log->sources.items[log->sources.count - 1]->memory;
        full->capacity = full->length + 1;
        full->bytes = xresize(full->bytes, full->capacity, 1);
    }
    put_log_header(&header);
    log_add_source(log, log_source_in_memory(header));
}

/*
 * Drops old segments until the frames fit. Returns false if they do not fit without dropping the
 * segment that they belong to.
 */
static bool make_room(struct rewind *rewind, const struct buffer *frames)
{
    struct log *log = rewind->log;
    size_t needed = rewind->writer.segment.count > 1;
    uint64_t bytes = frames->length + LOG_HEADER_SIZE;
    while (log->sources.count > needed && bytes_held(log) + bytes > rewind->limit)
        log_drop_first_source(log);
    return bytes_held(log) + bytes <= rewind->limit;
}

void rewind_add(struct rewind *rewind, const struct snapshot *snapshot)
{
    struct log *log = rewind->log;
    struct buffer frames = {0};
    rewind->too_small = rewind->limit == 0;
    while (!rewind->too_small) {
        buffer_clear(&frames);
        if (writer_add(&rewind->writer, snapshot, &frames) == 0 && make_room(rewind, &frames)) {
            if (rewind->writer.segment.count == 1)
                begin_source(log);
            buffer_add(&log->sources.items[log->sources.count - 1]->memory, frames.bytes,
                       frames.length);
            log_catch_up(log);
            break;
        }
        rewind->too_small = rewind->writer.segment.count <= 1;
        writer_restart(&rewind->writer);
    }
    while (rewind->too_small && log->sources.count)
        log_drop_first_source(log);
    buffer_free(&frames);
}

void rewind_export(const struct rewind *rewind, struct buffer *out)
{
    vector_each(segment, &rewind->log->segments) {
        buffer_add(out, (*segment)->source->memory.bytes + (*segment)->offset, (*segment)->size);
        put_index(*segment, out);
    }
}
