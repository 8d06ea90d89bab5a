/*
 * Builds one schema for a whole replay. It starts as this release's schema, with every column at
 * its usual index, so that the screens work the same for a recording from any release.
 */
#include "log/schema_codec.h"

static const char *relation_name(const struct table_spec *spec)
{
    return spec->extends ? spec->extends : spec->name;
}

static struct stored_table *add_table(struct schema_merger *merger, const struct table_spec *spec,
                                      int columns)
{
    struct stored_table *table =
        *vector_push(&merger->tables, stored_table_new(spec, COLUMN_LIMIT));
    table->spec.column_count = columns;
    memcpy(table->columns, spec->columns, (size_t)columns * sizeof *spec->columns);
    return table;
}

static struct stored_table *table_for(struct schema_merger *merger, const struct table_spec *spec)
{
    vector_each(table, &merger->tables)
        if (equals((*table)->spec.name, spec->name))
            return *table;
    return merger->tables.count < SLOT_LIMIT ? add_table(merger, spec, 0) : NULL;
}

static bool is_taken(const struct schema_merger *merger, const struct table_spec *spec,
                     const char *name)
{
    vector_each(table, &merger->tables)
        if (equals(relation_name(&(*table)->spec), relation_name(spec)) &&
            spec_find_column(&(*table)->spec, name) >= 0)
            return true;
    return false;
}

/* The index of the column with the same name, kind and scale as `stored`, or -1. */
static int place_in(const struct table_spec *spec, const struct column *stored)
{
    int place = spec_find_column(spec, stored->name);
    const struct column *own = place < 0 ? NULL : &spec->columns[place];
    return own && own->kind == stored->kind && own->scale == stored->scale ? place : -1;
}

/*
 * Changes `*operand` from an index in `stored` to an index in `spec`. Returns false if that column
 * is missing or holds no number.
 */
static bool move_operand(const struct table_spec *spec, const struct table_spec *stored,
                         int *operand)
{
    const struct column *column = &stored->columns[*operand];
    *operand = place_in(spec, column);
    return *operand >= 0 && column_has_cell(column) && column->kind != KIND_TEXT;
}

static void add_columns(const struct schema_merger *merger, struct stored_table *table,
                        const struct table_spec *stored)
{
    struct table_spec *spec = &table->spec;
    int known = spec->column_count;
    for (int i = 0; i < stored->column_count && spec->column_count < COLUMN_LIMIT; i++)
        if (!is_taken(merger, spec, stored->columns[i].name))
            table->columns[spec->column_count++] = stored->columns[i];

    /* A replay explains unknown values in the words of the release that recorded them. */
    for (int i = 0; i < stored->column_count; i++) {
        int place = place_in(spec, &stored->columns[i]);
        if (place >= 0)
            table->columns[place].absent = stored->columns[i].absent;
    }

    for (int i = known; i < spec->column_count; i++) {
        struct column *column = &table->columns[i];
        bool divides = column->kind == KIND_RATIO || column->kind == KIND_SHARE;
        if ((!column_has_cell(column) && !move_operand(spec, stored, &column->of)) ||
            (divides && !move_operand(spec, stored, &column->per)))
            column->kind = KIND_GAUGE; /* it has no cell, so its value is unknown */
    }
}

const struct schema *merge_stored_schemas(struct schema_merger *merger, const struct schema *own,
                                          const stored_schema_vector *all)
{
    vector_each(spec, &own->specs)
        add_table(merger, *spec, (*spec)->column_count);
    vector_each(stored_schema, all) {
        vector_each(stored, &(*stored_schema)->tables) {
            struct stored_table *table = table_for(merger, &(*stored)->spec);
            if (table)
                add_columns(merger, table, &(*stored)->spec);
        }
    }
    const struct table_spec *specs[SLOT_LIMIT];
    for (size_t slot = 0; slot < merger->tables.count; slot++)
        specs[slot] = &merger->tables.items[slot]->spec;
    return merger->schema = schema_new(specs, merger->tables.count);
}

void schema_merger_free(struct schema_merger *merger)
{
    schema_free(merger->schema);
    vector_each(table, &merger->tables)
        free(*table);
    vector_free(&merger->tables);
}

static void bind_table(struct stored_table *table, const struct schema *schema)
{
    static const struct table_spec nowhere;
    table->slot = schema_find_slot(schema, table->spec.name);
    table->target = table->slot < 0 ? &nowhere : schema->specs.items[table->slot];
    table->absent_cells = 0;
    for (int i = 0; i < table->target->column_count; i++)
        table->absent_cells |= column_has_cell(&table->target->columns[i]) ? BIT(i) : 0;
    for (int i = 0; i < table->spec.column_count; i++) {
        table->column_map[i] = place_in(table->target, &table->columns[i]);
        if (table->column_map[i] >= 0)
            table->absent_cells &= ~BIT(table->column_map[i]);
    }
}

void stored_schema_bind(struct stored_schema *stored_schema, const struct schema *schema)
{
    stored_schema->schema = schema;
    vector_each(table, &stored_schema->tables)
        bind_table(*table, schema);
}
