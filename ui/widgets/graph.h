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
    bool without_scale; /* the scale is not written in its corner */
    bool in_cpus;       /* the scale is a percentage, and is written as a number of CPUs */
};

void draw_graph(struct canvas *canvas, struct rect rect, const struct graph *graph);
/* For one row of a table. Its scale is not written. */
void draw_sparkline(struct canvas *canvas, struct rect rect, const struct graph *graph);
/* The scale that the graph has at this width. */
double graph_top(const struct canvas *canvas, const struct graph *graph, int width);
/* Its highest value at this width. */
double graph_peak(const struct canvas *canvas, const struct graph *graph, int width);
bool graph_has_values(const struct graph *graph);
/* How many samples the graphs show on a screen of this width. */
int graph_length(int screen_width);
/* "40s", "5m" or "2h30m" */
char *format_span(char out[NUMBER_SIZE], double seconds);
/* The time that every graph of the store covers, such as "40s". */
const char *graph_duration(char out[NUMBER_SIZE], const struct series_store *store,
                           int64_t interval_ns);
