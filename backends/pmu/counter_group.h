/*
 * A counter group: one group of events, opened on every CPU or thread of a target. Each read gives
 * the counts since the previous read.
 */
#pragma once

#include "backends/pmu_event.h"

/* Why a group that was wanted is closed. This decides the reason, and when to try again. */
enum group_failure {
    FAILURE_NONE,
    FAILURE_ERRNO, /* a system call failed; see `error` */
    FAILURE_OVER_BUDGET,
    FAILURE_OVER_BUSIEST_BUDGET,
    FAILURE_NO_SUCH_CGROUP,
    FAILURE_FOREIGN_PIDS,
    FAILURE_CPUS_CHANGED,
    FAILURE_MISSED_ACTIVITY, /* the target ran, but the kernel did not count it */
};

struct cpu_location {
    int cpu, socket;
};

typedef VECTOR(struct cpu_location) cpu_vector;

/* The result of read() on a group leader, in the kernel's layout. */
struct raw_counts {
    uint64_t event_count, enabled_ns, running_ns;
    uint64_t counts[GROUP_LIMIT];
};

/* One open copy of the group: on one PMU, for one CPU or thread. */
struct group_instance {
    int cpu_or_tid;
    int socket;
    int fds[GROUP_LIMIT];
    struct raw_counts total, delta; /* since it was opened, and since the previous read */
    bool has_total, has_delta;
};

enum target_kind {
    TARGET_SYSTEM,
    TARGET_PROCESS,
    TARGET_CGROUP
};

/* A zeroed counter group is closed. */
struct counter_group {
    const event_group *events;
    enum target_kind kind;
    VECTOR(struct group_instance) instances; /* sorted by cpu_or_tid */
    enum group_failure failure;              /* why there are no instances */
    int error;                               /* -errno with FAILURE_ERRNO, else 0 */
    bool user_only;                          /* the kernel denied counting in kernel mode */
    /* New child processes are counted too, because the kernel is older than 5.13. */
    bool with_children;
    bool children_wanted;     /* the caller asked to count new child processes too */
    bool opened_mid_interval; /* opened between two samples, and not read since */
    bool covers_interval;     /* the last read covers the sample's whole interval */
    int64_t read_ns, span_ns; /* the time of the last read, and the time since the one before */
    double uncounted_ns;      /* CPU time that the target used since the counters last moved */
    /* A cgroup's recent CPU time, and the part of it during which the counters ran. */
    double used_ns, counted_ns;
    bool missed_activity; /* the last read missed some or all of the target's work */
    int64_t paused_at_ns; /* when the present pause began, or 0 */
    double paused_share;  /* the share of the last span that was a pause */
};

/* Opens the group on every CPU. `cgroup_fd` is a cgroup's directory, or -1 for the whole system. */
void counter_group_open_cpus(struct counter_group *counters, const event_group *group,
                             const cpu_vector *cpus, int cgroup_fd);
/*
 * Opens the group on every thread of a process, including future threads. With `include_children`,
 * future child processes are counted too.
 */
void counter_group_open_process(struct counter_group *counters, const event_group *group,
                                int proc_fd, int pid, bool include_children);
void counter_group_close(struct counter_group *counters);
/* These close the group, and record why. `error` is -errno. */
void counter_group_fail(struct counter_group *counters, const event_group *group,
                        enum target_kind kind, enum group_failure failure);
void counter_group_fail_errno(struct counter_group *counters, const event_group *group,
                              enum target_kind kind, int error);

static inline size_t counter_group_descriptors(const struct counter_group *counters)
{
    return counters->instances.count ? counters->instances.count * counters->events->count : 0;
}

/* Takes the group off the PMU until the next read. The counts are scaled up for the pause. */
void counter_group_pause(struct counter_group *counters);
/* Makes one system call for each instance. */
void counter_group_read(struct counter_group *counters);

/* Which instances to add up. `id` is the number of the socket or CPU. */
struct cpu_subset {
    enum {
        SUBSET_ALL,
        SUBSET_SOCKET,
        SUBSET_CPU
    } kind;
    int id;
};

struct group_sum {
    bool known;
    size_t instances;
    double counts[GROUP_LIMIT]; /* in each event's unit, scaled up for multiplexing */
    double enabled_ns; /* summed over instances; for a process or cgroup, this is its CPU time */
    double running_share;
    double seconds;
};

/* Sums the counts between the last two reads. */
struct group_sum counter_group_sum(const struct counter_group *counters, struct cpu_subset subset);
