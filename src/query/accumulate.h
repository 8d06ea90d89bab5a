/* Adds up the rows of trace tables, within one reading or over many readings. */
#pragma once

#include "query/filter.h"

/* A table of totals with more rows than this drops its oldest events, or its smallest rows. */
#define TOTAL_ROW_LIMIT 50000

/* Seals a table. Merges rows that have the same key, and fills the AGG_GROUP_TOTAL columns. */
void table_total(struct table *table);

/*
 * Returns a copy of `sample` whose trace tables also include `totals`. Releases `totals`, which may
 * be NULL. A reading that `totals` already includes is not added again.
 */
struct snapshot *accumulate_sample(struct snapshot *totals, const struct snapshot *sample);
/* The same for one table. Only rows that pass `filter` are added; NULL passes every row. */
struct snapshot *accumulate_table(struct snapshot *totals, const struct snapshot *sample,
                                  const char *table, const struct filter *filter);
