/* From the kernel's sums to rows of calls and of histograms. */
#pragma once

#include "backends/trace/bpf_object.h"

struct tallies {
    VECTOR(struct tally_key) keys;
    VECTOR(struct tally) sums; /* in step */
};

/* Empties the map that the kernel has stopped filling. */
void tallies_take(struct tallies *tallies, const struct program *program);
void tallies_free(struct tallies *tallies);

/* Adds a row to a table of calls, with whichever of pid, tid, name and `call` it has columns for.
 */
void add_calls(struct table *table, const struct who *who, const char *call,
               const struct tally *tally);

/* Names what a histogram is of; without one, that is the trace's subject. */
typedef const char *subject_namer(char out[TRACE_NAME_SIZE], const struct trace *trace,
                                  const struct tally_key *key);
/* Adds the tallies that are buckets, with the empty ones between them. Returns their counts' sum.
 */
uint64_t add_histograms(struct harvest *harvest, const struct trace *trace,
                        const struct tallies *tallies, subject_namer *name);
