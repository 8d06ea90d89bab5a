/* Writes one table's rows as Prometheus series. */
#pragma once

#include "output/metrics/exposition.h"
#include "output/metrics/mapping.h"
#include "output/metrics/rate_totals.h"
#include "query/filter.h"

/* The filter may be NULL. */
void expose_group(struct exposition *exposition, const struct metric_group *group,
                  const struct snapshot *snapshot, const struct filter *filter,
                  const struct rate_totals *totals);
