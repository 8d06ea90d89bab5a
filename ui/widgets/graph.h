/* A graph of one series, drawn with Braille dots. */
#pragma once

#include "ui/term/canvas.h"
#include "ui/widgets/series.h"

struct graph {
    const struct series_store *store;
    const struct series *series;
    const struct series *plus; /* is added to `series`; may be NULL */
    enum style style;
    double top; /* the scale; 0 to follow the values, but never below `least_top` */
    double least_top;
    bool downward;      /* the graph grows down from the top */
    bool without_scale; /* without its scale */
};

void draw_graph(struct canvas *canvas, struct rect rect, const struct graph *graph);
/* How many samples fit in this width. */
int graph_samples(const struct canvas *canvas, int width);
/* "40s", "5m" or "2h30m" */
char *format_span(char out[NUMBER_SIZE], double seconds);
/* The time that this many samples cover, such as "40s". */
const char *graph_duration(char out[NUMBER_SIZE], const struct series_store *store, int samples,
                           int64_t interval_ns);
