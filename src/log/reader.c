#include "log/reader.h"

#define DECLARATIONS_SIZE_LIMIT (UINT32_C(4) << 20)

static bool unpack(struct log *log, const struct walk *walk)
{
    const struct frame *frame = &walk->frame;
    if (!volume_read_payload(walk->chapter->volume, walk->offset, frame, &log->packed) ||
        ZSTD_getFrameContentSize(log->packed.bytes, frame->size) != frame->unpacked_size)
        return false;
    if (!log->unpacker && !(log->unpacker = ZSTD_createDCtx()))
        return false;
    buffer_set_length(&log->unpacked, frame->unpacked_size);
    return ZSTD_decompressDCtx(log->unpacker, log->unpacked.bytes, frame->unpacked_size,
                               log->packed.bytes, frame->size) == frame->unpacked_size;
}

const struct declarations *log_declarations(struct log *log, const struct chapter *chapter)
{
    vector_each(known, &log->declarations)
        if ((*known)->id == chapter->declarations)
            return *known;
    struct walk walk;
    struct declarations *declarations = NULL;
    if (log->declarations.count < DECLARATIONS_LIMIT && walk_begin(&walk, chapter) &&
        walk.frame.unpacked_size <= DECLARATIONS_SIZE_LIMIT && unpack(log, &walk))
        declarations = parse_declarations(&log->unpacked);
    if (!declarations)
        return NULL;
    declarations->id = chapter->declarations;
    declarations_bind(declarations, log->schema);
    return *vector_push(&log->declarations, declarations);
}

void log_merge_schema(struct log *log)
{
    vector_each(chapter, &log->chapters)
        log_declarations(log, *chapter);
    log->schema = merge_declarations(&log->merger, log->schema, &log->declarations);
    vector_each(declarations, &log->declarations)
        declarations_bind(*declarations, log->schema);
}

void log_close_file(struct log *log)
{
    open_volume_close(&log->open);
}

static void stop_reading(struct log *log)
{
    log->walk.chapter = NULL;
    log->unpacked_in_chapter = 0;
    decoder_reset(&log->decoder, NULL);
}

/* Everything after the last good sample depends on what is damaged, so the chapter ends there. */
static void cut_chapter(struct log *log, size_t index, const struct walk *good)
{
    struct chapter *chapter = log->chapters.items[index];
    uint64_t end =
        good->passed ? good->offset + FRAME_HEADER_SIZE + good->frame.size : chapter->offset;
    int64_t after_ns = good->passed ? good->frame.time_ns
                       : index      ? log->chapters.items[index - 1]->last_ns
                                    : 0;
    struct volume *volume = chapter->volume;
    if (volume->error) {
        volume->damage_count += !volume->lost_samples;
        volume->lost_samples += chapter->count - good->passed;
    } else {
        volume_note_damage(volume, (struct damage){end, rise(end, chapter->offset + chapter->size),
                                                   chapter->count - good->passed, after_ns});
    }
    if (volume->growing == chapter)
        volume->growing = NULL;
    chapter->count = good->passed;
    chapter->last_ns = MAX(after_ns, chapter->first_ns);
    if (!chapter->count)
        vector_remove(&log->chapters, index);
    stop_reading(log);
}

/* Brings the decoder to a position in a chapter, or else cuts the chapter short of it. */
static bool decode_to(struct log *log, size_t index, uint64_t position)
{
    const struct chapter *chapter = log->chapters.items[index];
    struct walk *walk = &log->walk;
    if (walk->chapter != chapter || walk_position(walk) > position) {
        stop_reading(log);
        decoder_reset(&log->decoder, log_declarations(log, chapter));
        if (!walk_begin(walk, chapter) || !log->decoder.declarations) {
            cut_chapter(log, index, walk);
            return false;
        }
    }
    while (chapter->position + walk->passed <= position) {
        struct walk good = *walk;
        if (!walk_next(walk) ||
            (log->unpacked_in_chapter += walk->frame.unpacked_size) > CHAPTER_UNPACKED_LIMIT ||
            !unpack(log, walk) || !decode_sample(&log->decoder, &walk->frame, &log->unpacked)) {
            cut_chapter(log, index, &good);
            return false;
        }
    }
    return true;
}

static bool offer(const struct decoder *decoder, uint64_t position, sample_visitor *visit,
                  void *context)
{
    struct snapshot *snapshot = decoder_snapshot(decoder);
    bool goes_on = visit(context, position, snapshot);
    snapshot_unref(snapshot);
    return goes_on;
}

static void read_samples(struct timeline *timeline, uint64_t from, sample_visitor *visit,
                         void *context)
{
    struct log *log = (struct log *)timeline;
    for (size_t index; (index = log_chapter_from(log, from)) < log->chapters.count;) {
        from = MAX(from, log->chapters.items[index]->position);
        if (from > log->window.last ||
            (decode_to(log, index, from) && !offer(&log->decoder, from++, visit, context)))
            break;
    }
    log_close_file(log);
}

struct event_search {
    uint64_t first, last;
    enum direction direction;
    enum severity least;
    sample_visitor *visit;
    void *context;
};

static bool may_have_events(const struct chapter *chapter, const struct event_search *search)
{
    if (chapter->position > search->last || chapter->position + chapter->count <= search->first)
        return false;
    array_each(severity, chapter->severities)
        if (*severity >= search->least)
            return true;
    return false;
}

/* Returns whether to go on. */
static bool search_chapter(struct log *log, const struct chapter *chapter,
                           const struct event_search *search)
{
    VECTOR(struct walk) marked = {0};
    struct decoder decoder = {log_declarations(log, chapter)};
    struct walk walk;
    for (bool sound = decoder.declarations && walk_begin(&walk, chapter);
         sound && walk_next(&walk);)
        if (walk.frame.severity >= search->least && walk_position(&walk) >= search->first &&
            walk_position(&walk) <= search->last)
            vector_push(&marked, walk);

    bool goes_on = true;
    for (size_t i = 0; goes_on && i < marked.count; i++) {
        walk = marked.items[search->direction == FORWARDS ? i : marked.count - 1 - i];
        if (unpack(log, &walk) && decode_moment(&decoder, &walk.frame, &log->unpacked))
            goes_on = offer(&decoder, walk_position(&walk), search->visit, search->context);
    }
    decoder_reset(&decoder, NULL);
    vector_free(&marked);
    return goes_on;
}

static void read_events(struct timeline *timeline, uint64_t from, enum direction direction,
                        enum severity least, sample_visitor *visit, void *context)
{
    struct log *log = (struct log *)timeline;
    struct event_search search = {
        direction == FORWARDS ? MAX(from, log->window.first) : log->window.first,
        direction == FORWARDS ? log->window.last : MIN(from, log->window.last),
        direction,
        least,
        visit,
        context};
    for (size_t i = 0, count = log->chapters.count; i < count; i++) {
        const struct chapter *chapter =
            log->chapters.items[direction == FORWARDS ? i : count - 1 - i];
        if (may_have_events(chapter, &search) && !search_chapter(log, chapter, &search))
            break;
    }
    log_close_file(log);
}

struct log *log_new(const struct schema *schema)
{
    struct log *log = xcalloc(1, sizeof *log);
    log->timeline = (struct timeline){.range = log_time_range,
                                      .nearest = log_nearest,
                                      .at_time = log_at_time,
                                      .read = read_samples,
                                      .read_events = read_events,
                                      .summarize = log_summarize};
    log->schema = schema;
    log->window.last = UINT64_MAX;
    return log;
}

void log_free(struct log *log)
{
    if (!log)
        return;
    stop_reading(log);
    log_close_file(log);
    strings_free(&log->skipped);
    merger_free(&log->merger);
    vector_each(declarations, &log->declarations)
        declarations_free(*declarations);
    vector_each(volume, &log->volumes)
        volume_free(*volume);
    vector_free(&log->declarations);
    vector_free(&log->volumes);
    vector_free(&log->chapters);
    ZSTD_freeDCtx(log->unpacker);
    buffer_free(&log->packed);
    buffer_free(&log->unpacked);
    free(log);
}

static void list_new_chapters(struct log *log)
{
    const struct volume *volume = log->volumes.items[log->volumes.count - 1];
    for (;; log->listed++) {
        const struct chapter *last =
            log->chapters.count ? log->chapters.items[log->chapters.count - 1] : NULL;
        log->end = last ? MAX(log->end, last->position + last->count) : log->end;
        if (log->listed == volume->chapters.count)
            return;
        struct chapter *chapter = *vector_push(&log->chapters, volume->chapters.items[log->listed]);
        chapter->position = log->end;
        if (!last)
            continue;
        int64_t step =
            MAX(chapter->first_ns - last->last_ns, chapter->first_interval_ms * MILLISECOND);
        int64_t last_line = MIN(last->line_ns + (last->last_ns - last->first_ns), TIME_LIMIT);
        chapter->line_ns = MIN(last_line + step, TIME_LIMIT);
    }
}

void log_add_volume(struct log *log, struct volume *volume)
{
    vector_push(&log->volumes, volume);
    log->listed = 0;
    list_new_chapters(log);
}

void log_drop_first_volume(struct log *log)
{
    struct volume *volume = log->volumes.items[0];
    if (log->walk.chapter && log->walk.chapter->volume == volume)
        log->walk.chapter = NULL; /* the decoder still describes the sample that is shown */
    while (log->chapters.count && log->chapters.items[0]->volume == volume)
        vector_remove(&log->chapters, 0);
    vector_remove(&log->volumes, 0);
    volume_free(volume);
}

void log_catch_up(struct log *log)
{
    struct volume *volume = log->volumes.count ? log->volumes.items[log->volumes.count - 1] : NULL;
    if (!volume || !volume_measure(volume))
        return;
    volume_scan(volume);
    list_new_chapters(log);
}
