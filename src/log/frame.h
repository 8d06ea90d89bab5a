/* The outside of a recording: its header, and the frames after it. hwtop-log(5) has the format. */
#pragma once

#include "util/buffer.h"
#include "util/clock.h"

#define LOG_VERSION 1
#define LOG_HEADER_SIZE 16
#define FRAME_HEADER_SIZE 40
#define SYNC_MARK "\xf7\0hw"
#define SYNC_MARK_SIZE 4

/* A reader checks these before it allocates anything. */
#define FRAME_SIZE_LIMIT (UINT32_C(64) << 20)
#define UNCOMPRESSED_SIZE_LIMIT (UINT32_C(256) << 20)
#define SEGMENT_UNCOMPRESSED_LIMIT (UINT64_C(1) << 30)
#define SEGMENT_SAMPLE_LIMIT 2048
#define TABLE_ROW_LIMIT (UINT32_C(1) << 20)
#define TIME_LIMIT (INT64_MAX / 2) /* so that any two may be added */

enum header_status {
    HEADER_GOOD,
    HEADER_CUT_SHORT, /* the beginning of a good one, or nothing */
    HEADER_DAMAGED,
    HEADER_NEWER,
    HEADER_FOREIGN,
};

void put_log_header(struct buffer *out);
/* Looks at a file's first LOG_HEADER_SIZE + FRAME_HEADER_SIZE bytes, or as many as it has. */
enum header_status check_log_header(const char *bytes, size_t length, uint32_t *version);

enum frame_kind {
    FRAME_SCHEMA = 'O', /* begins a chapter, and declares its tables */
    FRAME_KEY = 'K',    /* a whole sample */
    FRAME_DELTA = 'D',  /* a sample, as changes to the one before */
    FRAME_INDEX = 'I',  /* sums up the chapter that it ends */
};

struct frame {
    enum frame_kind kind;
    uint8_t load;     /* of the CPUs, in percent */
    uint8_t severity; /* of the worst event */
    uint32_t size, uncompressed_size;
    int64_t time_ns; /* wall time; in an opening, monotonic time */
    uint32_t interval_ms;
    uint32_t link;          /* the `check` of the frame before; in an opening, the boot id's */
    uint32_t payload_check; /* these two are set by seal_frame */
    uint32_t check;
};

uint32_t checksum(const void *bytes, size_t length);

/* Fills in the header of the frame that begins at `start` and ends with the buffer. */
void seal_frame(struct frame *frame, struct buffer *out, size_t start);
/* False if the bytes are not a sound header with sizes within the limits. */
bool parse_frame(const char bytes[FRAME_HEADER_SIZE], struct frame *frame);
