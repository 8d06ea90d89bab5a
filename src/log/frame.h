/* The file header and the frame headers of a recording. hwtop-log(5) describes the format. */
#pragma once

#include "util/buffer.h"
#include "util/clock.h"

#define LOG_VERSION 1
#define LOG_HEADER_SIZE 16
#define FRAME_HEADER_SIZE 40
#define SYNC_MARK "\xf7\0hw"
#define SYNC_MARK_SIZE 4

/* A reader checks these limits before it allocates memory. */
#define FRAME_SIZE_LIMIT (UINT32_C(64) << 20)
#define UNCOMPRESSED_SIZE_LIMIT (UINT32_C(256) << 20)
#define SCHEMA_FRAME_SIZE_LIMIT (UINT32_C(4) << 20)
#define SEGMENT_UNCOMPRESSED_LIMIT (UINT64_C(1) << 30)
#define SEGMENT_SAMPLE_LIMIT 2048
#define TABLE_ROW_LIMIT (UINT32_C(1) << 20)
/* A row can repeat the text of the row before, so a small frame can stand for very much text. */
#define SAMPLE_TEXT_LIMIT (UINT64_C(1) << 30)

enum header_status {
    HEADER_GOOD,
    HEADER_CUT_SHORT, /* an empty file, or only the start of a good header */
    HEADER_DAMAGED,
    HEADER_NEWER,
    HEADER_FOREIGN,
};

void put_log_header(struct buffer *out);
/* Takes the first LOG_HEADER_SIZE + FRAME_HEADER_SIZE bytes of a file, or all of a shorter one. */
enum header_status check_log_header(const char *bytes, size_t length, uint32_t *version);

enum frame_kind {
    FRAME_SCHEMA = 'O', /* begins a segment, and declares its tables */
    FRAME_KEY = 'K',    /* a whole sample */
    FRAME_DELTA = 'D',  /* a sample, as changes to the one before */
    FRAME_INDEX = 'I',  /* ends a segment, and summarizes it */
};

struct frame {
    enum frame_kind kind;
    uint8_t load;     /* of the CPUs, in percent */
    uint8_t severity; /* of the worst event */
    uint32_t size, uncompressed_size;
    int64_t time_ns; /* wall time; in a schema frame, monotonic time */
    uint32_t interval_ms;
    /* The `check` of the previous frame. In a schema frame, the checksum of the boot id. */
    uint32_t link;
    uint32_t payload_check; /* set by seal_frame, like `size` and `check` */
    uint32_t check;
};

uint32_t checksum(const void *bytes, size_t length);

/* Writes the header of the frame that begins at offset `start` and ends at the end of `out`. */
void seal_frame(struct frame *frame, struct buffer *out, size_t start);
/* Returns false unless the bytes are a valid header with sizes within the limits. */
bool parse_frame(const char bytes[FRAME_HEADER_SIZE], struct frame *frame);
