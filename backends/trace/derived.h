/* Traced tables that follow from others, and recorded traces cut down to what a replay asks for. */
#pragma once

#include "model/trace_spec.h"
#include "query/filter.h"

/* Fills `profile_functions` from `profile`. It is left to be totalled. */
void derive_functions(struct table *functions, const struct table *stacks);

/*
 * A reference to the sample with only the named traces, if any is named, and only what is known
 * to be within the filter. What cannot be told apart after the fact is left out, with the reason.
 */
struct snapshot *narrow_traces(struct snapshot *recorded, const struct filter *filter,
                               const trace_vector *named);
