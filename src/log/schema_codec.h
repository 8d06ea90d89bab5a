/*
 * What an opening frame says: who recorded, and the tables and columns of that release. A reader
 * matches them to its own by name, so each release reads the recordings of all others.
 */
#pragma once

#include "model/schema.h"
#include "util/shared_string.h"

struct stored_table {
    struct table_spec spec;
    struct column columns[COLUMN_LIMIT];
    uint64_t cells, texts; /* the columns that have a cell, and those whose cell is text */

    /* Set by declarations_bind: */
    int slot;                        /* -1 if the schema has no place for it */
    const struct table_spec *target; /* what its rows are made as */
    int column_map[COLUMN_LIMIT];    /* of each column there, or -1 */
    uint64_t absent_cells;           /* the cells there that none of its columns fills */
};

struct stored_schema {
    uint32_t id;                              /* the checksum of the frame's payload */
    const char *host, *release, *filter_text; /* the last is "" for the whole machine */
    VECTOR(struct stored_table *) tables;
    VECTOR(struct text *) strings;
    const struct schema *schema; /* that it is bound to */
};

typedef VECTOR(struct stored_schema *) stored_schema_vector;

void put_stored_schema(const struct schema *schema, const char *host, const char *filter_text,
                       struct buffer *out);
/* NULL if the payload is not sound. */
struct stored_schema *parse_stored_schema(const struct buffer *payload);
void stored_schema_free(struct stored_schema *stored_schema);

/* merge.c: the tables of `own`, and whatever else the recordings have. */
struct schema_merger {
    VECTOR(struct stored_table *) tables;
    struct schema *schema;
};

/* The schema is the merger's. `own` and `all` must outlive it. */
const struct schema *merge_stored_schemas(struct schema_merger *merger, const struct schema *own,
                                          const stored_schema_vector *all);
void schema_merger_free(struct schema_merger *merger);
void stored_schema_bind(struct stored_schema *stored_schema, const struct schema *schema);
