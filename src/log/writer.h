/* Turns snapshots into frames in memory, and decides where each segment begins. */
#pragma once

#include <zstd.h>

#include "log/limits.h"
#include "log/segment.h"
#include "query/filter.h"

struct log_writer {
    struct filter filter;
    const char *earlier_filter; /* what the samples were narrowed by before; may be NULL */
    const char *host; /* if not NULL, the recording is from this host, whatever its hostname is */
    uint64_t segment_bytes; /* the target size of a segment, or 0 for none */
    uint64_t sample_bytes;  /* the size limit for the frames of one sample */
    bool adds_detail;       /* a sample may come again, with other tables, as a delta */

    struct segment segment; /* the current segment; the caller writes its index */
    struct snapshot *previous;
    uint64_t key_size, key_uncompressed, deltas_uncompressed, segment_text;
    struct sample_limits *limits; /* NULL while samples are written whole */
    uint64_t oversize;            /* the estimated size of the last sample that did not fit */
    ZSTD_CCtx *compressor;
    struct buffer payload;
};

/* The writer records only the rows that pass the filter. */
void writer_init(struct log_writer *writer, const struct filter *filter);
void writer_free(struct log_writer *writer);

/*
 * Adds a sample's frames to `out`. If `segment.count` is 1 afterwards, they begin a segment. A
 * sample that is too large is cut. Returns 0, or -EFBIG if it exceeds `sample_bytes` even when cut.
 */
int writer_add(struct log_writer *writer, const struct snapshot *snapshot, struct buffer *out);
/* Makes the next sample begin a new segment. */
void writer_restart(struct log_writer *writer);
