/*
 * The tables as users see them. Each declaration has a slot in the snapshot; a relation is one
 * declaration with its extensions joined on, and a field is one column of a relation.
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
    int slot, index; /* the declaration that has the column, and its place there */
    int birth;       /* the declaration's birth column, or -1 */
};

typedef VECTOR(const struct field *) field_vector;

struct relation {
    const struct table_spec *spec;
    int slot;
    VECTOR(struct field) fields; /* in display order, internal ones too */
};

struct schema {
    VECTOR(const struct table_spec *) specs; /* by slot */
    VECTOR(struct relation) relations;
};

/* The declarations must outlive the schema. An extension of an absent table is left out. */
struct schema *schema_new(const struct table_spec *const *specs, size_t count);
void schema_free(struct schema *schema);

/* -1 or NULL if there is none. Names are matched without regard to case. */
int schema_slot(const struct schema *schema, const char *table);
const struct relation *schema_relation(const struct schema *schema, const char *name);
const struct field *relation_field(const struct relation *relation, const char *name);
const struct field *schema_field(const struct schema *schema, const char *table, const char *name);

/* A field as people may name it: by name, by header or by alias, and never an internal one. */
const struct field *relation_lookup(const struct relation *relation, const char *typed);
/* Adds "no column 'X' in TABLE", with the nearest name if one is close. */
void relation_explain_unknown(const struct relation *relation, const char *typed,
                              struct buffer *problem);

/* Replaces `fields` with all that users can see, or with those shown by default. */
void relation_all_fields(const struct relation *relation, field_vector *fields);
void relation_default_fields(const struct relation *relation, field_vector *fields);

static inline bool field_is_internal(const struct field *field)
{
    return field->column->flags & COLUMN_INTERNAL;
}
