/*
 * Combines the values of several rows as their column's `aggregate` declares. Groups, subtrees,
 * trace totals and the exporter all use these functions, so they agree.
 */
#pragma once

#include "model/value.h"

/* Whether several rows have one value in this column: their sum, minimum or maximum. */
static inline bool column_aggregates(const struct column *column)
{
    return column->aggregate == AGG_SUM || column->aggregate == AGG_MIN ||
           column->aggregate == AGG_MAX;
}

/*
 * Adds a row's value to `total`, which starts zeroed. Every aggregate but AGG_MIN and AGG_MAX gives
 * the sum. An unknown term makes a sum or a maximum partial ("at least this much"). It makes a
 * minimum unknown, because the true minimum could be lower.
 */
void aggregate_value(enum aggregate aggregate, struct value *total, struct value term);

/* The same for a raw cell of `total`. A cell has 64 bits, which a double would round. */
void aggregate_cell(enum aggregate aggregate, struct row *total, int column, int64_t term);

/* Adds each cell of `row` to `sum`. A column without an aggregate takes the cell as it is. */
void aggregate_row(const struct table_spec *spec, struct row *sum, const struct row *row);
/* Fills the AGG_GROUP_TOTAL columns of a table that is in key order. */
void fill_group_totals(struct table *table);
/* Seals a table. Merges rows that have the same key, and fills the AGG_GROUP_TOTAL columns. */
void table_total(struct table *table);
