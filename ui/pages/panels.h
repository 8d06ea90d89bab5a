/* Parts that several pages use to draw the values of one row. */
#pragma once

#include "ui/state/ui_state.h"
#include "ui/widgets/graph.h"
#include "ui/widgets/widgets.h"

/* Writes "label value", or nothing if that does not fit. */
bool pen_field(struct pen *pen, struct shown_row row, const char *label, const char *name);
/* Writes "label 25% of 50%", or "label 25%" if there is no limit. */
void pen_usage(struct pen *pen, struct shown_row row, const char *label, const char *used,
               const char *limit);

/* A graph of one column, which the caller can adjust before drawing it. */
struct graph row_graph(struct shown_row row, const char *name, enum style style);
/* A panel with one graph, and the current value after the title. */
struct panel draw_graph_panel(struct shown_row row, const char *title, const char *name,
                              struct graph graph, struct rect rect);
/* The time that every graph on the screen covers. */
const char *ui_span(char out[NUMBER_SIZE], struct ui *ui);
/* Writes that time on the panel's lower border. */
void note_span(struct ui *ui, struct panel *panel);
/* The height of a band of graphs on this page; 0 if there is no room for one. */
int band_height(struct rect page);

/* Two rates in opposite directions, such as reads and writes. */
struct flow {
    const char *in_label, *in_column, *out_label, *out_column;
};

extern const struct flow disk_flow, network_flow;

/* Writes both rates on one line. */
void pen_flow(struct pen *pen, struct shown_row row, const struct flow *flow);
/* The incoming rate grows upward, and the outgoing rate downward, on one scale. */
void draw_flow_graph(struct shown_row row, const struct flow *flow, struct rect rect);
struct panel draw_flow_panel(struct shown_row row, const struct flow *flow, const char *title,
                             struct rect rect);

/* Whose disk and network traffic the panels show: the machine's, or that of scope_cgroup(). */
struct traffic_source {
    struct shown_row row;
    const struct flow *disk, *network;
    const char *network_title, *network_label;
    bool is_cgroup;
};

struct traffic_source traffic_source(struct ui *ui);
