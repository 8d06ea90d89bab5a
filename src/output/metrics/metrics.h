/* hwtop's own metrics. Every sample is added, so that what happens between two scrapes counts. */
#pragma once

#include "output/metrics/exposition.h"
#include "output/metrics/mapping.h"
#include "output/printer.h"

struct metrics;

/* For the printer's tables and filter, which must outlive it. */
struct metrics *metrics_new(const struct schema *schema, const struct printer *printer,
                            const struct metric_options *options, size_t max_programs);
void metrics_free(struct metrics *metrics);

void metrics_add(struct metrics *metrics, const struct snapshot *snapshot);
/* `snapshot` is the last that was added. */
void expose_metrics(struct exposition *exposition, const struct metrics *metrics,
                    const struct snapshot *snapshot);
