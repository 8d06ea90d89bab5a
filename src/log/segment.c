#include "log/segment.h"

#include "log/wire.h"

struct segment segment_open(const struct frame *schema_frame)
{
    return (struct segment){
        .schema_frame_check = schema_frame->check,
        .schema_id = schema_frame->payload_check,
        .boot = schema_frame->link,
        .began_ns = schema_frame->time_ns,
        .size = FRAME_HEADER_SIZE + schema_frame->size,
        .link = schema_frame->check,
        .samples_per_slice = 1,
    };
}

static void halve_slices(struct segment *segment)
{
    for (size_t to = 0, from = 0; to < SEGMENT_SLICES; to++, from += 2) {
        bool used = from < SEGMENT_SLICES;
        segment->loads[to] = (uint16_t)(used ? segment->loads[from] + segment->loads[from + 1] : 0);
        segment->severities[to] =
            (uint8_t)(used ? MAX(segment->severities[from], segment->severities[from + 1]) : 0);
    }
    segment->samples_per_slice *= 2;
}

bool segment_add(struct segment *segment, const struct frame *frame)
{
    if (!segment->samples_per_slice || frame->kind != (segment->count ? FRAME_DELTA : FRAME_KEY) ||
        frame->link != segment->link || segment->count == SEGMENT_SAMPLE_LIMIT)
        return false;
    if (!segment->count) {
        segment->first_ns = segment->last_ns = frame->time_ns;
        segment->first_interval_ms = frame->interval_ms;
    }
    if (segment->count == segment->samples_per_slice * SEGMENT_SLICES)
        halve_slices(segment);
    uint32_t slice = segment->count++ / segment->samples_per_slice;
    segment->loads[slice] = (uint16_t)(segment->loads[slice] + frame->load);
    segment->severities[slice] = (uint8_t)MAX(segment->severities[slice], frame->severity);
    segment->last_ns = MAX(segment->last_ns, frame->time_ns);
    segment->size += FRAME_HEADER_SIZE + frame->size;
    segment->link = frame->check;
    return true;
}

void put_index(const struct segment *segment, struct buffer *out)
{
    if (!segment->count)
        return;
    size_t start = out->length;
    buffer_set_length(out, start + FRAME_HEADER_SIZE);
    put_unsigned(out, segment->size);
    put_unsigned(out, segment->schema_frame_check);
    put_unsigned(out, segment->count);
    put_unsigned(out, segment->first_interval_ms);
    put_unsigned(out, (uint64_t)segment->first_ns);
    put_unsigned(out, (uint64_t)(segment->last_ns - segment->first_ns));
    put_unsigned(out, segment->samples_per_slice);
    for (int i = 0; i < SEGMENT_SLICES; i++) {
        put_unsigned(out, segment->loads[i]);
        put_unsigned(out, segment->severities[i]);
    }
    seal_frame(&(struct frame){FRAME_INDEX, .time_ns = segment->last_ns, .link = segment->link},
               out, start);
}

bool parse_index(const struct buffer *payload, struct segment *segment)
{
    struct cursor in = cursor_over(payload);
    segment->size = get_unsigned(&in);
    segment->schema_frame_check = (uint32_t)get_up_to(&in, UINT32_MAX);
    segment->count = (uint32_t)get_up_to(&in, SEGMENT_SAMPLE_LIMIT);
    segment->first_interval_ms = (uint32_t)get_up_to(&in, UINT32_MAX);
    segment->first_ns = (int64_t)get_up_to(&in, TIME_LIMIT);
    segment->last_ns =
        segment->first_ns + (int64_t)get_up_to(&in, (uint64_t)(TIME_LIMIT - segment->first_ns));
    segment->samples_per_slice = (uint32_t)get_up_to(&in, SEGMENT_SAMPLE_LIMIT);
    for (int i = 0; i < SEGMENT_SLICES; i++) {
        segment->loads[i] = (uint16_t)get_up_to(&in, UINT16_MAX);
        segment->severities[i] = (uint8_t)get_up_to(&in, UINT8_MAX);
    }
    return !in.failed && segment->count &&
           segment->count <= segment->samples_per_slice * SEGMENT_SLICES;
}
