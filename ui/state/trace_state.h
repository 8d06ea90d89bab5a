/* What the screen has asked to be traced, and what has come of it. */
#pragma once

#include "model/trace_spec.h"
#include "ui/widgets/flame_view.h"

struct trace_state {
    trace_vector traces; /* they stop when the Trace tab is left */
    int pid;             /* 0: whatever the screen is narrowed to */
    uint64_t cgroup;
    size_t from_tab; /* where Esc leads, if there is a pid */

    int64_t since_ns;                       /* earlier samples are of something else */
    int64_t fast_until_ns;                  /* samples come sooner, for the first figures */
    struct snapshot *totals, *shown_totals; /* NULL while there are none */
    bool by_interval;
    struct flame_view flames[2];
};

void tracing_free(struct trace_state *tracing);
/* Starts the totals afresh. */
void tracing_reset(struct ui *ui);
void tracing_add_sample(struct ui *ui, const struct snapshot *sample);
/* The totals catch up with the sample shown. */
void tracing_show(struct ui *ui);
/* Once the page is drawn. */
void tracing_request(struct ui *ui);

/* Adds the traces of a list, or says what is wrong with it. */
bool tracing_start(struct ui *ui, const char *list);
/* Whether the command line named traces, which then hold for the whole run. */
bool tracing_is_from_options(const struct ui *ui);
void open_trace_menu(struct ui *ui);
