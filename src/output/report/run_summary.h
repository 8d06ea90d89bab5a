/*
 * What a job, some processes, some cgroups or the machine used over many samples. The printed
 * summary and the report are made from this. The totals are the accumulator's, and this adds what
 * only a report has. Memory use is bounded, however long the run is. NAN means unknown.
 */
#pragma once

#include <math.h>

#include "query/period/accumulator.h"
#include "query/view.h"
#include "util/buffer.h"
#include "util/clock.h"

/*
 * USE_ measures describe the subject of the summary. MACHINE_ measures describe the whole machine.
 */
enum measure {
    USE_CPU, /* percent of one CPU */
    USE_MEMORY,
    USE_READ,
    USE_WRITE,
    USE_RECEIVE,
    USE_TRANSMIT,
    USE_CARD_BUSY, /* the mean over the cards that the subject holds */
    USE_CARD_MEMORY,
    MACHINE_CPU, /* percent of all CPUs */
    MACHINE_MEMORY,
    MACHINE_LINKS, /* bytes a second, in and out, on physical links with a known speed */
    MEASURES
};

enum run_summary_subject {
    OF_MACHINE,
    OF_JOB,
    OF_CGROUPS,
    OF_PROCESSES
};

/* A measure's nonzero samples, for percentiles. In a long run, every `stride`th one is kept. */
struct kept_samples {
    VECTOR(float) nonzero;
    uint64_t seen, stride;
};

/* When more processes than this have ended, the smaller half of them counts only in the totals. */
#define MAX_PROCESSES 100000

enum process_size {
    SIZE_VIRTUAL,
    SIZE_RESIDENT,
    SIZE_SHARED,
    SIZES
};

/* This and `device_user` borrow their texts from the run summary's results. */
struct process_use {
    struct key key;
    const struct text *name, *title, *command, *user;
    double cpu_seconds, read, written; /* includes exited children's use that no sample showed */
    double peak_rss, exit_status;
    double first_at, last_at; /* in seconds, on the period's clock */
    double mean_sizes[SIZES];
};

struct card_use {
    uint64_t id;
    struct text *bus_id, *name;
    double index, peak_busy, peak_memory, memory_total, joules;
    struct mean busy, power;
};

struct device_user {
    const struct text *user, *container;
    double held_seconds, busy_seconds;
};

struct counter_total {
    struct text *event, *unit, *note;
    double sum;
    bool any, all; /* whether any, and whether all, intervals were counted */
    bool scaled;   /* the counter was multiplexed, so its sum is an estimate */
};

#define MAX_ANNOTATIONS 500

/* A finding, or an event that is more than minor. */
struct annotation {
    struct key key;
    bool is_finding, is_open;
    struct text *kind, *severity, *text;
    int64_t from_ns, to_ns;
    int64_t as_of_ns;          /* the time of a finding's text; 0 if that sums up all of it */
    struct text *explained_by; /* the kind of the finding that is this one's cause, or NULL */
};

struct run_summary {
    const struct filter *filter;
    char *recorded_filter;    /* that of the first sample; NULL if it has the whole machine */
    bool has_several_filters; /* a later sample was recorded with another */
    enum run_summary_subject subject;
    struct snapshot *last; /* the latest sample, filtered */
    struct snapshot *previous;
    struct accumulator *accumulator;
    struct incidents *incidents;
    const struct period *period; /* NULL until the first sample */
    bool lacks_part_of_job;

    struct period_series series[MEASURES];
    struct period_series limits[MEASURES];
    struct kept_samples kept[MEASURES];
    double link_speed; /* in bytes a second */
    struct mean second_of_cpu;
    double busiest_second; /* percent of one CPU */
    int_vector cpus_seen;  /* sorted */

    VECTOR(struct card_use) cards; /* sorted by id */
    VECTOR(struct counter_total) counts;
    VECTOR(struct annotation) annotations;
    uint64_t annotations_left_out;

    /* run_summary_close fills the rest. */
    struct snapshot *totals;
    struct snapshot *results[GROUPINGS];  /* the totals, with `usage` in each grouping */
    VECTOR(struct process_use) processes; /* sorted by key */
    bool too_many_processes;
    VECTOR(struct device_user) device_users;
    double peak_memory; /* from the samples and the kernel's high-water marks */
    const char *peak_caveat;
};

/* The filter must outlive the summary. */
struct run_summary *run_summary_new(const struct filter *filter);
/* Describes the filter with which the next sample was recorded; "" stands for none. */
void run_summary_set_recorded_filter(struct run_summary *run, const char *description);
void run_summary_add(struct run_summary *run, const struct snapshot *snapshot);
/* Call this after the last sample, and before writing anything. */
void run_summary_close(struct run_summary *run);
void run_summary_free(struct run_summary *run);

/* These two return a value from the latest sample. */
double run_summary_number(const struct run_summary *run, const char *table, const char *name,
                          const struct row *row);
const struct text *run_summary_text(const struct run_summary *run, const char *table,
                                    const char *name, const struct row *row);
/* A figure of the whole run, from one of `results`. */
struct value run_summary_total(const struct snapshot *result, const char *table, const char *name,
                               struct key key);
/* A percentile of the nonzero samples: 0 if all samples were 0, and NAN if none was known. */
double run_summary_percentile(const struct run_summary *run, enum measure measure, double share);
/*
 * Returns a total from the `job` table. It is NAN unless the summary covers the job from its start.
 */
double run_summary_job_total(const struct run_summary *run, const char *name);
/* The `row` argument for a table with a single row. */
#define ONLY_ROW NULL

/*
 * Returns the time that a table's latest reading covers, or 0 if the latest sample did not reread
 * it.
 */
double run_summary_new_seconds(const struct run_summary *run, const char *table);

/* Whether the table lacks the row's parent. */
bool is_topmost_row(const struct table *cgroups, const struct row *row);

/* The steps of run_summary_add, from processes.c, accelerators.c, annotations.c and limits.c. */
void run_summary_processes(struct run_summary *run, double use[MEASURES]);
void run_summary_cards(struct run_summary *run, double use[MEASURES]);
void run_summary_counts(struct run_summary *run);
void run_summary_annotations(struct run_summary *run);
void run_summary_limits(struct run_summary *run);
/* The steps of run_summary_close. */
void run_summary_list_processes(struct run_summary *run);
void run_summary_find_peak(struct run_summary *run);
void run_summary_list_device_users(struct run_summary *run);

static inline void text_replace(struct text **slot, const struct text *text)
{
    struct text *earlier = *slot;
    *slot = text_ref((struct text *)text);
    text_unref(earlier);
}
