#include "log/reader.h"

static bool decompress(struct log *log, const struct frame_iterator *iterator)
{
    const struct frame *frame = &iterator->frame;
    if (!log_source_read_payload(iterator->segment->source, iterator->offset, frame,
                                 &log->compressed) ||
        ZSTD_getFrameContentSize(log->compressed.bytes, frame->size) != frame->uncompressed_size)
        return false;
    if (!log->decompressor && !(log->decompressor = ZSTD_createDCtx()))
        return false;
    buffer_set_length(&log->uncompressed, frame->uncompressed_size);
    return ZSTD_decompressDCtx(log->decompressor, log->uncompressed.bytes, frame->uncompressed_size,
                               log->compressed.bytes, frame->size) == frame->uncompressed_size;
}

const struct stored_schema *log_stored_schema(struct log *log, const struct segment *segment)
{
    vector_each(known, &log->stored_schemas)
        if ((*known)->id == segment->schema_id)
            return *known;
    struct frame_iterator iterator;
    struct stored_schema *stored_schema = NULL;
    if (log->stored_schemas.count < STORED_SCHEMA_LIMIT &&
        frame_iterator_begin(&iterator, segment) &&
        iterator.frame.uncompressed_size <= SCHEMA_FRAME_SIZE_LIMIT && decompress(log, &iterator))
        stored_schema = parse_stored_schema(&log->uncompressed);
    if (!stored_schema)
        return NULL;
    stored_schema->id = segment->schema_id;
    stored_schema_bind(stored_schema, log->schema);
    return *vector_push(&log->stored_schemas, stored_schema);
}

void log_merge_schema(struct log *log)
{
    vector_each(segment, &log->segments)
        log_stored_schema(log, *segment);
    log->schema = merge_stored_schemas(&log->merger, log->schema, &log->stored_schemas);
    vector_each(stored_schema, &log->stored_schemas)
        stored_schema_bind(*stored_schema, log->schema);
}

void log_close_file(struct log *log)
{
    shared_descriptor_close(&log->descriptor);
}

static void stop_reading(struct log *log)
{
    log->iterator.segment = NULL;
    log->uncompressed_in_segment = 0;
    decoder_reset(&log->decoder, NULL);
}

void log_rest(struct log *log)
{
    stop_reading(log);
    ZSTD_freeDCtx(log->decompressor);
    log->decompressor = NULL;
    buffer_free(&log->compressed);
    buffer_free(&log->uncompressed);
}

/* Ends a segment at its last good sample. The later samples depend on the damaged frame. */
static void truncate_segment(struct log *log, size_t index, const struct frame_iterator *good)
{
    struct segment *segment = log->segments.items[index];
    uint64_t end =
        good->samples_read ? good->offset + FRAME_HEADER_SIZE + good->frame.size : segment->offset;
    int64_t after_ns = good->samples_read ? good->frame.time_ns
                       : index            ? log->segments.items[index - 1]->last_ns
                                          : 0;
    struct log_source *source = segment->source;
    if (source->open_result) {
        source->damage_count += !source->lost_samples;
        source->lost_samples += segment->count - good->samples_read;
    } else {
        log_source_note_damage(source,
                               (struct damage){end, rise(end, segment->offset + segment->size),
                                               segment->count - good->samples_read, after_ns});
    }
    if (source->unfinished == segment)
        source->unfinished = NULL;
    segment->count = good->samples_read;
    segment->last_ns = MAX(after_ns, segment->first_ns);
    if (!segment->count)
        vector_remove(&log->segments, index);
    stop_reading(log);
}

/* Decodes up to the sample at `position`. At damage, truncates the segment and returns false. */
static bool decode_to(struct log *log, size_t index, uint64_t position)
{
    const struct segment *segment = log->segments.items[index];
    struct frame_iterator *iterator = &log->iterator;
    if (iterator->segment != segment || frame_iterator_position(iterator) > position) {
        stop_reading(log);
        decoder_reset(&log->decoder, log_stored_schema(log, segment));
        if (!frame_iterator_begin(iterator, segment) || !log->decoder.stored_schema) {
            truncate_segment(log, index, iterator);
            return false;
        }
    }
    while (segment->position + iterator->samples_read <= position) {
        struct frame_iterator good = *iterator;
        frame_iterator_read_ahead(iterator);
        if (!frame_iterator_next(iterator) ||
            (log->uncompressed_in_segment += iterator->frame.uncompressed_size) >
                SEGMENT_UNCOMPRESSED_LIMIT ||
            !decompress(log, iterator) ||
            !decode_sample(&log->decoder, &iterator->frame, &log->uncompressed)) {
            truncate_segment(log, index, &good);
            return false;
        }
    }
    return true;
}

static bool visit_sample(const struct decoder *decoder, uint64_t position, sample_visitor *visit,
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
    for (size_t index; (index = log_segment_from(log, from)) < log->segments.count;) {
        from = MAX(from, log->segments.items[index]->position);
        if (from > log->window.last ||
            (decode_to(log, index, from) && !visit_sample(&log->decoder, from++, visit, context)))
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

static bool may_have_events(const struct segment *segment, const struct event_search *search)
{
    if (segment->position > search->last || segment->position + segment->count <= search->first)
        return false;
    array_each(severity, segment->severities)
        if (*severity >= search->least)
            return true;
    return false;
}

/* Returns false if the visitor asked to stop. */
static bool search_segment(struct log *log, const struct segment *segment,
                           const struct event_search *search)
{
    VECTOR(struct frame_iterator) marked = {0};
    struct decoder decoder = {log_stored_schema(log, segment)};
    struct frame_iterator iterator;
    for (bool valid = decoder.stored_schema && frame_iterator_begin(&iterator, segment);
         valid && frame_iterator_next(&iterator);)
        if (iterator.frame.severity >= search->least &&
            frame_iterator_position(&iterator) >= search->first &&
            frame_iterator_position(&iterator) <= search->last)
            vector_push(&marked, iterator);

    bool goes_on = true;
    for (size_t i = 0; goes_on && i < marked.count; i++) {
        iterator = marked.items[search->direction == FORWARDS ? i : marked.count - 1 - i];
        if (decompress(log, &iterator) &&
            decode_event_tables(&decoder, &iterator.frame, &log->uncompressed))
            goes_on = visit_sample(&decoder, frame_iterator_position(&iterator), search->visit,
                                   search->context);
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
    for (size_t i = 0, count = log->segments.count; i < count; i++) {
        const struct segment *segment =
            log->segments.items[direction == FORWARDS ? i : count - 1 - i];
        if (may_have_events(segment, &search) && !search_segment(log, segment, &search))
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
    log_rest(log);
    log_close_file(log);
    strings_free(&log->skipped);
    schema_merger_free(&log->merger);
    vector_each(stored_schema, &log->stored_schemas)
        stored_schema_free(*stored_schema);
    vector_each(source, &log->sources)
        log_source_free(*source);
    vector_free(&log->stored_schemas);
    vector_free(&log->sources);
    vector_free(&log->segments);
    free(log);
}

static void list_new_segments(struct log *log)
{
    const struct log_source *source = log->sources.items[log->sources.count - 1];
    for (;; log->listed++) {
        const struct segment *last =
            log->segments.count ? log->segments.items[log->segments.count - 1] : NULL;
        log->end = last ? MAX(log->end, last->position + last->count) : log->end;
        if (log->listed == source->segments.count)
            return;
        struct segment *segment = *vector_push(&log->segments, source->segments.items[log->listed]);
        segment->position = log->end;
        if (!last)
            continue;
        int64_t step =
            MAX(segment->first_ns - last->last_ns, segment->first_interval_ms * MILLISECOND);
        int64_t last_timeline_ns =
            MIN(last->timeline_ns + (last->last_ns - last->first_ns), TIME_LIMIT);
        segment->timeline_ns = MIN(last_timeline_ns + step, TIME_LIMIT);
    }
}

void log_add_source(struct log *log, struct log_source *source)
{
    vector_push(&log->sources, source);
    log->listed = 0;
    list_new_segments(log);
}

void log_drop_first_source(struct log *log)
{
    struct log_source *source = log->sources.items[0];
    /* The decoder is kept, because it still describes the sample on the screen. */
    if (log->iterator.segment && log->iterator.segment->source == source)
        log->iterator.segment = NULL;
    while (log->segments.count && log->segments.items[0]->source == source)
        vector_remove(&log->segments, 0);
    vector_remove(&log->sources, 0);
    log_source_free(source);
}

void log_catch_up(struct log *log)
{
    struct log_source *source =
        log->sources.count ? log->sources.items[log->sources.count - 1] : NULL;
    if (!source || !log_source_measure(source))
        return;
    log_source_scan_frames(source);
    list_new_segments(log);
}
