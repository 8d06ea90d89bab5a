/* The traces that the user has started on the screen, and their totals. */
#pragma once

#include "model/trace_spec.h"
#include "query/period/accumulator.h"
#include "ui/state/page.h"
#include "ui/widgets/flame_view.h"

#define USUAL_TRACES "syscalls,profile"

struct trace_state {
    struct page *tab;    /* the Trace tab; NULL if it is left out */
    trace_vector traces; /* they stop when the user leaves the Trace tab */
    int pid;             /* the process to trace; 0 for the screen's whole scope */
    uint64_t cgroup;     /* the key id of the drill-down's cgroup, or 0 */
    size_t from_tab;     /* the tab to return to, if there is a pid */

    int64_t since_ns;      /* earlier samples belong to earlier traces */
    int64_t fast_until_ns; /* until then the interval is short, so that results come soon */
    struct accumulator *accumulator;
    struct snapshot *totals, *shown_totals; /* NULL while there are none */
    bool by_interval;                       /* show the last interval, not the totals */
    struct flame_view flames[2];
};

void tracing_free(struct trace_state *tracing);
/* Empties the totals. */
void tracing_reset(struct ui *ui);
/* Empties the totals and the flame graphs, and ignores the samples that were taken before now. */
void tracing_restart(struct ui *ui);
void tracing_add_sample(struct ui *ui, const struct snapshot *sample);
/* Makes the latest totals the ones shown. */
void tracing_show(struct ui *ui);
/* Adds the traces to the request for the sampler. Call this after the page is drawn. */
void tracing_request(struct ui *ui);

/* False, with a warning on the screen, while history is shown. */
bool tracing_is_possible(struct ui *ui);
/* Starts the traces of a comma-separated list. False, with a warning on the screen, if it cannot.
 */
bool tracing_start(struct ui *ui, const char *list);
/* Limits the Trace tab to one process; 0 removes that limit. */
void tracing_follow_process(struct ui *ui, int pid);
/* Whether the command line named traces. Those run until hwtop ends. */
bool tracing_is_from_options(const struct ui *ui);
