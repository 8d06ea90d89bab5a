/*
 * A sample's payload: a snapshot as changes to the one before it. It knows tables only through
 * their declarations. encode.c writes it and decode.c reads it.
 */
#pragma once

#include "log/frame.h"
#include "log/schema_codec.h"
#include "model/snapshot.h"

/* Where each of a table's two readings comes from. */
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

/* The state of a chapter's reading. A zeroed one is empty. */
struct decoder {
    const struct stored_schema *stored_schema; /* bound */
    uint64_t sequence;
    int64_t wall_ns, time_ns, interval_ns;
    struct text *boot_id;
    struct readings {
        struct table *now, *before;
        struct table *recycled; /* the one before that, to inherit references from */
    } tables[SLOT_LIMIT];       /* in the declarations' order */
    VECTOR(struct row *) new_rows;
};

void decoder_reset(struct decoder *decoder, const struct stored_schema *stored_schema);

/* After a failure the decoder must be reset. */
bool decode_sample(struct decoder *decoder, const struct frame *frame,
                   const struct buffer *payload);
/* Only the momentary tables, which need no earlier sample. */
bool decode_event_tables(struct decoder *decoder, const struct frame *frame,
                         const struct buffer *payload);
struct snapshot *decoder_snapshot(const struct decoder *decoder);
