#include "model/schema.h"

#include <assert.h>
#include <ctype.h>
#include <stdio.h>
#include <strings.h>

#include "util/suggest.h"

/* Where to insert a column. COLUMN_LONG columns stay last, even after an extension's columns. */
static size_t insert_position(const struct relation *relation, const struct column *column)
{
    const struct field *anchor = relation_find_field(relation, column->after);
    if (anchor)
        return (size_t)(anchor - relation->fields.items) + 1;
    size_t at = relation->fields.count;
    while (!(column->flags & COLUMN_LONG) && at &&
           relation->fields.items[at - 1].column->flags & COLUMN_LONG)
        at--;
    return at;
}

static void add_fields(struct relation *relation, const struct table_spec *spec, int slot)
{
    assert(spec->column_count <= COLUMN_LIMIT);
    for (int index = 0; index < spec->column_count; index++) {
        struct field field = {
            .column = &spec->columns[index],
            .relation = relation,
            .slot = slot,
            .index = index,
            .birth = spec_find_column(spec, spec->birth),
        };
        size_t at = insert_position(relation, field.column);
        vector_insert(&relation->fields, at, field);
    }
}

struct schema *schema_new(const struct table_spec *const *specs, size_t count)
{
    assert(count <= SLOT_LIMIT);
    struct schema *schema = xcalloc(1, sizeof *schema);
    for (size_t slot = 0; slot < count; slot++) {
        vector_push(&schema->specs, specs[slot]);
        if (!specs[slot]->extends)
            vector_push(&schema->relations, (struct relation){specs[slot], .slot = (int)slot});
    }
    vector_each(relation, &schema->relations) {
        add_fields(relation, relation->spec, relation->slot);
        for (size_t slot = 0; slot < count; slot++)
            if (specs[slot]->extends && equals(specs[slot]->extends, relation->spec->name))
                add_fields(relation, specs[slot], (int)slot);
    }
    return schema;
}

void schema_free(struct schema *schema)
{
    if (!schema)
        return;
    vector_each(relation, &schema->relations)
        vector_free(&relation->fields);
    vector_free(&schema->relations);
    vector_free(&schema->specs);
    free(schema);
}

int schema_find_slot(const struct schema *schema, const char *table)
{
    for (size_t slot = 0; slot < schema->specs.count; slot++)
        if (equals(schema->specs.items[slot]->name, table))
            return (int)slot;
    return -1;
}

const struct relation *schema_find_relation(const struct schema *schema, const char *name)
{
    vector_each(relation, &schema->relations)
        if (strcasecmp(relation->spec->name, name) == 0)
            return relation;
    return NULL;
}

const struct field *relation_find_field(const struct relation *relation, const char *name)
{
    if (!relation || !name)
        return NULL;
    vector_each(field, &relation->fields)
        if (field->column->name[0] == name[0] && equals(field->column->name, name))
            return field;
    return NULL;
}

int spec_find_column(const struct table_spec *spec, const char *name)
{
    for (int i = 0; name && i < spec->column_count; i++)
        if (equals(spec->columns[i].name, name))
            return i;
    return -1;
}

/* `column` is NULL if the table itself is missing. */
static void report_missing_name(const char *table, const char *column)
{
    if (!getenv("HWTOP_CHECK_NAMES"))
        return;
    fprintf(stderr, "hwtop: the code needs %s%s%s, which no back end declares\n", table,
            column ? "." : "", column ? column : "");
    abort();
}

int schema_slot(const struct schema *schema, const char *table)
{
    int slot = table ? schema_find_slot(schema, table) : -1;
    if (slot < 0 && table)
        report_missing_name(table, NULL);
    return slot;
}

const struct relation *schema_relation(const struct schema *schema, const char *name)
{
    const struct relation *relation = name ? schema_find_relation(schema, name) : NULL;
    if (!relation && name)
        report_missing_name(name, NULL);
    return relation;
}

const struct field *relation_field(const struct relation *relation, const char *name)
{
    const struct field *field = relation_find_field(relation, name);
    if (!field && relation && name)
        report_missing_name(relation->spec->name, name);
    return field;
}

int spec_column(const struct table_spec *spec, const char *name)
{
    int column = spec_find_column(spec, name);
    if (column < 0 && name)
        report_missing_name(spec->name, name);
    return column;
}

const struct field *schema_field(const struct schema *schema, const char *table, const char *name)
{
    return relation_field(schema_relation(schema, table), name);
}

static int folded(char c)
{
    return c == '-' || c == ' ' ? '_' : tolower((unsigned char)c);
}

/* Ignores case, and treats a space or a hyphen as an underscore. */
static bool spelled_alike(const char *name, size_t length, const char *typed)
{
    for (size_t i = 0; i < length; i++)
        if (folded(name[i]) != folded(typed[i]))
            return false;
    return !typed[length];
}

static bool has_alias(const struct column *column, const char *typed)
{
    for (const char *alias = column->aliases; alias && *alias; alias += *alias == ',') {
        size_t length = strcspn(alias, ",");
        if (spelled_alike(alias, length, typed))
            return true;
        alias += length;
    }
    return false;
}

int column_match_quality(const struct column *column, const char *typed)
{
    if (strcasecmp(column->name, typed) == 0)
        return 4;
    if (strcasecmp(column->header, typed) == 0)
        return 3;
    if (spelled_alike(column->name, strlen(column->name), typed) ||
        spelled_alike(column->header, strlen(column->header), typed))
        return 2;
    return has_alias(column, typed);
}

const struct field *relation_lookup(const struct relation *relation, const char *typed)
{
    const struct field *best = NULL;
    int best_quality = 0;
    vector_each(field, &relation->fields) {
        int quality = field_is_internal(field) ? 0 : column_match_quality(field->column, typed);
        if (quality > best_quality) {
            best = field;
            best_quality = quality;
        }
    }
    return best;
}

void relation_explain_unknown(const struct relation *relation, const char *typed,
                              struct buffer *problem)
{
    struct suggestion suggestion = {.typed = typed};
    char hint[128];
    vector_each(field, &relation->fields)
        if (!field_is_internal(field))
            suggestion_offer(&suggestion, field->column->name);
    buffer_printf(problem, "no column '%s' in %s%s", typed, relation->spec->name,
                  suggestion_hint(&suggestion, hint, sizeof hint));
}

void relation_all_fields(const struct relation *relation, field_vector *fields)
{
    fields->count = 0;
    vector_each(field, &relation->fields)
        if (!field_is_internal(field))
            vector_push(fields, field);
}

void relation_default_fields(const struct relation *relation, field_vector *fields)
{
    fields->count = 0;
    vector_each(field, &relation->fields)
        if (field->column->priority > 0)
            vector_push(fields, field);
}
