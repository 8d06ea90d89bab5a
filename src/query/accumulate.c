#include "query/accumulate.h"

#include "query/aggregate.h"

static void combine(const struct table_spec *spec, struct row *sum, const struct row *row)
{
    for (int i = 0; i < spec->column_count; i++) {
        const struct column *column = &spec->columns[i];
        if (!row_has(row, i))
            continue;
        if (column_aggregates(column))
            aggregate_cell(column->aggregate, sum, i, row_number(row, i));
        else
            row_copy_cell(sum, i, row, i);
    }
}

/* Sets `column` to the sum of its `of` column, over all rows whose keys have the same id. */
static void fill_group_total(struct table *table, int column)
{
    struct row **rows = table->rows.items;
    for (size_t first = 0, end = 0; first < table->rows.count; first = end) {
        uint64_t sum = 0;
        while (end < table->rows.count && rows[end]->key.id == rows[first]->key.id)
            sum += row_counter(rows[end++], table->spec->columns[column].of);
        for (size_t i = first; i < end; i++)
            if (row_counter(rows[i], column) != sum)
                row_set_counter(row_edit(&rows[i]), column, sum);
    }
}

static void fill_group_totals(struct table *table)
{
    for (int i = 0; i < table->spec->column_count; i++)
        if (table->spec->columns[i].aggregate == AGG_GROUP_TOTAL)
            fill_group_total(table, i);
}

void table_total(struct table *table)
{
    size_t kept = 0;
    vector_sort(&table->rows, compare_rows);
    vector_each(row, &table->rows) {
        if (kept && key_equal(table->rows.items[kept - 1]->key, (*row)->key)) {
            combine(table->spec, row_edit(&table->rows.items[kept - 1]), *row);
            row_unref(*row);
        } else {
            table->rows.items[kept++] = *row;
        }
    }
    table->rows.count = kept;
    table->disordered = false;
    fill_group_totals(table);
}

/*
 * Sorts by the table's default sort column, largest first. For events that column holds the time,
 * so the oldest events come last and are dropped first.
 */
static int compare_importance(const void *left, const void *right, void *column)
{
    const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;
    return COMPARE(row_number(b, *(int *)column), row_number(a, *(int *)column));
}

static void enforce_row_limit(struct table *table)
{
    int column = MAX(spec_column(table->spec, table->spec->order), 0);
    if (table->rows.count <= TOTAL_ROW_LIMIT)
        return;
    qsort_r(table->rows.items, table->rows.count, sizeof(void *), compare_importance, &column);
    while (table->rows.count > TOTAL_ROW_LIMIT * 9 / 10)
        row_unref(table->rows.items[--table->rows.count]);
    vector_sort(&table->rows, compare_rows);
    table_set_missing(table, WHOLE_TABLE, REASON_LIMIT,
                      "the table passed %d rows, so its %s rows are left out", TOTAL_ROW_LIMIT,
                      table->spec->columns[column].kind == KIND_AGE ? "oldest" : "smallest");
}

static void merge_rows(void *context, const struct row *before, const struct row *now)
{
    struct table *sum = context;
    if (before && now)
        combine(sum->spec, *vector_push(&sum->rows, row_copy(before)), now);
    else
        table_share_next(sum, (struct row *)(before ? before : now));
}

static struct table *add_tables(const struct table *total, const struct table *reading)
{
    struct table *sum = table_new(reading->spec, reading->time_ns, reading->uptime_ns);
    /*
     * table_diff cannot be used here: it skips a row that both tables share, and a replay shares
     * rows that are equal.
     */
    size_t old = 0, new = 0;
    while (old < total->rows.count || new < reading->rows.count) {
        const struct row *before = old < total->rows.count ? total->rows.items[old] : NULL;
        const struct row *now = new < reading->rows.count ? reading->rows.items[new] : NULL;
        int order = !before ? 1 : !now ? -1 : key_compare(before->key, now->key);
        merge_rows(sum, order <= 0 ? before : NULL, order >= 0 ? now : NULL);
        old += order <= 0;
        new += order >= 0;
    }
    enforce_row_limit(sum);
    fill_group_totals(sum);
    const struct table *const inputs[] = {reading, total};
    array_each(input, inputs)
        vector_each(missing, &(*input)->missing_reasons)
            if (*input == reading || missing->code != REASON_NOT_REQUESTED)
                table_copy_reason(sum, missing->column, missing->column, missing);
    return sum;
}

struct snapshot *accumulate_sample(struct snapshot *totals, const struct snapshot *sample)
{
    struct snapshot *sum = snapshot_copy(sample);
    for (size_t slot = 0; totals && slot < sample->schema->specs.count; slot++) {
        struct table *total = totals->now[slot], *reading = sample->now[slot];
        if (!total || total->spec->kind != TABLE_INTERVAL)
            continue;
        snapshot_drop(sum, (int)slot);
        sum->now[slot] = !reading || reading->time_ns == total->time_ns
                             ? table_ref(total)
                             : add_tables(total, reading);
    }
    snapshot_unref(totals);
    return sum;
}

struct snapshot *accumulate_table(struct snapshot *totals, const struct snapshot *sample,
                                  const char *table, const struct filter *filter)
{
    const struct relation *relation = schema_relation(sample->schema, table);
    const struct table *reading = relation ? sample->now[relation->slot] : NULL;
    if (!reading)
        return totals;
    struct snapshot *part = snapshot_new(sample->schema);
    struct table *kept = table_new(reading->spec, reading->time_ns, reading->uptime_ns);
    struct compiled_filter compiled;
    filter_compile(&compiled, filter ? filter : &(struct filter){0}, sample, relation);
    vector_each(row, &reading->rows)
        if (!filter || filter_match(&compiled, (struct row_pair){*row}))
            table_share_next(kept, *row);
    compiled_filter_free(&compiled);
    table_copy_missing_reasons(kept, reading);
    part->wall_ns = sample->wall_ns;
    snapshot_put(part, relation->slot, kept);
    totals = accumulate_sample(totals, part);
    snapshot_unref(part);
    return totals;
}
