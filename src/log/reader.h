/* Volumes as one timeline. */
#pragma once

#include <zstd.h>

#include "log/codec.h"
#include "log/source.h"
#include "model/timeline.h"

#define STORED_SCHEMA_LIMIT 256 /* different ones, by host, release and filter */

struct log {
    struct timeline timeline; /* first, so that one can be cast to the other */
    const struct schema *schema;
    VECTOR(struct log_source *) sources;
    VECTOR(struct segment *) segments; /* of all volumes, by position */
    stored_schema_vector stored_schemas;
    struct schema_merger merger;
    struct shared_descriptor descriptor;

    /* What shelf.c has warned of: */
    string_vector *warnings; /* the caller's; may be NULL */
    string_vector skipped;   /* the paths that were named */
    bool has_skipped_more, has_several_hosts;

    size_t listed; /* how many of the last volume's chapters have been */
    uint64_t end;  /* no position from here on has been given out */
    struct {
        uint64_t first, last;
    } window;

    /* Where reading goes on: */
    struct frame_iterator iterator; /* `chapter` is NULL if nowhere */
    struct decoder decoder;
    uint64_t uncompressed_in_segment;
    ZSTD_DCtx *decompressor;
    struct buffer compressed, uncompressed;
};

/* Snapshots will have this schema, which must outlive the log. */
struct log *log_new(const struct schema *schema);
void log_free(struct log *log);

/* Every call of the timeline ends with this, so that an idle reader holds no file open. */
void log_close_file(struct log *log);

/* Takes over a volume that has been scanned, and puts it at the end. */
void log_add_source(struct log *log, struct log_source *source);
void log_drop_first_source(struct log *log);
/* Takes in what has been added to the last volume. */
void log_catch_up(struct log *log);

/* Widens the schema by what the volumes declare. Call it once, before reading. */
void log_merge_schema(struct log *log);
/* NULL if they cannot be read. */
const struct stored_schema *log_stored_schema(struct log *log, const struct segment *segment);

/* navigate.c */
/* The index of the chapter that has the position, or of the next; may be one past the last. */
size_t log_segment_from(const struct log *log, uint64_t position);
/* Limits the extent to the samples between two times; false if there are none. */
bool log_limit(struct log *log, int64_t from_ns, int64_t to_ns);
/* The time between two chapters that no sample covers; 0 if there is too little to mention. */
int64_t gap_between(const struct segment *earlier, const struct segment *later);

struct time_range log_time_range(struct timeline *timeline);
uint64_t log_nearest(struct timeline *timeline, uint64_t position, enum direction direction);
uint64_t log_at_time(struct timeline *timeline, int64_t wall_ns, uint64_t near);
void log_summarize(struct timeline *timeline, struct timeline_bucket *buckets, size_t count);
