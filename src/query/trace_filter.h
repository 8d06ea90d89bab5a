/* Applies a replay's filter and --trace to the traces in a recorded sample. */
#pragma once

#include "model/trace_spec.h"
#include "query/filter.h"

/*
 * Returns a new reference to a sample whose trace tables have only the rows that are known to match
 * the filter. If `named` is not empty, only those traces are kept. A row that cannot be tested any
 * more, such as a histogram's, is left out, and its table says why.
 */
struct snapshot *filter_traces(struct snapshot *recorded, const struct filter *filter,
                               const trace_vector *named);
