#include "query/period/baseline.h"

#include <math.h>

#include "model/value.h"

/* A change is a share of at least this, so that a few bytes of an idle disk are no large change. */
#define LEAST_TOTAL_BYTES 256e6
#define LEAST_BUSY_SHARE 0.05 /* of the period, for a figure in seconds */

static const struct joined_table {
    const char *name;
    const char *compared[8]; /* the columns that `change_percent` looks at */
} joined_tables[] = {
    {"usage",
     {"cpu_seconds", "peak_memory_bytes", "read_bytes", "written_bytes", "received_bytes",
      "sent_bytes", "accelerator_held_seconds", "accelerator_busy_seconds"}},
    {"profile_functions", {"self_samples"}},
    {"machine"},
};

static const struct column change_column[] = {
    {CHANGE_COLUMN, "CHANGE%", KIND_GAUGE, UNIT_PERCENT,
     "The largest change of any figure of the row, as a share of that figure's total", "hwtop",
     .scale = 1e-3, .priority = 19},
};

struct extension {
    int slot; /* of the table that it extends */
    struct table_spec baseline, change;
    struct column columns[COLUMN_LIMIT];
};

struct baseline_join {
    struct schema *schema;
    struct extension extensions[COUNT_OF(joined_tables)];
    string_vector names;
};

static const char *prefixed(struct baseline_join *join, const char *prefix, const char *name)
{
    return *vector_push(&join->names, xformat("%s%s", prefix, name));
}

static bool is_figure(const struct column *column)
{
    return column->kind == KIND_TEXT
               ? ends_with(column->name, "_time")
               : column->unit != UNIT_ID && !equals(column->name, "in_kernel");
}

static void declare(struct baseline_join *join, struct extension *extension,
                    const struct table_spec *spec)
{
    for (int i = 0; i < spec->column_count; i++) {
        struct column *column = &extension->columns[i];
        *column = spec->columns[i];
        column->flags &= ~(unsigned)(COLUMN_LONG | COLUMN_SEARCHED);
        column->flags |= is_figure(column) ? 0 : COLUMN_INTERNAL;
        column->priority = column->flags & COLUMN_INTERNAL ? 0 : column->priority;
        column->after = column->name;
        column->aliases = NULL;
        column->header = prefixed(join, "WAS-", column->header);
        column->name = prefixed(join, BASELINE_PREFIX, column->name);
    }
    extension->baseline = (struct table_spec){prefixed(join, BASELINE_PREFIX, spec->name),
                                              .columns = extension->columns, spec->column_count,
                                              .extends = spec->name};
    extension->change = (struct table_spec){prefixed(join, "change_of_", spec->name),
                                            COLUMNS(change_column), .extends = spec->name};
}

struct baseline_join *baseline_join_new(const struct schema *schema)
{
    struct baseline_join *join = xcalloc(1, sizeof *join);
    __typeof__(((struct schema *)NULL)->specs) specs = {0};
    vector_copy(&specs, &schema->specs);
    for (size_t i = 0; i < COUNT_OF(joined_tables); i++) {
        struct extension *extension = &join->extensions[i];
        extension->slot = schema_slot(schema, joined_tables[i].name);
        declare(join, extension, schema->specs.items[extension->slot]);
        vector_push(&specs, &extension->baseline);
        if (joined_tables[i].compared[0])
            vector_push(&specs, &extension->change);
    }
    /* The declarations of other releases may have filled a replay's schema. */
    join->schema = schema_new(specs.items, MIN(specs.count, SLOT_LIMIT));
    vector_free(&specs);
    return join;
}

void baseline_join_free(struct baseline_join *join)
{
    if (!join)
        return;
    schema_free(join->schema);
    strings_free(&join->names);
    free(join);
}

const struct schema *baseline_join_schema(const struct baseline_join *join)
{
    return join->schema;
}

/* A row with the other period's names, and 0 for what adds up. */
static struct row *absent_row(const struct table_spec *spec, const struct row *other)
{
    struct row *row = row_new(spec, other->key);
    for (int i = 0; i < MIN(row->width, other->width); i++) {
        const struct column *column = &spec->columns[i];
        if (!is_figure(column) && !ends_with(column->name, "_at"))
            row_copy_cell(row, i, other, i);
        else if (row_has(other, i) && column->aggregate == AGG_SUM &&
                 !strstr(column->name, "memory"))
            row_set(row, i, 0);
    }
    return row;
}

/* Returns `table`'s rows, and a row for each that only `other` has. Either may be NULL. */
static struct table *completed(const struct table_spec *spec, const struct table *table,
                               const struct table *other)
{
    const struct table *any = table ? table : other;
    struct table *whole = table_new(spec, any->time_ns, any->uptime_ns);
    for (size_t i = 0; i < table_size(table); i++) {
        struct row *row = table_add(whole, table->rows.items[i]->key);
        for (int column = 0; column < MIN(row->width, table->rows.items[i]->width); column++)
            row_copy_cell(row, column, table->rows.items[i], column);
    }
    for (size_t i = 0; table && i < table_size(other); i++)
        if (!table_find(table, other->rows.items[i]->key))
            table_take(whole, absent_row(any->spec, other->rows.items[i]));
    table_seal(whole);
    if (table)
        table_copy_missing_reasons(whole, table);
    return whole;
}

static double column_total(const struct table *table, int column)
{
    double total = 0;
    vector_each(row, &table->rows)
        total += (double)row_number(*row, column);
    return total;
}

/*
 * Both tables have the same keys. Totals are compared for each second of their periods, and samples
 * as shares of their profiles, so that periods of different lengths can be compared.
 */
static void note_changes(struct table *changes, const struct table *sides[2],
                         const double seconds[2], int column)
{
    const struct column *declared = &sides[0]->spec->columns[column];
    double weights[2], total = declared->unit == UNIT_BYTES ? LEAST_TOTAL_BYTES
                               : declared->unit == UNIT_SECONDS
                                   ? LEAST_BUSY_SHARE * seconds[0] * 1e9
                                   : 1;
    for (int side = 0; side < 2; side++) {
        double sum = column_total(sides[side], column);
        weights[side] = declared->unit == UNIT_COUNT     ? 1 / fmax(sum, 1)
                        : declared->aggregate == AGG_SUM ? seconds[0] / seconds[side]
                                                         : 1;
        total = fmax(total, sum * weights[side]);
    }
    for (size_t i = 0; i < changes->rows.count; i++) {
        struct row *change = changes->rows.items[i];
        double difference = (double)row_number(sides[0]->rows.items[i], column) * weights[0] -
                            (double)row_number(sides[1]->rows.items[i], column) * weights[1];
        row_set(change, 0,
                MAX(row_number(change, 0), llround(fmin(fabs(difference) / total, 1) * 1e5)));
    }
}

static void put(struct snapshot *result, struct table *table)
{
    int slot = schema_find_slot(result->schema, table->spec->name);
    if (slot < 0) {
        table_unref(table);
        return;
    }
    snapshot_drop(result, slot);
    snapshot_put(result, slot, table);
}

static void join_table(struct snapshot *result, const struct extension *extension,
                       const struct joined_table *joined, const struct snapshot *baseline)
{
    const struct table *now = result->now[extension->slot];
    const struct table *then = snapshot_table(baseline, joined->name);
    if (!now || !then)
        return;
    struct table *current = completed(now->spec, now, then);
    struct table *earlier = completed(&extension->baseline, then, now);
    struct table *changes = table_new(&extension->change, now->time_ns, -1);
    const double seconds[] = {fmax(to_seconds(result->interval_ns), 1e-3),
                              fmax(to_seconds(baseline->interval_ns), 1e-3)};
    vector_each(row, &current->rows)
        table_add(changes, (*row)->key);
    array_each(name, joined->compared)
        if (*name)
            note_changes(changes, (const struct table *[]){current, earlier}, seconds,
                         spec_column(now->spec, *name));
    put(result, current);
    put(result, earlier);
    put(result, changes);
}

struct snapshot *baseline_join(const struct baseline_join *join, const struct snapshot *current,
                               const struct snapshot *baseline)
{
    struct snapshot *result = snapshot_new(join->schema);
    result->wall_ns = current->wall_ns;
    result->time_ns = current->time_ns;
    result->interval_ns = current->interval_ns;
    for (int slot = 0; slot < current->slot_count; slot++) {
        result->now[slot] = table_ref(current->now[slot]);
        result->before[slot] = table_ref(current->before[slot]);
    }
    for (size_t i = 0; i < COUNT_OF(joined_tables); i++)
        join_table(result, &join->extensions[i], &joined_tables[i], baseline);
    return result;
}
