/* Writes a run summary as text, CSV, a Chrome trace or HTML. */
#pragma once

#include "output/report/markup.h"
#include "output/report/run_summary.h"

/* summary.c */
struct summary_line {
    char *label, *value;
    const char *caveat; /* may be NULL; valid as long as the run summary */
};

typedef VECTOR(struct summary_line) summary;

/* Returns what was measured: the command, the filter or the host. The caller frees it. */
char *summary_title(const struct run_summary *run);
/* A rate's mean is the summary's total divided by its wall time, so that the two agree. */
double summary_mean(const struct run_summary *run, enum measure measure);
/* A local time to the second, with the date if the run is long. */
char *format_in_run(char out[TIME_TEXT_SIZE], const struct run_summary *run, int64_t wall_ns);
void summary_lines(const struct run_summary *run, summary *lines);
void summary_free(summary *lines);
void write_summary(const struct run_summary *run, bool ascii, struct buffer *out);

/* job_time.c: both add nothing if no job was watched. */
void write_job_time_text(const struct run_summary *run, bool ascii, struct buffer *out);
void write_job_time_html(const struct run_summary *run, struct buffer *out);

/* msprof.c: the CSV files that msprof has, and hwtop's own for accelerators. */
struct report_table {
    const char *name;
    /* Adds nothing to `out` if no file is needed. */
    void (*write)(const struct run_summary *run, struct buffer *out);
};

/* Ends with a NULL name. */
extern const struct report_table report_tables[];

/*
 * Returns the processes sorted by `by`, largest first, and then NULL. The caller frees the array.
 */
const struct process_use **rank_processes(const struct run_summary *run,
                                          double (*by)(const struct process_use *process));
double by_cpu(const struct process_use *process);

/* samples.c. Call this after each run_summary_add. */
void write_series_sample(const struct run_summary *run, struct buffer *out);

/* html.c. `extra` is HTML for more sections. */
void write_html(const struct run_summary *run, const char *extra, struct buffer *out);

/* usage.c. `grouping` is BY_CONTAINERS or BY_USERS. */
bool has_usage_by(const struct run_summary *run, enum grouping grouping);
struct buffer usage_csv(const struct run_summary *run, enum grouping grouping);
void write_usage(const struct run_summary *run, struct buffer *out);

/* incidents.c */
#define MAX_MARKED_INCIDENTS 15

/* The most serious incidents, in the order of their starts. The first has the number 1. */
struct marked_incidents {
    const struct row *rows[MAX_MARKED_INCIDENTS];
    size_t count;
};

struct marked_incidents marked_incidents(const struct run_summary *run);
void write_incidents(const struct run_summary *run, struct buffer *out);

/* plot.c: an SVG graph of one or two measures. Nothing is written if neither is known. */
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
