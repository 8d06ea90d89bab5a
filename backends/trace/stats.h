/* Turns the statistics that BPF programs keep into rows of calls and of histograms. */
#pragma once

#include "backends/trace/bpf_object.h"

struct stats_batch {
    VECTOR(struct stats_key) keys;
    VECTOR(struct call_stats) values; /* one for each key */
};

/* Empties the map that the kernel has stopped filling. */
void stats_batch_take(struct stats_batch *batch, const struct trace_bpf *bpf);
void stats_batch_free(struct stats_batch *batch);

/*
 * Adds a row to a table of calls. It sets the pid, tid, name and `call` if the table has columns
 * for them.
 */
void add_calls(struct table *table, const struct task_id *owner, const char *call,
               const struct call_stats *stats);

/* Gives the `subject` column of a histogram. If there is no namer, the trace's subject is used. */
typedef const char *subject_namer(char out[TRACE_NAME_SIZE], const struct trace *trace,
                                  const struct stats_key *key);
/*
 * Adds a row for each bucket in the batch, and for the empty buckets between them. Returns the sum
 * of their counts.
 */
uint64_t add_histograms(struct trace_output *output, const struct trace *trace,
                        const struct stats_batch *batch, subject_namer *name);
