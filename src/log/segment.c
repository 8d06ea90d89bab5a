#include "log/segment.h"

#include "log/wire.h"

struct chapter chapter_open(const struct frame *opening)
{
    return (struct chapter){
        .opening = opening->check,
        .declarations = opening->payload_check,
        .boot = opening->link,
        .began_ns = opening->time_ns,
        .size = FRAME_HEADER_SIZE + opening->size,
        .link = opening->check,
        .stride = 1,
    };
}

static void halve_slices(struct chapter *chapter)
{
    for (size_t to = 0, from = 0; to < CHAPTER_SLICES; to++, from += 2) {
        bool used = from < CHAPTER_SLICES;
        chapter->loads[to] = (uint16_t)(used ? chapter->loads[from] + chapter->loads[from + 1] : 0);
        chapter->severities[to] =
            (uint8_t)(used ? MAX(chapter->severities[from], chapter->severities[from + 1]) : 0);
    }
    chapter->stride *= 2;
}

bool chapter_add(struct chapter *chapter, const struct frame *frame)
{
    if (!chapter->stride || frame->kind != (chapter->count ? FRAME_DELTA : FRAME_KEY) ||
        frame->link != chapter->link || chapter->count == CHAPTER_SAMPLE_LIMIT)
        return false;
    if (!chapter->count) {
        chapter->first_ns = chapter->last_ns = frame->time_ns;
        chapter->first_interval_ms = frame->interval_ms;
    }
    if (chapter->count == chapter->stride * CHAPTER_SLICES)
        halve_slices(chapter);
    uint32_t slice = chapter->count++ / chapter->stride;
    chapter->loads[slice] = (uint16_t)(chapter->loads[slice] + frame->load);
    chapter->severities[slice] = (uint8_t)MAX(chapter->severities[slice], frame->severity);
    chapter->last_ns = MAX(chapter->last_ns, frame->time_ns);
    chapter->size += FRAME_HEADER_SIZE + frame->size;
    chapter->link = frame->check;
    return true;
}

void put_index(const struct chapter *chapter, struct buffer *out)
{
    if (!chapter->count)
        return;
    size_t start = out->length;
    buffer_set_length(out, start + FRAME_HEADER_SIZE);
    put_unsigned(out, chapter->size);
    put_unsigned(out, chapter->opening);
    put_unsigned(out, chapter->count);
    put_unsigned(out, chapter->first_interval_ms);
    put_unsigned(out, (uint64_t)chapter->first_ns);
    put_unsigned(out, (uint64_t)(chapter->last_ns - chapter->first_ns));
    put_unsigned(out, chapter->stride);
    for (int i = 0; i < CHAPTER_SLICES; i++) {
        put_unsigned(out, chapter->loads[i]);
        put_unsigned(out, chapter->severities[i]);
    }
    seal_frame(&(struct frame){FRAME_INDEX, .time_ns = chapter->last_ns, .link = chapter->link},
               out, start);
}

bool parse_index(const struct buffer *payload, struct chapter *chapter)
{
    struct cursor in = cursor_over(payload);
    chapter->size = get_unsigned(&in);
    chapter->opening = (uint32_t)get_up_to(&in, UINT32_MAX);
    chapter->count = (uint32_t)get_up_to(&in, CHAPTER_SAMPLE_LIMIT);
    chapter->first_interval_ms = (uint32_t)get_up_to(&in, UINT32_MAX);
    chapter->first_ns = (int64_t)get_up_to(&in, TIME_LIMIT);
    chapter->last_ns =
        chapter->first_ns + (int64_t)get_up_to(&in, (uint64_t)(TIME_LIMIT - chapter->first_ns));
    chapter->stride = (uint32_t)get_up_to(&in, CHAPTER_SAMPLE_LIMIT);
    for (int i = 0; i < CHAPTER_SLICES; i++) {
        chapter->loads[i] = (uint16_t)get_up_to(&in, UINT16_MAX);
        chapter->severities[i] = (uint8_t)get_up_to(&in, UINT8_MAX);
    }
    return !in.failed && chapter->count && chapter->count <= chapter->stride * CHAPTER_SLICES;
}
