/* Fills graphs from the timeline: those that are zoomed, and those that are new in a live run. */
#pragma once

#include "ui/widgets/series.h"

#define WHOLE_TIMELINE INT64_MAX

struct ui;

struct graph_history {
    int64_t chosen_span_ns; /* 0 for one dot per sample; may be WHOLE_TIMELINE */
    struct series_store zoomed;
    uint64_t first, next; /* positions: where the reading of `zoomed` began, and continues */
    bool is_reading;

    uint64_t next_recent; /* where the filling of new, unzoomed series continues */
    bool fills_recent;
};

/* The store that this drawing's graphs use. */
struct series_store *ui_series(struct ui *ui);

/* Shows more time (1) or less (-1), and says what the graphs now cover. */
void graphs_zoom(struct ui *ui, int direction);

/* Call these before and after each drawing. */
void graph_history_prepare(struct ui *ui);
void graph_history_note_new_graphs(struct ui *ui);
/* Reads samples until the monotonic time `until_ns`. Returns whether it read any. */
bool graph_history_work(struct ui *ui, int64_t until_ns);
