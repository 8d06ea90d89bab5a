/*
 * The payload of a sample frame: a snapshot, stored as changes to the snapshot before it. The codec
 * knows tables only through the stored schema. encode.c writes a payload and decode.c reads it.
 */
#pragma once

#include "log/frame.h"
#include "log/schema_codec.h"
#include "model/snapshot.h"

/* Where the `before` or the `now` reading of a table comes from. The values are stored on disk. */
enum origin {
    FROM_NOWHERE,
    FROM_OLD_BEFORE,
    FROM_OLD_NOW,
    FROM_CHANGES,
};

enum row_operation {
    KEEP_THE_REST,
    REMOVE_ROW,
    CHANGE_ROW,
    INSERT_ROW,
};

/* The tables as of the last decoded sample of a segment. A zeroed decoder is empty. */
struct decoder {
    const struct stored_schema *stored_schema; /* already bound to a schema */
    uint64_t sequence;
    int64_t wall_ns, time_ns, interval_ns;
    struct text *boot_id;
    struct readings {
        struct table *now, *before;
        struct table *recycled; /* the old `before`, for own_rows to reuse */
    } tables[SLOT_LIMIT];       /* in the order of the stored schema */
    VECTOR(struct row *) new_rows;
    size_t rows_made;       /* for the last sample */
    size_t row_limit;       /* if not 0, a sample that makes more rows is not valid */
    uint64_t most_row_text; /* no row of the segment has had more bytes of text */
};

void decoder_reset(struct decoder *decoder, const struct stored_schema *stored_schema);

/* After a failure the decoder must be reset. */
bool decode_sample(struct decoder *decoder, const struct frame *frame,
                   const struct buffer *payload);
/* Decodes only the tables of events. They do not depend on any earlier sample. */
bool decode_event_tables(struct decoder *decoder, const struct frame *frame,
                         const struct buffer *payload);
/* Whether the rows of the last sample hold more than `limit` bytes of text. */
bool decoder_text_exceeds(const struct decoder *decoder, uint64_t limit);
struct snapshot *decoder_snapshot(const struct decoder *decoder);
