/*
 * The tables as users see them. Each declaration (a table_spec) has a slot in the snapshot. A
 * relation is a declaration together with its extensions. A field is one column of a relation.
 */
#pragma once

#include "model/column.h"
#include "model/slot_set.h"
#include "util/buffer.h"
#include "util/vector.h"

struct relation;

struct field {
    const struct column *column;
    const struct relation *relation;
    int slot, index; /* the slot of the column's declaration, and its index there */
    int birth;       /* the index of the declaration's `birth` column, or -1 */
};

typedef VECTOR(const struct field *) field_vector;

struct relation {
    const struct table_spec *spec;
    int slot;
    VECTOR(struct field) fields; /* in display order, including internal columns */
};

struct schema {
    VECTOR(const struct table_spec *) specs; /* by slot */
    VECTOR(struct relation) relations;
};

/* The declarations must outlive the schema. An extension of an absent table is left out. */
struct schema *schema_new(const struct table_spec *const *specs, size_t count);
void schema_free(struct schema *schema);

/*
 * For the names that the code relies on. A missing name is a typing error in hwtop, so it ends the
 * program if HWTOP_CHECK_NAMES is set, as it is in the tests. Otherwise the result is -1 or NULL.
 * A NULL name or relation gives that result too, and is no error.
 */
int schema_slot(const struct schema *schema, const char *table);
const struct relation *schema_relation(const struct schema *schema, const char *name);
const struct field *relation_field(const struct relation *relation, const char *name);
const struct field *schema_field(const struct schema *schema, const char *table, const char *name);
int spec_column(const struct table_spec *spec, const char *name);

/* The same, for a name that comes from a user or a file, or that only some tables have. */
int schema_find_slot(const struct schema *schema, const char *table);
const struct relation *schema_find_relation(const struct schema *schema,
                                            const char *name); /* any case */
const struct field *relation_find_field(const struct relation *relation, const char *name);
int spec_find_column(const struct table_spec *spec, const char *name);

/* How well typed text names a column: higher for its name than for an alias, and 0 if it does not.
 */
int column_match_quality(const struct column *column, const char *typed);
/* Finds a field by what a user typed: its name, header or alias. Never gives an internal field. */
const struct field *relation_lookup(const struct relation *relation, const char *typed);
/* Adds "no column 'X' in TABLE", with the nearest name if one is close. */
void relation_explain_unknown(const struct relation *relation, const char *typed,
                              struct buffer *problem);

/* These replace `fields` with all fields that users can see, or with those shown by default. */
void relation_all_fields(const struct relation *relation, field_vector *fields);
void relation_default_fields(const struct relation *relation, field_vector *fields);

static inline bool field_is_internal(const struct field *field)
{
    return field->column->flags & COLUMN_INTERNAL;
}
