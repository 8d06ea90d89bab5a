/* Adding up traced tables: the rows of one reading that have the same key, or many readings. */
#pragma once

#include "query/filter.h"

/* Beyond this, the totals of a table lose their oldest events, or their smallest rows. */
#define TOTAL_ROW_LIMIT 50000

/* Seals a table. Rows with the same key become one, and shares get their wholes. */
void table_total(struct table *table);

/*
 * `sample`, but with traced tables that also hold all that `totals` did. It takes over `totals`,
 * which may be NULL. A reading that has been added already is not added again.
 */
struct snapshot *accumulate_sample(struct snapshot *totals, const struct snapshot *sample);
/* The same for one table, of which only the rows that the filter keeps, if there is one, count. */
struct snapshot *accumulate_table(struct snapshot *totals, const struct snapshot *sample,
                                  const char *table, const struct filter *filter);
