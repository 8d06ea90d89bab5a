/*
 * Finds the segments of a source: backwards from index to index, and frame by frame where there is
 * no index.
 */
#include "log/source.h"

#define BLOCK_SIZE 32768

/* The offset of the next valid frame header, or `end`. */
static uint64_t find_frame(struct log_source *source, uint64_t from, uint64_t end)
{
    char block[BLOCK_SIZE];
    for (size_t step = LONGEST_INDEX; from + FRAME_HEADER_SIZE <= end;
         step = MIN(step * 4, sizeof block)) {
        size_t length = MIN(step, end - from), starts = length - FRAME_HEADER_SIZE + 1;
        bool readable = log_source_read(source, from, block, length);
        for (const char *at = block;
             readable && (at = memchr(at, SYNC_MARK[0], starts - (size_t)(at - block))); at++)
            if (parse_frame(at, &(struct frame){0}))
                return from + (uint64_t)(at - block);
        from += starts;
    }
    return end;
}

static void skip(struct log_source *source, uint64_t bytes, uint64_t samples)
{
    size_t count = source->segments.count;
    log_source_note_damage(source,
                           (struct damage){source->scanned, bytes, samples,
                                           count ? source->segments.items[count - 1]->last_ns : 0});
    source->scanned += bytes;
    source->unfinished = NULL;
    source->pending = (struct segment){0};
}

static struct segment *add_segment(struct log_source *source, const struct segment *found)
{
    struct segment *segment = *vector_push(&source->segments, xcalloc(1, sizeof *segment));
    *segment = *found;
    segment->source = source;
    return segment;
}

static void take_frame(struct log_source *source, const struct frame *frame)
{
    uint64_t bytes = FRAME_HEADER_SIZE + frame->size;
    if (frame->kind == FRAME_SCHEMA) {
        source->unfinished = NULL;
        source->pending = segment_open(frame);
        source->pending.offset = source->scanned;
    } else if (frame->kind == FRAME_INDEX) {
        source->unfinished = NULL;
    } else if (!segment_add(source->unfinished ? source->unfinished : &source->pending, frame)) {
        skip(source, bytes, 1);
        return;
    } else if (!source->unfinished) {
        source->unfinished = add_segment(source, &source->pending);
        source->pending = (struct segment){0};
    }
    source->scanned += bytes;
}

/*
 * Returns where to search for the next frame after an invalid one. If a recorder died in a write,
 * the next recorder appended inside the length that the partial frame claims, so the search starts
 * inside that frame. A crafted file could use this to be read again and again. So once invalid
 * frames add up to four times the file's size, their lengths are trusted.
 */
static uint64_t resume_after(struct log_source *source, const struct frame *invalid)
{
    if (!invalid || source->scanned + invalid->size > source->size)
        return source->scanned + 1;
    source->invalid_bytes += invalid->size;
    return source->scanned + (source->invalid_bytes > 4 * source->size ? invalid->size + 1 : 1);
}

static void scan_to(struct log_source *source, uint64_t end)
{
    struct buffer payload = {0};
    while (source->scanned < end) {
        struct frame frame;
        bool has_header = log_source_read_header(source, source->scanned, &frame);
        bool is_whole = has_header && source->scanned + FRAME_HEADER_SIZE + frame.size <= end;
        if (is_whole && log_source_read_payload(source, source->scanned, &frame, &payload)) {
            take_frame(source, &frame);
            continue;
        }
        uint64_t next = find_frame(source, resume_after(source, has_header ? &frame : NULL), end);
        if (next == source->size && !is_whole)
            break; /* the last frame may still be being written */
        skip(source, next - source->scanned,
             has_header && (frame.kind == FRAME_KEY || frame.kind == FRAME_DELTA));
    }
    buffer_free(&payload);
}

void log_source_scan_frames(struct log_source *source)
{
    scan_to(source, source->size);
}

struct indexed_segment {
    struct segment segment;
    uint64_t end; /* of its index frame */
};

/* An index is trusted only if the schema frame that it names is at the offset that it gives. */
static bool read_index(struct log_source *source, uint64_t offset, uint64_t end,
                       struct indexed_segment *found)
{
    struct frame index, schema_frame;
    struct segment *segment = &found->segment;
    struct buffer payload = {0};
    bool valid = log_source_read_header(source, offset, &index) && index.kind == FRAME_INDEX &&
                 index.size <= LONGEST_INDEX && offset + FRAME_HEADER_SIZE + index.size <= end &&
                 log_source_read_payload(source, offset, &index, &payload) &&
                 parse_index(&payload, segment) && segment->size <= offset - LOG_HEADER_SIZE &&
                 log_source_read_header(source, offset - segment->size, &schema_frame) &&
                 schema_frame.kind == FRAME_SCHEMA &&
                 schema_frame.check == segment->schema_frame_check;
    buffer_free(&payload);
    if (!valid)
        return false;
    segment->offset = offset - segment->size;
    segment->schema_id = schema_frame.payload_check;
    segment->boot = schema_frame.link;
    segment->began_ns = schema_frame.time_ns;
    found->end = offset + FRAME_HEADER_SIZE + index.size;
    return true;
}

static bool find_index_before(struct log_source *source, uint64_t end,
                              struct indexed_segment *found)
{
    static const char mark[] = SYNC_MARK "I";
    const size_t overlap = sizeof mark - 2;
    char block[BLOCK_SIZE];
    size_t step = LONGEST_INDEX;
    for (uint64_t to = end; to > LOG_HEADER_SIZE + overlap; step = MIN(step * 4, sizeof block)) {
        size_t length = MIN(step, to - LOG_HEADER_SIZE);
        uint64_t from = to - length;
        const char *at =
            block + (log_source_read(source, from, block, length) ? length - overlap : 0);
        while ((at = memrchr(block, mark[0], (size_t)(at - block))))
            if (memcmp(at, mark, overlap + 1) == 0 &&
                read_index(source, from + (uint64_t)(at - block), end, found))
                return true;
        to = from + overlap;
    }
    return false;
}

void log_source_scan_indexes(struct log_source *source)
{
    VECTOR(struct indexed_segment) backwards = {0};
    struct indexed_segment found = {.segment.offset = source->size};
    while (find_index_before(source, found.segment.offset, &found))
        vector_push(&backwards, found);
    while (backwards.count) {
        found = backwards.items[--backwards.count];
        scan_to(source, found.segment.offset);
        add_segment(source, &found.segment);
        source->scanned = found.end;
        source->unfinished = NULL;
        source->pending = (struct segment){0};
    }
    vector_free(&backwards);
    log_source_scan_frames(source);
}
