/* The part of a snapshot that a recording keeps. */
#pragma once

#include "query/filter.h"

/*
 * A copy with only the rows that pass the filter, and without the costly tables that nobody asked
 * for. Every value that remains is the same. `previous` is the extract before this one, or NULL.
 */
struct snapshot *snapshot_filter(const struct snapshot *snapshot, const struct filter *filter,
                                 const struct snapshot *previous);
