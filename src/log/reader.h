/* Reads one or more recordings as one timeline. Each sample has a position, which counts from 0. */
#pragma once

#include <zstd.h>

#include "log/codec.h"
#include "log/source.h"
#include "model/timeline.h"

#define STORED_SCHEMA_LIMIT 256 /* each host, release and filter has its own */

struct log {
    struct timeline timeline; /* must be first: a timeline is cast to its log */
    const struct schema *schema;
    VECTOR(struct log_source *) sources;
    VECTOR(struct segment *) segments; /* of all sources, sorted by position */
    stored_schema_vector stored_schemas;
    struct schema_merger merger;
    struct shared_descriptor descriptor;

    /* The warnings of file_set.c: */
    string_vector *warnings; /* owned by the caller; may be NULL */
    string_vector skipped;   /* the skipped files that a warning has named */
    bool has_skipped_more, has_several_hosts;

    size_t listed; /* how many segments of the last source are in `segments` */
    uint64_t end;  /* the first position that no sample has had yet */
    struct {
        uint64_t first, last;
    } window;

    /* The place of the last read, from which the next read continues: */
    struct frame_iterator iterator; /* its `segment` is NULL if there is no such place */
    struct decoder decoder;
    uint64_t uncompressed_in_segment;
    ZSTD_DCtx *decompressor;
    struct buffer compressed, uncompressed;
};

/* Snapshots will have this schema, which must outlive the log. */
struct log *log_new(const struct schema *schema);
void log_free(struct log *log);

/* Each timeline function calls this before it returns, so that an idle reader has no file open. */
void log_close_file(struct log *log);

/* Frees the decoded sample and the buffers of a log that may not be read for a long time. */
void log_rest(struct log *log);

/* Takes ownership of a source that has been scanned, and adds it at the end of the timeline. */
void log_add_source(struct log *log, struct log_source *source);
void log_drop_first_source(struct log *log);
/* Adds the samples that were appended to the last source since it was scanned. */
void log_catch_up(struct log *log);

/*
 * Extends the schema with the tables and columns that only the recordings have. Call it once,
 * before reading.
 */
void log_merge_schema(struct log *log);
/* Returns NULL if the segment's schema frame cannot be read. */
const struct stored_schema *log_stored_schema(struct log *log, const struct segment *segment);

/* The rest is in seek.c. */
/*
 * The index of the segment that contains the position, or else of the next segment. It can be
 * `segments.count`.
 */
size_t log_segment_from(const struct log *log, uint64_t position);
/* Sets the window to the samples between two wall times. Returns false if there are none. */
bool log_limit(struct log *log, int64_t from_ns, int64_t to_ns);
/* The time between two segments that no sample covers, or 0 if that is under a second. */
int64_t gap_between(const struct segment *earlier, const struct segment *later);

struct time_range log_time_range(struct timeline *timeline);
uint64_t log_nearest(struct timeline *timeline, uint64_t position, enum direction direction);
uint64_t log_at_time(struct timeline *timeline, int64_t wall_ns, uint64_t near);
void log_summarize(struct timeline *timeline, struct timeline_bucket *buckets, size_t count);
