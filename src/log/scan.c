/* Finding a volume's chapters: backwards from index to index, and forwards where there is none. */
#include "log/source.h"

#define BLOCK_SIZE 32768

/* The offset of the next sound header, or `end`. */
static uint64_t find_frame(struct volume *volume, uint64_t from, uint64_t end)
{
    char block[BLOCK_SIZE];
    for (size_t step = LONGEST_INDEX; from + FRAME_HEADER_SIZE <= end;
         step = MIN(step * 4, sizeof block)) {
        size_t length = MIN(step, end - from), starts = length - FRAME_HEADER_SIZE + 1;
        bool readable = volume_read(volume, from, block, length);
        for (const char *at = block;
             readable && (at = memchr(at, SYNC_MARK[0], starts - (size_t)(at - block))); at++)
            if (parse_frame(at, &(struct frame){0}))
                return from + (uint64_t)(at - block);
        from += starts;
    }
    return end;
}

static void skip(struct volume *volume, uint64_t bytes, uint64_t samples)
{
    size_t count = volume->chapters.count;
    volume_note_damage(volume,
                       (struct damage){volume->scanned, bytes, samples,
                                       count ? volume->chapters.items[count - 1]->last_ns : 0});
    volume->scanned += bytes;
    volume->growing = NULL;
    volume->opened = (struct chapter){0};
}

static struct chapter *add_chapter(struct volume *volume, const struct chapter *found)
{
    struct chapter *chapter = *vector_push(&volume->chapters, xcalloc(1, sizeof *chapter));
    *chapter = *found;
    chapter->volume = volume;
    return chapter;
}

static void take_frame(struct volume *volume, const struct frame *frame)
{
    uint64_t bytes = FRAME_HEADER_SIZE + frame->size;
    if (frame->kind == FRAME_OPENING) {
        volume->growing = NULL;
        volume->opened = chapter_open(frame);
        volume->opened.offset = volume->scanned;
    } else if (frame->kind == FRAME_INDEX) {
        volume->growing = NULL;
    } else if (!chapter_add(volume->growing ? volume->growing : &volume->opened, frame)) {
        skip(volume, bytes, 1);
        return;
    } else if (!volume->growing) {
        volume->growing = add_chapter(volume, &volume->opened);
        volume->opened = (struct chapter){0};
    }
    volume->scanned += bytes;
}

/*
 * A torn frame's length covers what was appended after it, so the search goes on inside it. That
 * could make a hostile file be read over and over; past a budget, lengths are believed.
 */
static uint64_t resume_after(struct volume *volume, const struct frame *unsound)
{
    if (!unsound || volume->scanned + unsound->size > volume->size)
        return volume->scanned + 1;
    volume->wasted += unsound->size;
    return volume->scanned + (volume->wasted > 4 * volume->size ? unsound->size + 1 : 1);
}

static void scan_to(struct volume *volume, uint64_t end)
{
    struct buffer payload = {0};
    while (volume->scanned < end) {
        struct frame frame;
        bool has_header = volume_read_header(volume, volume->scanned, &frame);
        bool is_whole = has_header && volume->scanned + FRAME_HEADER_SIZE + frame.size <= end;
        if (is_whole && volume_read_payload(volume, volume->scanned, &frame, &payload)) {
            take_frame(volume, &frame);
            continue;
        }
        uint64_t next = find_frame(volume, resume_after(volume, has_header ? &frame : NULL), end);
        if (next == volume->size && !is_whole)
            break; /* it may still be being written */
        skip(volume, next - volume->scanned,
             has_header && (frame.kind == FRAME_KEY || frame.kind == FRAME_DELTA));
    }
    buffer_free(&payload);
}

void volume_scan(struct volume *volume)
{
    scan_to(volume, volume->size);
}

struct indexed {
    struct chapter chapter;
    uint64_t end; /* of its index frame */
};

/* An index is believed only if it leads back to the opening that it names. */
static bool read_index(struct volume *volume, uint64_t offset, uint64_t end, struct indexed *found)
{
    struct frame index, opening;
    struct chapter *chapter = &found->chapter;
    struct buffer payload = {0};
    bool sound = volume_read_header(volume, offset, &index) && index.kind == FRAME_INDEX &&
                 index.size <= LONGEST_INDEX && offset + FRAME_HEADER_SIZE + index.size <= end &&
                 volume_read_payload(volume, offset, &index, &payload) &&
                 parse_index(&payload, chapter) && chapter->size <= offset - LOG_HEADER_SIZE &&
                 volume_read_header(volume, offset - chapter->size, &opening) &&
                 opening.kind == FRAME_OPENING && opening.check == chapter->opening;
    buffer_free(&payload);
    if (!sound)
        return false;
    chapter->offset = offset - chapter->size;
    chapter->declarations = opening.payload_check;
    chapter->boot = opening.link;
    chapter->began_ns = opening.time_ns;
    found->end = offset + FRAME_HEADER_SIZE + index.size;
    return true;
}

static bool find_index_before(struct volume *volume, uint64_t end, struct indexed *found)
{
    static const char mark[] = SYNC_MARK "I";
    const size_t overlap = sizeof mark - 2;
    char block[BLOCK_SIZE];
    size_t step = LONGEST_INDEX;
    for (uint64_t to = end; to > LOG_HEADER_SIZE + overlap; step = MIN(step * 4, sizeof block)) {
        size_t length = MIN(step, to - LOG_HEADER_SIZE);
        uint64_t from = to - length;
        const char *at = block + (volume_read(volume, from, block, length) ? length - overlap : 0);
        while ((at = memrchr(block, mark[0], (size_t)(at - block))))
            if (memcmp(at, mark, overlap + 1) == 0 &&
                read_index(volume, from + (uint64_t)(at - block), end, found))
                return true;
        to = from + overlap;
    }
    return false;
}

void volume_skim(struct volume *volume)
{
    VECTOR(struct indexed) backwards = {0};
    struct indexed found = {.chapter.offset = volume->size};
    while (find_index_before(volume, found.chapter.offset, &found))
        vector_push(&backwards, found);
    while (backwards.count) {
        found = backwards.items[--backwards.count];
        scan_to(volume, found.chapter.offset);
        add_chapter(volume, &found.chapter);
        volume->scanned = found.end;
        volume->growing = NULL;
        volume->opened = (struct chapter){0};
    }
    vector_free(&backwards);
    volume_scan(volume);
}
