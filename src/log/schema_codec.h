/*
 * The payload of a schema frame: the host and release that recorded, and their tables and columns.
 * A reader matches these to its own by name, so each release reads the recordings of all others.
 */
#pragma once

#include "model/schema.h"
#include "util/shared_string.h"

struct stored_table {
    struct table_spec spec;
    uint64_t cells, texts; /* bit masks of the columns that have a cell, and a text cell */

    /* Set by stored_schema_bind: */
    int slot;                        /* in the bound schema; -1 if it has no such table */
    const struct table_spec *target; /* the table in the bound schema */
    int column_map[COLUMN_LIMIT];    /* each column's index in `target`, or -1 */
    uint64_t absent_cells;           /* the cells of `target` that the recording does not have */

    struct column columns[]; /* a merger's own tables have room for COLUMN_LIMIT */
};

static inline struct stored_table *stored_table_new(const struct table_spec *spec, int room)
{
    struct stored_table *table = xcalloc(1, sizeof *table + (size_t)room * sizeof *table->columns);
    table->spec = *spec;
    table->spec.columns = table->columns;
    return table;
}

struct stored_schema {
    uint32_t id;                              /* the checksum of the frame's payload */
    const char *host, *release, *filter_text; /* the filter is "" for the whole machine */
    VECTOR(struct stored_table *) tables;
    VECTOR(struct text *) strings;
    const struct schema *schema; /* set by stored_schema_bind */
};

typedef VECTOR(struct stored_schema *) stored_schema_vector;

void put_stored_schema(const struct schema *schema, const char *host, const char *filter_text,
                       struct buffer *out);
/* Returns NULL if the payload is not valid. */
struct stored_schema *parse_stored_schema(const struct buffer *payload);
void stored_schema_free(struct stored_schema *stored_schema);

/* schema_merge.c builds one schema from this release's tables and those of the recordings. */
struct schema_merger {
    VECTOR(struct stored_table *) tables;
    struct schema *schema;
};

/* The merger owns the result. `own` and `all` must outlive the merger. */
const struct schema *merge_stored_schemas(struct schema_merger *merger, const struct schema *own,
                                          const stored_schema_vector *all);
void schema_merger_free(struct schema_merger *merger);
void stored_schema_bind(struct stored_schema *stored_schema, const struct schema *schema);
