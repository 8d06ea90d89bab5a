/* From snapshots to frames, in memory. It decides where chapters begin. */
#pragma once

#include <zstd.h>

#include "log/limits.h"
#include "log/segment.h"
#include "query/filter.h"

struct log_writer {
    struct filter filter;
    uint64_t segment_bytes; /* a size to keep chapters near, or 0 */
    uint64_t sample_bytes;  /* the most that one sample's frames may take */

    struct segment segment; /* being written; its index is the caller's to add */
    struct snapshot *previous;
    uint64_t key_size, key_uncompressed, deltas_uncompressed;
    struct sample_limits *limits; /* NULL while samples are written whole */
    uint64_t oversize;            /* the estimated size of the last sample that did not fit */
    ZSTD_CCtx *compressor;
    struct buffer payload;
};

/* Only what passes the filter is written. */
void writer_init(struct log_writer *writer, const struct filter *filter);
void writer_free(struct log_writer *writer);

/*
 * Adds a sample's frames; if `chapter.count` is then 1, they begin a chapter. A sample that is too
 * large is cut. Returns 0, or -EFBIG if `sample_bytes` was lowered so far that no cut is enough.
 */
int writer_add(struct log_writer *writer, const struct snapshot *snapshot, struct buffer *out);
/* Makes the next sample begin a chapter. */
void writer_restart(struct log_writer *writer);
