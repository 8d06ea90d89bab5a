#include "query/aggregate.h"

enum step {
    ADD_TERM,
    TAKE_TERM,
    KEEP_TOTAL
};

/* `order` is negative if the term is below the total, and positive if it is above. */
static enum step next_step(enum aggregate aggregate, bool has_total, int order)
{
    if (!has_total)
        return TAKE_TERM;
    if (aggregate == AGG_MIN)
        return order < 0 ? TAKE_TERM : KEEP_TOTAL;
    if (aggregate == AGG_MAX)
        return order > 0 ? TAKE_TERM : KEEP_TOTAL;
    return ADD_TERM;
}

void aggregate_value(enum aggregate aggregate, struct value *total, struct value term)
{
    total->partial |= !term.known;
    if (aggregate == AGG_MIN && total->partial) {
        *total = (struct value){.partial = true};
        return;
    }
    if (!term.known)
        return;
    enum step step = next_step(aggregate, total->known, COMPARE(term.number, total->number));
    if (step == ADD_TERM)
        total->number += term.number;
    else if (step == TAKE_TERM)
        total->number = term.number;
    total->known = true;
}

void aggregate_cell(enum aggregate aggregate, struct row *total, int column, int64_t term)
{
    enum step step =
        next_step(aggregate, row_has(total, column), COMPARE(term, row_number(total, column)));
    if (step == ADD_TERM)
        row_add(total, column, (uint64_t)term);
    else if (step == TAKE_TERM)
        row_set(total, column, term);
}

void aggregate_row(const struct table_spec *spec, struct row *sum, const struct row *row)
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

void fill_group_totals(struct table *table)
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
            aggregate_row(table->spec, row_edit(&table->rows.items[kept - 1]), *row);
            row_unref(*row);
        } else {
            table->rows.items[kept++] = *row;
        }
    }
    table->rows.count = kept;
    table->disordered = false;
    fill_group_totals(table);
}
