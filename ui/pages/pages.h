/* What a page offers to other pages and to the handlers. A new page includes this file. */
#pragma once

#include "ui/pages/lists.h"
#include "ui/pages/panels.h"

/* Only the tabs that other code refers to. registry.c lists all of them. */
extern const struct page_ops overview_page, containers_page, accelerators_page, cpus_page,
    disks_page, network_page, events_page, trace_page, summary_page;

/* process.c */
void open_process(struct ui *ui, struct row_pair process);
/* Opens a list of the processes whose `field` has this text. */
void open_group(struct ui *ui, const struct field *field, const struct text *text);

/* death.c */
struct death_link {
    uint64_t position; /* of the sample that tells of the death */
    int pid;           /* 0 if it is not known which process died */
    const char *cgroup, *text;
    enum severity severity;
    int64_t start_ns; /* of what led to the death; may be 0 */
};

/* Goes to the last sample of a process that died, and opens a page about its death. */
void open_death(struct ui *ui, struct death_link link);
/* incident_links.c: goes to the incident's sample, and opens the page that shows it. */
void open_incident(struct ui *ui, const struct row *incident);

/* accelerators.c */
void open_accelerator(struct shown_row card);
/*
 * accelerator_table.c: the overview's table of cards, at the top of `rect`. Returns the lines that
 * it takes: 0 without cards, 1 if a table does not fit, and otherwise at least `least_lines`.
 */
int draw_accelerator_summary(struct ui *ui, struct list *cards, struct rect rect, int least_lines);

/* cpu_panel.c: without `shows_each_cpu`, the graph fills the panel. */
void draw_cpu_panel(struct ui *ui, struct rect rect, bool shows_each_cpu);
/* cgroup_panels.c: the CPU and memory panels while the screen is limited to one cgroup. */
void draw_cgroup_panels(struct shown_row cgroup, struct rect cpu, struct rect memory);

/* trace.c: focuses the panel that has a trace's results. */
void show_trace(struct ui *ui, const struct trace *trace);
/* trace_menu.c */
void open_trace_menu(struct ui *ui);

/* stacks.c */
extern const struct page_ops stacks_page;
/* Shows the stacks of the processes that pass `chosen`. `process` is set if that is only one. */
void open_stacks(struct ui *ui, const struct filter *chosen, struct key process, const char *name);
/* The traced threads that have not run lately, if there are any. It shrinks `*rect`. */
void draw_still_blocked(struct ui *ui, const struct filter *traced, struct rect *rect);

/* job.c */
extern const struct page_ops job_page;
void open_job(struct ui *ui, struct row_pair process);
/* Whether the process is a member or the launcher of a job that is being watched. */
bool is_in_job(struct ui *ui, struct key process);

/* help.c */
void open_help(struct ui *ui);

/* setup.c: `selects_first` must be false if pasted text could have opened the menu. */
void open_setup(struct ui *ui, bool selects_first);
void open_interval_prompt(struct ui *ui);
