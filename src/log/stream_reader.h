/*
 * Reads a recording once, as it arrives on a pipe. It holds one frame and one sample. It never
 * reads past the frame that it needs, so the descriptor stays readable while more samples wait.
 */
#pragma once

#include <zstd.h>

#include "log/codec.h"
#include "log/segment.h"

/* How much text, such as a shell's greeting, may come before the recording. */
#define GREETING_LIMIT ((size_t)64 << 10)

struct stream_limits {
    uint32_t frame_bytes;   /* compressed or not */
    uint64_t segment_bytes; /* uncompressed */
    size_t rows;            /* in all tables of one sample; 0 for only the format's limit */
    uint64_t text_bytes;    /* in all rows of one sample */
};

/* What a recording in a file may hold. */
#define FORMAT_LIMITS                                                            \
    ((struct stream_limits){UNCOMPRESSED_SIZE_LIMIT, SEGMENT_UNCOMPRESSED_LIMIT, \
                            .text_bytes = SAMPLE_TEXT_LIMIT})

enum stream_status {
    STREAM_OPEN,
    STREAM_ENDED,
    STREAM_FOREIGN, /* no recording began within GREETING_LIMIT bytes */
    STREAM_ALTERED, /* the header is damaged, as by a terminal that changes line ends */
    STREAM_NEWER,   /* see `version` */
};

struct stream_reader {
    /* The caller sets these, and zeroes the rest. */
    const struct schema *schema; /* of the snapshots; other tables and columns are left out */
    bool extends_schema;         /* the first schema frame adds its tables and columns to it */
    struct stream_limits limits;

    enum stream_status status;
    bool has_header;
    uint32_t version;
    char greeting[96];                   /* the start of what came before the header */
    const struct stored_schema *current; /* of the latest segment; NULL before the first */
    /* Damage loses the samples up to the next segment. */
    uint64_t lost_bytes, lost_samples;
    bool exceeded_limits;

    struct buffer bytes, payload;
    size_t greeting_size;
    struct stored_schema *first, *latest; /* `first` holds the strings of an extended schema */
    struct schema_merger merger;
    struct segment segment;
    uint64_t decoded_bytes; /* in this segment */
    uint64_t decompressed_frames;
    struct decoder decoder;
    ZSTD_DCtx *decompressor;
};

/*
 * Returns the next sample, or NULL if it has not come whole yet or `status` has changed. It never
 * waits, and decompresses at most one frame.
 */
struct snapshot *stream_reader_read(struct stream_reader *reader, int fd);
/* The same, but it stops as soon as `has_header` is set. */
void stream_reader_read_header(struct stream_reader *reader, int fd);
/* An extended schema is freed too. */
void stream_reader_free(struct stream_reader *reader);
