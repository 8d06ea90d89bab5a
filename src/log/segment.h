/*
 * A chapter is the unit that stands alone: an opening, a key frame, and the deltas after it. It
 * has no gap and no step of the clock inside. This is its summary, which its index frame stores.
 */
#pragma once

#include "log/frame.h"

#define SEGMENT_SLICES 16
#define LONGEST_INDEX 256

struct segment {
    /* From its opening: */
    uint32_t schema_frame_check, schema_id, boot; /* checksums */
    int64_t began_ns;                             /* monotonic */

    /* From its samples: */
    uint64_t size; /* in bytes, without the index */
    uint32_t link; /* what the next frame must have */
    uint32_t count;
    uint32_t first_interval_ms;
    int64_t first_ns, last_ns;          /* wall time */
    uint32_t samples_per_slice;         /* samples to a slice */
    uint16_t loads[SEGMENT_SLICES];     /* summed */
    uint8_t severities[SEGMENT_SLICES]; /* the worst */

    /* Where a reader found it, and its place on the timeline: */
    struct log_source *source;
    uint64_t offset;
    uint64_t position;   /* of its first sample */
    int64_t timeline_ns; /* of that sample, on a clock that never steps back */
};

struct segment segment_open(const struct frame *schema_frame);
/* Adds a sample's frame, unless it is not the one that comes next. */
bool segment_add(struct segment *segment, const struct frame *frame);

/* Adds the index frame; nothing for a chapter with no samples. */
void put_index(const struct segment *segment, struct buffer *out);
/* Gives all but what the opening says, whose checksum it names. */
bool parse_index(const struct buffer *payload, struct segment *segment);
