/* Reduces a snapshot to the part that a recording or a report keeps. */
#pragma once

#include "query/filter.h"

/*
 * Returns a copy with only the rows that pass the filter. The remaining values do not change.
 * `previous` is the result for the previous sample, or NULL.
 */
struct snapshot *snapshot_narrow(const struct snapshot *snapshot, const struct filter *filter,
                                 const struct snapshot *previous);
/* The same, and without the on-request tables that nobody asked for. */
struct snapshot *snapshot_filter(const struct snapshot *snapshot, const struct filter *filter,
                                 const struct snapshot *previous);
