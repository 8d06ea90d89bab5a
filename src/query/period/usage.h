/* Shared by the files that make the table `usage`. */
#pragma once

#include "model/key_map.h"
#include "query/period/parts.h"

#define STORAGE_FLOWS (FLOW_WRITTEN + 1) /* these are in the table itself, not in an extension */

/* One row of `usage`. NAN means unknown. */
struct group {
    struct row *row; /* the key and the texts */
    enum grouping grouping;
    uint64_t processes_seen;
    int members, living, cgroups; /* now; `members` includes processes that have just ended */
    bool is_changed;              /* in this sample */

    /*
     * A container's figures come from its cgroup. What its processes used since the cgroup was
     * last read waits in `by_processes`, and counts if the cgroup disappears or has no counter.
     */
    double totals[FLOWS], by_processes[FLOWS], by_cgroups[FLOWS];
    bool has_cgroup_traffic; /* then its processes' TCP, which includes loopback, never counts */
    unsigned lost_flows;     /* a bit for each counter that a cgroup has lost in this sample */

    double process_memory, resident_memory, cgroup_memory; /* the sums over the members now */
    int cgroups_with_memory, without_share, without_io;
    double memory, cpu_limit, memory_limit; /* as they have been since `since_ns` */
    bool is_alive;
    int64_t since_ns, active_ns; /* on period.covered_ns */
    struct mean mean_memory;
    double next_cpu_limit, cpu_allowed_ns, cpu_while_limited_ns;

    double process_mark, cgroup_mark;       /* a high-water mark that was reached in this sample */
    double process_ceiling, cgroup_ceiling; /* no peak was higher than this; INFINITY if unknown */
    double peak, limit_at_peak;
    int64_t peak_ns;

    double held_ns, busy_ns, joules;
};

struct usage_totals {
    unsigned wanted; /* a bit for each grouping */
    struct groups {
        struct key_map by_key;
        size_t ended; /* groups without members */
        bool sums_resident_memory, lacks_io;
    } by[GROUPINGS];
    VECTOR(struct group *) changed;
    int64_t traffic_ns;           /* the time in which the processes' traffic was collected */
    const struct step *step;      /* the one being added */
    double latest_amounts[FLOWS]; /* of BY_NOTHING, in the latest sample */

    /* usage_processes.c */
    struct key_map members;
    struct process_fields {
        const struct field *title, *user, *container, *paths, *command, *state, *parent,
            *kernel_thread;
        const struct field *start, *rss, *shared, *pss, *mark;
        const struct field *flows[FLOWS], *children[STORAGE_FLOWS];
    } process;

    /* usage_cgroups.c */
    struct key_map containers;
    struct cgroup_fields {
        const struct field *container, *memory, *cache, *mark, *cpu_limit, *memory_limit;
        const struct field *flows[FLOWS];
    } cgroup;

    /* usage_cards.c */
    struct card_fields {
        const struct field *card_busy, *busy, *evidence, *pid, *user, *container, *name;
        struct card_energy energy;
    } client;
};

// NOLINTBEGIN(bugprone-macro-parentheses): `grouping` is a name being declared
#define groupings_each(grouping, usage)                                \
    for (enum grouping grouping = 0; grouping < GROUPINGS; grouping++) \
        if ((usage)->wanted & BIT(grouping))
// NOLINTEND(bugprone-macro-parentheses)

/* Finds or adds a group. `container` is part of the identity only for BY_USERS_IN_CONTAINERS. */
struct group *usage_group(struct usage_totals *usage, enum grouping grouping, const char *name,
                          const char *container);
struct group *usage_group_with_key(struct usage_totals *usage, enum grouping grouping,
                                   struct key key);
/* Call it before any change to a group. */
void usage_touch(struct usage_totals *usage, struct group *group);

void usage_processes_init(struct usage_totals *usage, const struct schema *schema);
void usage_processes_add(struct usage_totals *usage);
/* NULL if there is no such process, or if it fails the filter. */
struct group *usage_group_of_pid(const struct usage_totals *usage, enum grouping grouping, int pid,
                                 bool *exists);

void usage_cgroups_init(struct usage_totals *usage, const struct schema *schema);
void usage_cgroups_add(struct usage_totals *usage);

void usage_cards_init(struct usage_totals *usage, const struct schema *schema);
void usage_cards_add(struct usage_totals *usage);

/* A gauge's cell, or NAN. `field` and `row` may be NULL. */
static inline double cell_or_nan(const struct row *row, const struct field *field)
{
    return field && row && row_has(row, field->index) ? (double)row_number(row, field->index) : NAN;
}
