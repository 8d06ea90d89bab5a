/* Sets the result of one period beside that of another, which is the baseline. */
#pragma once

#include "model/snapshot.h"

/*
 * Owns a schema in which `usage`, `machine` and `profile_functions` have each figure a second time,
 * with "baseline_" before its name. Those with several rows also get `change_percent`.
 */
/* These names exist only in the schema of a join. */
#define BASELINE_PREFIX "baseline_"
#define CHANGE_COLUMN "change_percent"

struct baseline_join;

/* The schema must outlive the join, and the join its results. */
struct baseline_join *baseline_join_new(const struct schema *schema);
void baseline_join_free(struct baseline_join *join);
const struct schema *baseline_join_schema(const struct baseline_join *join);

/* A row that only one period has gets zeros in the other's totals. */
struct snapshot *baseline_join(const struct baseline_join *join, const struct snapshot *current,
                               const struct snapshot *baseline);
