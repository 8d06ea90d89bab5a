/* From the kernel's sums to rows of calls and of histograms. */
#pragma once

#include "backends/trace/bpf_object.h"

struct stats_batch {
    VECTOR(struct stats_key) keys;
    VECTOR(struct call_stats) values; /* in step */
};

/* Empties the map that the kernel has stopped filling. */
void stats_batch_take(struct stats_batch *batch, const struct trace_bpf *bpf);
void stats_batch_free(struct stats_batch *batch);

/* Adds a row to a table of calls, with whichever of pid, tid, name and `call` it has columns for.
 */
void add_calls(struct table *table, const struct task_id *owner, const char *call,
               const struct call_stats *stats);

/* Names what a histogram is of; without one, that is the trace's subject. */
typedef const char *subject_namer(char out[TRACE_NAME_SIZE], const struct trace *trace,
                                  const struct stats_key *key);
/* Adds the tallies that are buckets, with the empty ones between them. Returns their counts' sum.
 */
uint64_t add_histograms(struct trace_output *output, const struct trace *trace,
                        const struct stats_batch *batch, subject_namer *name);
