/*
 * A segment is the part of a recording that can be decoded alone: a schema frame, a key frame, and
 * the delta frames after it. It contains no gap and no step of the clock. struct segment is its
 * summary, most of which the index frame stores.
 */
#pragma once

#include "log/frame.h"

#define SEGMENT_SLICES 16
#define LONGEST_INDEX 256

struct segment {
    /* From its schema frame: */
    uint32_t schema_frame_check; /* checksum of that frame's header */
    uint32_t schema_id;          /* checksum of its payload */
    uint32_t boot;               /* checksum of the boot id */
    int64_t began_ns;            /* monotonic */

    /* From its samples: */
    uint64_t size; /* in bytes, without the index */
    uint32_t link; /* the link that the next frame must have */
    uint32_t count;
    uint32_t first_interval_ms;
    int64_t first_ns, last_ns; /* wall time */
    uint32_t samples_per_slice;
    uint16_t loads[SEGMENT_SLICES];     /* the sum for each slice */
    uint8_t severities[SEGMENT_SLICES]; /* the worst in each slice */

    /* Where a reader found it, and its place on the timeline: */
    struct log_source *source;
    uint64_t offset;
    uint64_t position;   /* of its first sample */
    int64_t timeline_ns; /* time of its first sample, on a scale that never steps back */
};

struct segment segment_open(const struct frame *schema_frame);
/* Adds a sample frame. Returns false if it is not the next frame of this segment. */
bool segment_add(struct segment *segment, const struct frame *frame);

/* Adds the index frame to `out`. A segment with no samples gets none. */
void put_index(const struct segment *segment, struct buffer *out);
/* Fills in what an index stores. The caller reads the rest from the schema frame. */
bool parse_index(const struct buffer *payload, struct segment *segment);
