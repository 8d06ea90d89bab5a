/* The pages, and the parts that they are built from. */
#pragma once

#include "ui/state.h"

/* In the order of their numbers; ends with NULL. */
extern const struct page_ops *const tab_registry[];
extern const struct page_ops overview_page, processes_page, containers_page, cpus_page,
    accelerators_page, disks_page, network_page, counters_page, events_page, trace_page,
    process_page;

void open_process(struct ui *ui, struct row_pair process);
/* The processes whose `field` has this text. */
void open_group(struct ui *ui, const struct field *field, const struct text *text);

/* On the Trace tab: focuses the panel with a trace's results, or selects a frame of a flame graph.
 */
void show_trace(struct ui *ui, const struct trace *trace);
void click_frame(struct ui *ui, size_t frame);

/* "1234 (name)" */
char *process_label(char out[PROCESS_LABEL_SIZE], const struct ui *ui, struct row_pair process);

/* Keep series going that are not on the screen, so that a graph has a past when it appears. */
void retain_series(struct ui *ui);
void retain_process_series(struct ui *ui, struct row_pair process);

/* One row of the snapshot shown, whose values are asked for by column name. */
struct shown_row {
    struct ui *ui;
    const struct relation *relation;
    struct key key;
    struct row_pair pair;
};

struct shown_row find_row(struct ui *ui, const char *table, struct key key);
struct shown_row system_row(struct ui *ui);
/* The row selected in a list. */
struct shown_row selected_row(struct ui *ui, struct list *list);

void open_accelerator(struct shown_row card);

/* Asking for a value also asks the sampler for its table. */
struct value row_fetch(struct shown_row row, const char *name);
const char *row_fetch_text(char out[NUMBER_SIZE], struct shown_row row, const char *name);
/* A graph of one column, for the caller to adjust. */
struct graph row_graph(struct shown_row row, const char *name, enum style style);
/* "label value", whole or not at all. */
bool pen_field(struct pen *pen, struct shown_row row, const char *label, const char *name);

/* "label 25% of 50%", or without the limit if there is none. */
void pen_usage(struct pen *pen, struct shown_row row, const char *label, const char *used,
               const char *limit);

/* Two opposite rates, such as reads and writes. */
struct flow {
    const char *in_label, *in_column, *out_label, *out_column;
};

extern const struct flow disk_flow, network_flow, system_disk_flow, system_network_flow;

/* The two figures on one line; with more room, a graph of each, mirrored. */
void pen_flow(struct pen *pen, struct shown_row row, const struct flow *flow);
void draw_flow_graph(struct shown_row row, const struct flow *flow, struct rect rect);
struct panel draw_flow_panel(struct shown_row row, const struct flow *flow, const char *title,
                             struct rect rect);
/* One graph, with its present value after the title. */
struct panel draw_graph_panel(struct shown_row row, const char *title, const char *name,
                              struct graph graph, struct rect rect);
/* Notes the time that the panel's graphs cover. */
void note_span(const struct ui *ui, struct panel *panel);

/* The overview's table of cards. It takes its lines off the rectangle; none if there is no card. */
void draw_accelerator_summary(struct ui *ui, struct rect *rect);
void draw_cpu_panel(struct ui *ui, struct rect rect);
void draw_cgroup_panels(struct shown_row cgroup, struct rect cpu, struct rect memory);

/*
 * Whose disk and network traffic the panels show: the machine's, or that of the cgroup drilled
 * into.
 */
struct traffic_source {
    struct shown_row row;
    const struct flow *disk, *network;
    const char *network_title, *network_label;
    bool is_cgroup;
};

struct traffic_source traffic_source(struct ui *ui);

/* How high a band of graphs should be on a page of this height; 0 if there is no room for one. */
int band_height(struct rect page);
/*
 * Gives each of the page's lists what it needs, the last one the rest, and leaves out what cannot
 * fit.
 */
void stack_lists(struct ui *ui, struct page *page, struct rect rect);
/* Only the focused list, with a note of the key that brings the next. */
void draw_focused_list(struct ui *ui, struct page *page, struct rect rect, char key);
