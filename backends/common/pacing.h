/*
 * Limits what a costly read takes. If two reads in a row use more than 20 ms of CPU time each, the
 * next one is delayed, so that the reads use an eightieth of a CPU. Their tables keep the last
 * reading in between.
 */
#pragma once

#include "backends/backend.h"

struct pacing {
    int64_t read_ns, period_ns;
    int64_t began_cpu_ns;
    uint64_t focus_hash;
    bool was_costly; /* the last read */
};

/* Whether the read is due. If it is, call pacing_end() after it. */
bool pacing_begin(struct pacing *pacing, const struct sample_context *ctx);
/* A `baseline` is a reading from which rates start. The next one follows without delay. */
void pacing_end(struct pacing *pacing, bool is_baseline);

/*
 * For a table that follows the request's focus. It is delayed only on a screen, and only while the
 * focus stays the same. Returns whether the focus is new.
 */
bool pacing_follow_focus(struct pacing *pacing, const struct sample_context *ctx);
/* If the next read is delayed, says so in the table. */
void pacing_explain(const struct pacing *pacing, const struct sample_context *ctx,
                    struct table *table);
