/* One group of events, opened on every CPU or thread of what it watches, and read by intervals. */
#pragma once

#include "backends/pmu_event.h"

/* Failures of our own, beside errno's. */
enum {
    OVER_BUDGET = 1000,
    OVER_BUDGET_OF_THE_BUSY,
    NO_SUCH_CGROUP,
    FOREIGN_PIDS,
    THREADS_RACE,
    CPUS_CHANGED,
    NOT_FOLLOWED, /* it ran, but the kernel counted nothing for it */
};

struct cpu_place {
    int cpu, socket;
};

typedef VECTOR(struct cpu_place) cpu_vector;

/* What a read of a group gives, in the kernel's layout. */
struct tally {
    uint64_t events, enabled_ns, running_ns;
    uint64_t counts[GROUP_LIMIT];
};

/* The group on one PMU of one CPU or thread. */
struct probe {
    int place; /* the CPU or thread */
    int socket;
    int fds[GROUP_LIMIT];
    struct tally total, risen;
    bool has_total, has_risen;
};

enum reach {
    MACHINE,
    PROCESS,
    CGROUP
};

/* A zeroed meter is closed. */
struct meter {
    const event_group *group;
    enum reach reach;
    VECTOR(struct probe) probes; /* by place */
    int error;                   /* why there are none */
    bool user_only;              /* the kernel allows no more */
    bool with_children;          /* the kernel cannot tell new threads from new processes */
    bool of_family;              /* that is what was asked for */
    bool joined_late;            /* it was opened between two samples, and not read since */
    bool whole;                  /* the last reading covers its sample's whole interval */
    int64_t read_ns, span_ns;
    double unseen_ns;        /* CPU time that its subject has used since the counters last moved */
    double used_ns, seen_ns; /* a cgroup's recent CPU time, and how much of it was counted in */
    bool doubted;            /* the last reading missed some or all of what its subject did */
    int64_t rested_ns;       /* when it began to rest, or 0 */
    double rest;             /* the share of the last span that it rested */
};

/* With a cgroup's directory, or -1 for the whole machine. */
void meter_open_cpus(struct meter *meter, const event_group *group, const cpu_vector *cpus,
                     int cgroup_fd);
/* Every thread of a process, and those to come; with `family`, the processes to come too. */
void meter_open_process(struct meter *meter, const event_group *group, int proc_fd, int pid,
                        bool family);
void meter_close(struct meter *meter);
/* Closes it, and keeps why. */
void meter_fail(struct meter *meter, const event_group *group, enum reach reach, int error);

static inline size_t meter_descriptors(const struct meter *meter)
{
    return meter->probes.count ? meter->probes.count * meter->group->count : 0;
}

/* Takes it off the PMU until it is next read. That time is made up for, like any other. */
void meter_rest(struct meter *meter);
/* One call for each probe. */
void meter_read(struct meter *meter);

/* Which probes to add up. */
struct part {
    enum {
        EVERYWHERE,
        ON_SOCKET,
        ON_CPU
    } kind;
    int id;
};

struct reading {
    bool known;
    size_t probes;
    double counts[GROUP_LIMIT]; /* in each event's unit, made up for time off the PMU */
    double enabled_ns;          /* of all probes; for a process or cgroup, its time on CPUs */
    double running_share;
    double seconds;
};

/* Of the last interval. */
struct reading meter_sum(const struct meter *meter, struct part part);
