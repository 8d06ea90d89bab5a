/* A run's timeline, as a Chrome trace with msprof's tracks. Its size does not grow with the run. */
#pragma once

#include "output/report/run_summary.h"

/* A zeroed trace is empty. */
struct chrome_trace {
    VECTOR(struct trace_counter) counters; /* sorted by id */
};

/* Call this after each run_summary_add. */
void chrome_trace_add(struct chrome_trace *trace, const struct run_summary *run);
void write_chrome_trace(const struct chrome_trace *trace, const struct run_summary *run,
                        struct buffer *out);
void chrome_trace_free(struct chrome_trace *trace);
