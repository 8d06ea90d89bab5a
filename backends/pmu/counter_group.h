/* One group of events, opened on every CPU or thread of what it watches, and read by intervals. */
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

/* What a read of a group gives, in the kernel's layout. */
struct raw_counts {
    uint64_t event_count, enabled_ns, running_ns;
    uint64_t counts[GROUP_LIMIT];
};

/* The group on one PMU of one CPU or thread. */
struct group_instance {
    int cpu_or_tid; /* the CPU or thread */
    int socket;
    int fds[GROUP_LIMIT];
    struct raw_counts total, delta;
    bool has_total, has_delta;
};

enum target_kind {
    TARGET_SYSTEM,
    TARGET_PROCESS,
    TARGET_CGROUP
};

/* A zeroed meter is closed. */
struct counter_group {
    const event_group *events;
    enum target_kind kind;
    VECTOR(struct group_instance) instances; /* by place */
    enum group_failure failure;              /* why there are no instances */
    int error;                               /* -errno with FAILURE_ERRNO, else 0 */
    bool user_only;                          /* the kernel allows no more */
    bool with_children;       /* the kernel cannot tell new threads from new processes */
    bool children_wanted;     /* that is what was asked for */
    bool opened_mid_interval; /* it was opened between two samples, and not read since */
    bool covers_interval;     /* the last reading covers its sample's whole interval */
    int64_t read_ns, span_ns;
    double uncounted_ns; /* CPU time that its subject has used since the counters last moved */
    double used_ns, counted_ns; /* a cgroup's recent CPU time, and how much of it was counted in */
    bool missed_activity;       /* the last reading missed some or all of what its subject did */
    int64_t paused_at_ns;       /* when it began to rest, or 0 */
    double paused_share;        /* the share of the last span that it rested */
};

/* With a cgroup's directory, or -1 for the whole machine. */
void counter_group_open_cpus(struct counter_group *counters, const event_group *group,
                             const cpu_vector *cpus, int cgroup_fd);
/* Every thread of a process, and those to come; with `family`, the processes to come too. */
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

/* Takes it off the PMU until it is next read. That time is made up for, like any other. */
void counter_group_pause(struct counter_group *counters);
/* One call for each probe. */
void counter_group_read(struct counter_group *counters);

/* Which probes to add up. */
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
    double counts[GROUP_LIMIT]; /* in each event's unit, made up for time off the PMU */
    double enabled_ns;          /* of all probes; for a process or cgroup, its time on CPUs */
    double running_share;
    double seconds;
};

/* Of the last interval. */
struct group_sum counter_group_sum(const struct counter_group *counters, struct cpu_subset subset);
