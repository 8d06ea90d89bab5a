/*
 * Combines processes that have the same name into programs. One series for each process would grow
 * without limit. A program's counters keep rising while its processes start and exit.
 */
#pragma once

#include "query/filter.h"

struct programs;

/*
 * A program has each column of `processes` that declares AGG_SUM, AGG_MIN or AGG_MAX. The schema
 * must outlive the result.
 */
struct programs *programs_new(const struct schema *schema);
void programs_free(struct programs *programs);

void programs_add(struct programs *programs, const struct snapshot *snapshot,
                  const struct filter *filter);

/* Returns the `programs` table, which has its own schema. */
const struct relation *programs_relation(const struct programs *programs);
/*
 * Returns a snapshot of that table with at most `limit` rows. Half are the programs that used the
 * most CPU recently, and the rest are those with the largest RSS.
 */
struct snapshot *programs_choose(const struct programs *programs, size_t limit);
