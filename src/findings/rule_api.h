/*
 * What a rule is, and what it has to work with. About once a second it is shown each row of its
 * table that may have changed. It calls `holds` if its condition does, and `say` if words are due.
 * How long a condition must last, and when it is over, is the judge's business.
 */
#pragma once

#include <math.h>

#include "findings/findings.h"
#include "util/clock.h"

struct review;

/* One row of the sample under review. `record.now` is NULL if there is no such row. */
struct item {
    struct review *review;
    const struct relation *relation;
    struct row_pair pair;
    uint64_t identity; /* if not 0: of a group that this row stands for, and that outlasts it */
};

struct rule {
    const char *kind;
    struct check {
        const char *table;
        void (*test)(struct item item);
    } checks[2];
    enum unit unit;
    unsigned traits;
    double level;      /* the default threshold; 0 if it has none */
    int64_t lasts_ns;  /* before it is reported */
    int64_t clears_ns; /* before it is over, if not the usual */
};

enum rule_trait {
    OF_A_PERIOD = 0,      /* a rate: one reading covers the time since the one before */
    OF_A_MOMENT = 1 << 0, /* one reading says nothing of the time before it */
    UNBROKEN = 1 << 1,    /* one reading without it starts the wait anew */
    EVERY_ROW = 1 << 2,   /* it looks at other tables too, so unchanged rows are shown to it */
    BY_TRAIL = 1 << 3,    /* it has watched for long enough when `follow` says so */
};

extern const struct rule rules[];
extern const size_t rule_count;

/* The rule's threshold. */
double level(struct item item);
/* Notes that the condition holds for the item. Returns whether to `say` so now. */
bool holds(struct item item);
void say(struct item item, enum severity severity, const char *format, ...) PRINTF_LIKE(3);
/* Has the item shown in the next review, even if it does not change: its rates then fall to 0. */
void keep_watching(struct item item);
/* After `holds` has returned true: for how many seconds it has. */
double held_for(struct item item);
/* Gives what was just said another subject than the item. */
void blame(struct item item, const char *subject);

#define TRAIL_LENGTH 5

/* A quantity at even steps over the rule's window, the oldest first. */
struct trail {
    double values[TRAIL_LENGTH];
    int64_t times_ns[TRAIL_LENGTH];
    int count;
};

/* Remembers a quantity for as long as it is called in every review. NULL until the trail is full.
 */
const struct trail *follow(struct item item, double value);
/* Adds to sums that last as long as the finding, and returns them. Call it before `holds`. */
const double *add_up(struct item item, double first, double second);

/* item.c. A name must be a literal. An unknown figure is NAN, so every comparison with it fails. */
double figure(struct item item, const char *name);
double figure_before(struct item item, const char *name);
/* NULL if unknown. */
const char *word(struct item item, const char *name);
/* Whether its back end gave a reason for it to be unknown. */
bool is_excused(struct item item, const char *name);

static inline double or_zero(double number)
{
    return isnan(number) ? 0 : number;
}

struct item item_find(struct item any, const char *table, uint64_t id);
struct item parent_of(struct item item);
/* A process's cgroup, or the container that it is in. */
struct item cgroup_of(struct item process);
struct item container_of(struct item process);
/* The process of a row that has a `pid`. */
struct item process_of(struct item item);

static inline struct item machine_of(struct item any)
{
    return item_find(any, "system", 0);
}

typedef VECTOR(struct item) item_vector;

/* Each is valid until the review ends. */
const item_vector *all_items(struct item any, const char *table);
const item_vector *changed_items(struct item any, const char *table);

/* For use as an argument: `label(item).text`. */
struct phrase {
    char text[320];
};

struct phrase phrase(const char *format, ...) PRINTF_LIKE(1);
/* "train-7b", "api in pod web-0", "rsync (4242) in backup", "GPU 7" */
struct phrase label(struct item item);
struct phrase in_bytes(double bytes);
/* "45 seconds", "6 minutes", "2 hours" */
struct phrase in_time(double seconds);
/* "4 CPUs", from 400 */
struct phrase in_cpus(double percent);

/* culprits.c: a container's processes count together, and outside containers a program's. */
struct party {
    uint64_t identity;
    struct item largest; /* of its processes */
    double largest_amount, amount, besides;
    int processes;
};

/* How much a process adds to its party, which may be made that of another process. */
typedef double measure_fn(struct item *process, double *besides);
typedef VECTOR(struct party) party_vector;

void gather_parties(const item_vector *processes, measure_fn *measure, party_vector *parties);
/* With an `amount` of 0 if there is none, or not all processes were read. `total` may be NULL. */
struct party largest_party(const item_vector *processes, measure_fn *measure, double *total);
struct phrase party_label(const struct party *party);
/* Its container, or else its largest process. */
struct item party_item(const struct party *party);

/*
 * A limit is shown on every cgroup below the one that has it. Whether this is the one to name for
 * `is_near`: a container, or else the topmost, unless a container below it explains it alone.
 */
bool answers_for(struct item cgroup, const char *limit, bool (*is_near)(struct item cgroup));

/* The tests, by file. */
typedef void test_fn(struct item item);

test_fn cpu_throttled, cpu_contention, cpu_steal;
test_fn memory_near_limit, cgroup_memory_growing, machine_memory_growing, cgroup_memory_pressure,
    machine_memory_pressure, shm_near_full;
test_fn disk_saturated, filesystem_full, tcp_loss, link_loss;
test_fn process_stuck, fork_storm, pids_near_limit;
test_fn accelerator_idle_held, accelerator_starved, accelerator_throttled,
    accelerator_link_degraded, accelerator_errors;

/* cpu.c, for other rules. */
bool is_throttled(struct item cgroup, double least_percent);
double waiting_share(struct item process);
