/*
 * hwtop's own metrics. Every sample is added, so that the counters include what happens between two
 * scrapes.
 */
#pragma once

#include "output/metrics/exposition.h"
#include "output/metrics/mapping.h"
#include "output/printer.h"

struct metrics;

/* Serves the printer's tables, with its filter. The printer must outlive the result. */
struct metrics *metrics_new(const struct schema *schema, const struct printer *printer,
                            const struct metric_options *options, size_t max_programs);
void metrics_free(struct metrics *metrics);

void metrics_add(struct metrics *metrics, const struct snapshot *snapshot);
/* `snapshot` must be the one that was added last. */
void expose_metrics(struct exposition *exposition, const struct metrics *metrics,
                    const struct snapshot *snapshot);
