/* A closed tally in each of its forms. */
#pragma once

#include "output/report/run_summary.h"

/* summary.c */
struct summary_line {
    char *label, *value;
    const char *caveat; /* may be NULL; valid while the tally is */
};

typedef VECTOR(struct summary_line) summary;

/* What it was of, such as the command. The caller frees it. */
char *summary_title(const struct run_summary *run);
void summary_lines(const struct run_summary *run, summary *lines);
void summary_free(summary *lines);
void write_summary(const struct run_summary *run, bool ascii, struct buffer *out);

/* msprof.c: msprof's files, and ours for accelerators. */
struct report_table {
    const char *name;
    void (*write)(const struct run_summary *run,
                  struct buffer *out); /* nothing, if there is no file */
};

/* Ends with a NULL name. */
extern const struct report_table report_tables[];

/* The processes by a figure, the largest first. The caller frees the array. */
const struct process_use **rank_processes(const struct run_summary *run,
                                          double (*by)(const struct process_use *process));
double by_cpu(const struct process_use *process);

/* timeline.c: these are written as the samples come, each after tally_add. */
void write_chrome_trace_sample(const struct run_summary *run, struct buffer *out);
void write_chrome_trace_end(const struct run_summary *run, struct buffer *out);
void write_series_sample(const struct run_summary *run, struct buffer *out);

/* html.c. `extra` is markup for further sections. */
void write_html(const struct run_summary *run, const char *extra, struct buffer *out);
void html_text(struct buffer *out, const char *text);

/* plot.c: an SVG of one or two measures, or nothing if neither is known. */
struct plot {
    const char *title;
    enum unit unit;
    bool is_rate;
    struct {
        enum measure measure;
        const char *name; /* NULL for no second line */
    } lines[2];
};

void write_plot(const struct run_summary *run, const struct plot *plot, struct buffer *out);
