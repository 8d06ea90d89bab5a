/*
 * What a rule is, and the functions that it can call. About once a second, the engine calls a
 * rule's check for each row of its table that may have changed. If the condition is true, the check
 * calls rule_condition_met(). If that returns true, the check calls rule_report(). The engine keeps
 * the time: it decides when a condition has lasted long enough, and when it is over.
 */
#pragma once

#include <math.h>

#include "findings/findings.h"
#include "util/clock.h"

struct evaluation;

/* One row of the sample that is being evaluated. `pair.now` is NULL if there is no such row. */
struct rule_row {
    struct evaluation *evaluation;
    const struct relation *relation;
    struct row_pair pair;
    /* If not 0, the row stands for this process group, and its finding can outlive the row. */
    uint64_t identity;
};

typedef VECTOR(struct rule_row) rule_row_vector;
typedef void check_fn(struct rule_row row);

/* Begins the definition of a check, which rules/registry.c must name. `row` is its parameter. */
// NOLINTBEGIN(bugprone-macro-parentheses): both arguments are names being declared
#define RULE_CHECK(name, row) \
    check_fn name;            \
    void name(struct rule_row row)
// NOLINTEND(bugprone-macro-parentheses)

enum rule_flag {
    /* The condition is about a rate, so a reading covers the time since the previous reading. */
    RULE_RATE = 0,
    /* The condition is about a state, so the first reading says nothing about earlier time. */
    RULE_INSTANT = 1 << 0,
    /* One reading with a false condition restarts the wait, or ends the finding. */
    RULE_CONTINUOUS = 1 << 1,
    /* The check also reads other tables, so it is called for unchanged rows too. */
    RULE_EVERY_ROW = 1 << 2,
    /* The check uses rule_track(), and the wait is over when that window is full. */
    RULE_WINDOWED = 1 << 3,
    /* Its findings are never more than notices, so --check does not wait for them. */
    RULE_ONLY_NOTICE = 1 << 4,
};

struct rule {
    const char *kind;
    struct check {
        const char *table;
        check_fn *run;
    } checks[2];
    enum unit unit; /* of the threshold */
    unsigned flags;
    double threshold;       /* the default; 0 if the rule has no threshold */
    int64_t after_ns;       /* how long the condition must last before it is reported */
    int64_t clear_after_ns; /* keeps the finding for longer than the `clear_after` setting does */
};

extern const struct rule rules[];
extern const size_t rule_count;

/* One kind of finding can be the cause of another. rules/explanations.c lists these. */
struct explanation {
    const char *cause, *effect; /* kinds */
    /* Given the rows that two such findings were reported on: whether one explains the other. */
    bool (*covers)(struct rule_row cause, struct rule_row effect);
};

extern const struct explanation explanations[];
extern const size_t explanation_count;

/* Reporting: alert_state.c */

/* The running rule's threshold: the user's setting, or else the default. */
double rule_threshold(struct rule_row row);
/* Notes that the condition is true for this row. Returns whether to call rule_report() now. */
bool rule_condition_met(struct rule_row row);
/* Starts the row's finding, or refreshes its text. */
void rule_report(struct rule_row row, enum severity severity, const char *format, ...)
    PRINTF_LIKE(3);
/* After rule_report(): replaces the finding's subject, which is normally the row's name. */
void rule_set_subject(struct rule_row row, const char *subject);
/* After rule_report(): the row that Enter opens, if that is not the finding's own. */
void rule_set_evidence(struct rule_row row, struct rule_row evidence);
/* Whether the running rule has a finding for the row. Without one, the next two do nothing. */
bool rule_has_finding(struct rule_row row);
/* The words, in the past tense, that replace the finding's own when it ends. */
void rule_set_closing_text(struct rule_row row, enum severity severity, const char *format, ...)
    PRINTF_LIKE(3);
/* In place of rule_condition_met(): ends the finding now, without waiting for `clear_after`. */
void rule_end_finding(struct rule_row row);
/* After rule_condition_met() has returned true: how long the condition has been true. */
double rule_held_seconds(struct rule_row row);
/* Checks the row in the next evaluation even if it does not change. Its rates are then 0. */
void rule_check_again(struct rule_row row);

#define WINDOW_SAMPLES 5

/* A quantity, sampled at even steps over the rule's `after_ns`. The oldest value is first. */
struct sample_window {
    double values[WINDOW_SAMPLES];
    int64_t times_ns[WINDOW_SAMPLES];
    int count;

    bool has_just_risen; /* in this evaluation */
    bool has_stopped;    /* it has not risen for a whole step */
    double level;        /* the lowest value since the last rise */
    int64_t risen_ns;
};

/*
 * Adds a value to the row's window. Returns NULL until the window is full. An evaluation without
 * this call empties the window.
 */
const struct sample_window *rule_track(struct rule_row row, double value);
/*
 * After rule_track() has returned NULL: if the value has never fallen, and has grown by at least
 * this much per second, --check does not answer before the window is full.
 */
void rule_suspect_growth(struct rule_row row, double value, double least_per_second);
/* Adds to two sums that last as long as the finding. Call it before rule_condition_met(). */
const double *rule_accumulate(struct rule_row row, double first, double second);

#define SMOOTHED_VALUES 4

/* The means of these values over about 5 seconds. An evaluation without this call may reset them.
 */
const double *rule_smooth(struct rule_row row, const double values[SMOOTHED_VALUES]);

/* Reading the sample: rule_api.c. Names are cached by address, so each must be a string literal. */

/* NAN if unknown, so that every comparison with the value is false. */
double rule_number(struct rule_row row, const char *name);
double rule_previous_number(struct rule_row row, const char *name);
/* NULL if unknown. */
const char *rule_text(struct rule_row row, const char *name);
/* Whether the back end has said that some of the column's values are missing. */
bool rule_has_missing_reason(struct rule_row row, const char *name);

static inline bool rule_text_is(struct rule_row row, const char *name, const char *wanted)
{
    const char *text = rule_text(row, name);
    return text && equals(text, wanted);
}

static inline double or_zero(double number)
{
    return isnan(number) ? 0 : number;
}

/* How much a running total has risen since the previous reading; 0 if that is unknown. */
static inline double rule_increase(struct rule_row row, const char *name)
{
    return fmax(or_zero(rule_number(row, name) - rule_previous_number(row, name)), 0);
}

/* `any` is any row of the sample. The vectors are valid until the evaluation ends. */
struct rule_row rule_find(struct rule_row any, const char *table, uint64_t id);
const rule_row_vector *rule_all_rows(struct rule_row any, const char *table);
const rule_row_vector *rule_changed_rows(struct rule_row any, const char *table);

bool rule_is_in(struct rule_row row, const char *table);

/* A recording can hold a cycle of parents, so a walk up the tree stops here. */
#define MAX_ANCESTORS 32

struct rule_row cgroup_named(struct rule_row any, const char *path);
/* Whether the process is in the cgroup or below it, in any hierarchy. */
bool is_member(struct rule_row process, struct rule_row cgroup);
struct rule_row parent_of(struct rule_row row);
struct rule_row cgroup_of(struct rule_row process);
/* The top cgroup of the process's container. */
struct rule_row container_of(struct rule_row process);
/* The process that the row's `pid` column names. */
struct rule_row process_of(struct rule_row row);

static inline struct rule_row machine_of(struct rule_row any)
{
    return rule_find(any, "system", 0);
}

/* Parts of sentences: rule_api.c */

/* A string that is returned by value, for use as an argument: `rule_label(row).text`. */
struct short_string {
    char text[320];
};

#define NO_TEXT ((struct short_string){""})

struct short_string short_format(const char *format, ...) PRINTF_LIKE(1);
/* "train-7b", "api in pod web-0", "rsync (pid 4242) in backup", "GPU 7" */
struct short_string rule_label(struct rule_row row);
/* "512 bytes", "9.8 GiB" */
struct short_string bytes_text(double bytes);
/* "1 request", "1,200 requests" */
struct short_string count_text(double count, const char *noun);
/* "45 seconds", "6 minutes", "2 hours" */
struct short_string duration_text(double seconds);
/* "4 CPUs" for 400 percent */
struct short_string cpus_text(double percent);

/* Who is responsible: attribution.c */

/* The processes of one container or, outside containers, the processes with one title. */
struct process_group {
    uint64_t identity;
    struct rule_row largest; /* the process that added most to `amount` */
    double largest_amount;
    double amount, secondary; /* the sums of what the measure_fn gave */
    int processes;
    struct rule_row member; /* `largest`, before the measure_fn replaced it */
};

typedef VECTOR(struct process_group) process_group_vector;

/*
 * Returns how much a process adds to its group, and may set a second quantity. To count the amount
 * for another process, such as the parent, it replaces `*process`.
 */
typedef double measure_fn(struct rule_row *process, double *secondary);

/*
 * The process that stands for this one's job: the outermost build tool above it, such as make, or
 * the process that it was forked from. Often it is the process itself.
 */
struct rule_row job_leader(struct rule_row process);

uint64_t group_identity(struct rule_row process);
/* The groups are in the order of their identities. */
void group_processes(const rule_row_vector *processes, measure_fn *measure,
                     process_group_vector *groups);
/*
 * The result's `amount` is 0 if there is no group, or if some processes could not be read. `total`,
 * which may be NULL, receives the sum over all groups.
 */
struct process_group largest_group(const rule_row_vector *processes, measure_fn *measure,
                                   double *total);
struct short_string group_label(const struct process_group *group);
/* The group's container, or else its largest process. */
struct rule_row group_row(const struct process_group *group);

/*
 * A limit also shows on every cgroup below the one that sets it, but only one finding is wanted.
 * Returns whether `is_near` is true for this cgroup, and this is the cgroup to name. A container is
 * always named. Any other cgroup is named only if `is_near` is not also true, with the same limit,
 * for its parent or for a container below it.
 */
bool is_limit_owner(struct rule_row cgroup, const char *limit,
                    bool (*is_near)(struct rule_row cgroup));

/* Shared between the files in rules/ */

bool is_throttled(struct rule_row cgroup, double least_percent);
/* "is throttled in 96% of scheduler periods by its limit of 4 CPUs" */
struct short_string describe_throttling(struct rule_row cgroup);
/* The percentage of its runnable time that a process waits for a full CPU; 0 if that is normal. */
double cpu_wait_share(struct rule_row process);
/* Whether a freezer holds the process. */
bool is_paused(struct rule_row process);
/* A cgroup's page cache and reclaimable slab, and its memory without those. */
double reclaimable_bytes(struct rule_row cgroup);
double unreclaimable_bytes(struct rule_row cgroup);
/* The mean over reads and writes. Infinite if requests are waiting and none has completed. */
double disk_latency(struct rule_row disk);
/* The physical disk that is busy all the time and has the slowest requests, if those are slow. */
struct rule_row slowest_disk(struct rule_row any);
/* Whether the process is known to wait for the server of this row of `remote_mounts`. */
bool waits_for_server(struct rule_row mount, struct rule_row process);
bool has_io_limit(struct rule_row cgroup);

/* The time that a process ran or waited for a CPU, in percent of one CPU. */
double runnable_percent(struct rule_row process);
