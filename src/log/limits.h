/* Chooses what to leave out of a sample that is too large for a frame or for the rewind buffer. */
#pragma once

#include "model/snapshot.h"
#include "util/buffer.h"

/* Zeroed limits leave nothing out. */
struct table_limits {
    uint32_t text_bytes[COLUMN_LIMIT]; /* longer texts of each column are cut; 0 for no limit */
    bool drops_rows;
    /* A key and not a count, so that `before` and `now` keep the same rows. */
    struct key first_dropped;
};

/*
 * The limits stay the same for a whole segment, because each delta builds on the frames before it.
 */
struct sample_limits {
    struct table_limits tables[SLOT_LIMIT];
};

size_t rows_within(const struct table_limits *limits, const struct table *table);

/* A rough size in bytes, before compression. `limits` may be NULL. */
uint64_t estimate_size(const struct sample_limits *limits, const struct snapshot *snapshot);
/*
 * Cuts the largest tables until the estimate is near `size`. Returns false if nothing can be cut.
 */
bool tighten_limits(struct sample_limits *limits, const struct snapshot *snapshot, uint64_t size);

/* Adds words such as "command is cut to 512 bytes", or nothing if the table is whole. */
void describe_table_limits(const struct table_limits *limits, const struct table_spec *spec,
                           struct buffer *out);
void describe_limits(const struct sample_limits *limits, const struct schema *schema,
                     struct buffer *out);
