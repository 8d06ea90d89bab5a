/*
 * What a rule is, and what it has to work with. About once a second it is shown each row of its
 * table that may have changed. It calls `holds` if its condition does, and `say` if words are due.
 * How long a condition must last, and when it is over, is the judge's business.
 */
#pragma once

#include <math.h>

#include "findings/findings.h"
#include "util/clock.h"

struct evaluation;

/* One row of the sample under review. `record.now` is NULL if there is no such row. */
struct rule_row {
    struct evaluation *evaluation;
    const struct relation *relation;
    struct row_pair pair;
    uint64_t identity; /* if not 0: of a group that this row stands for, and that outlasts it */
};

struct rule {
    const char *kind;
    struct check {
        const char *table;
        void (*run)(struct rule_row row);
    } checks[2];
    enum unit unit;
    unsigned flags;
    double threshold;       /* the default threshold; 0 if it has none */
    int64_t after_ns;       /* before it is reported */
    int64_t clear_after_ns; /* before it is over, if not the usual */
};

enum rule_flag {
    RULE_RATE = 0,            /* a rate: one reading covers the time since the one before */
    RULE_INSTANT = 1 << 0,    /* one reading says nothing of the time before it */
    RULE_CONTINUOUS = 1 << 1, /* one reading without it starts the wait anew */
    RULE_EVERY_ROW = 1 << 2,  /* it looks at other tables too, so unchanged rows are shown to it */
    RULE_WINDOWED = 1 << 3,   /* it has watched for long enough when `follow` says so */
};

extern const struct rule rules[];
extern const size_t rule_count;

/* The rule's threshold. */
double rule_threshold(struct rule_row row);
/* Notes that the condition holds for the item. Returns whether to `say` so now. */
bool rule_condition_met(struct rule_row row);
void rule_report(struct rule_row row, enum severity severity, const char *format, ...)
    PRINTF_LIKE(3);
/* Has the item shown in the next review, even if it does not change: its rates then fall to 0. */
void rule_check_again(struct rule_row row);
/* After `holds` has returned true: for how many seconds it has. */
double rule_held_seconds(struct rule_row row);
/* Gives what was just said another subject than the item. */
void rule_set_subject(struct rule_row row, const char *subject);

#define WINDOW_SAMPLES 5

/* A quantity at even steps over the rule's window, the oldest first. */
struct sample_window {
    double values[WINDOW_SAMPLES];
    int64_t times_ns[WINDOW_SAMPLES];
    int count;
};

/* Remembers a quantity for as long as it is called in every review. NULL until the trail is full.
 */
const struct sample_window *rule_track(struct rule_row row, double value);
/* Adds to sums that last as long as the finding, and returns them. Call it before `holds`. */
const double *rule_accumulate(struct rule_row row, double first, double second);

/* item.c. A name must be a literal. An unknown figure is NAN, so every comparison with it fails. */
double rule_number(struct rule_row row, const char *name);
double rule_previous_number(struct rule_row row, const char *name);
/* NULL if unknown. */
const char *rule_text(struct rule_row row, const char *name);
/* Whether its back end gave a reason for it to be unknown. */
bool rule_has_missing_reason(struct rule_row row, const char *name);

static inline double or_zero(double number)
{
    return isnan(number) ? 0 : number;
}

struct rule_row rule_find(struct rule_row any, const char *table, uint64_t id);
struct rule_row parent_of(struct rule_row row);
/* A process's cgroup, or the container that it is in. */
struct rule_row cgroup_of(struct rule_row process);
struct rule_row container_of(struct rule_row process);
/* The process of a row that has a `pid`. */
struct rule_row process_of(struct rule_row row);

static inline struct rule_row machine_of(struct rule_row any)
{
    return rule_find(any, "system", 0);
}

typedef VECTOR(struct rule_row) rule_row_vector;

/* Each is valid until the review ends. */
const rule_row_vector *rule_all_rows(struct rule_row any, const char *table);
const rule_row_vector *rule_changed_rows(struct rule_row any, const char *table);

/* For use as an argument: `label(item).text`. */
struct short_string {
    char text[320];
};

struct short_string short_format(const char *format, ...) PRINTF_LIKE(1);
/* "train-7b", "api in pod web-0", "rsync (4242) in backup", "GPU 7" */
struct short_string rule_label(struct rule_row row);
struct short_string bytes_text(double bytes);
/* "45 seconds", "6 minutes", "2 hours" */
struct short_string duration_text(double seconds);
/* "4 CPUs", from 400 */
struct short_string cpus_text(double percent);

/* culprits.c: a container's processes count together, and outside containers a program's. */
struct process_group {
    uint64_t identity;
    struct rule_row largest; /* of its processes */
    double largest_amount, amount, secondary;
    int processes;
};

/* How much a process adds to its party, which may be made that of another process. */
typedef double measure_fn(struct rule_row *process, double *secondary);
typedef VECTOR(struct process_group) process_group_vector;

void group_processes(const rule_row_vector *processes, measure_fn *measure,
                     process_group_vector *groups);
/* With an `amount` of 0 if there is none, or not all processes were read. `total` may be NULL. */
struct process_group largest_group(const rule_row_vector *processes, measure_fn *measure,
                                   double *total);
struct short_string group_label(const struct process_group *group);
/* Its container, or else its largest process. */
struct rule_row group_row(const struct process_group *group);

/*
 * A limit is shown on every cgroup below the one that has it. Whether this is the one to name for
 * `is_near`: a container, or else the topmost, unless a container below it explains it alone.
 */
bool is_limit_owner(struct rule_row cgroup, const char *limit,
                    bool (*is_near)(struct rule_row cgroup));

/* The tests, by file. */
typedef void check_fn(struct rule_row row);

check_fn cpu_throttled, cpu_contention, cpu_steal;
check_fn memory_near_limit, cgroup_memory_growing, machine_memory_growing, cgroup_memory_pressure,
    machine_memory_pressure, shm_near_full;
check_fn disk_saturated, filesystem_full, tcp_loss, link_loss;
check_fn process_stuck, fork_storm, pids_near_limit;
check_fn accelerator_idle_held, accelerator_starved, accelerator_throttled,
    accelerator_link_degraded, accelerator_errors;

/* cpu.c, for other rules. */
bool is_throttled(struct rule_row cgroup, double least_percent);
double cpu_wait_share(struct rule_row process);
