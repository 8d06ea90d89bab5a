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
    int slot;                    /* -1 if the schema has no place for it */
    const struct table_spec *as; /* what its rows are made as */
    int places[COLUMN_LIMIT];    /* of each column there, or -1 */
    uint64_t lacking;            /* the cells there that none of its columns fills */
};

struct declarations {
    uint32_t id;                              /* the checksum of the frame's payload */
    const char *host, *release, *narrowed_to; /* the last is "" for the whole machine */
    VECTOR(struct stored_table *) tables;
    VECTOR(struct text *) strings;
    const struct schema *schema; /* that it is bound to */
};

typedef VECTOR(struct declarations *) declarations_vector;

void put_declarations(const struct schema *schema, const char *host, const char *narrowed_to,
                      struct buffer *out);
/* NULL if the payload is not sound. */
struct declarations *parse_declarations(const struct buffer *payload);
void declarations_free(struct declarations *declarations);

/* merge.c: the tables of `own`, and whatever else the recordings have. */
struct merger {
    VECTOR(struct stored_table *) tables;
    struct schema *schema;
};

/* The schema is the merger's. `own` and `all` must outlive it. */
const struct schema *merge_declarations(struct merger *merger, const struct schema *own,
                                        const declarations_vector *all);
void merger_free(struct merger *merger);
void declarations_bind(struct declarations *declarations, const struct schema *schema);
