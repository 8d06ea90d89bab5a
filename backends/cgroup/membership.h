/* Which cgroups each process is in. */
#pragma once

#include "backends/backend.h"
#include "backends/cgroup/tree.h"

/* One content of /proc/PID/cgroup, shared by all the processes that have it. */
struct placement {
    uint64_t hash;
    struct cgroup *in[CONTROLLERS];  /* by hierarchy; may be NULL */
    struct cgroup *main;             /* the one that is shown as the process's cgroup */
    VECTOR(struct cgroup *) lineage; /* all those and their ancestors, each once */
    struct text *paths;              /* one on each line */
    int members, ended, io_denied;
    struct resident oldest;
};

struct member {
    int pid, ppid;
    int64_t start_ns;
    uint64_t unplaced_io[2]; /* done while we were not sure of its cgroup */
    bool io_denied, gone, queued;
    bool ended;                  /* it has one last row, and counts for nothing */
    struct placement *placement; /* NULL until read */
    struct row *row;
};

struct members {
    VECTOR(struct member) all;             /* by pid */
    VECTOR(struct placement *) placements; /* by hash */
    int_vector queue;                      /* whose cgroups to read */
    struct table *processes;               /* the reading that `all` describes */
    struct buffer text;
    bool changed; /* since the table was last filled */
};

/* Follows the process table: stirs the cgroups of those that ran, and queues those that are new. */
void members_follow(struct members *members, struct table *processes, bool reread_all);
/* Reads the queue until the deadline. */
void members_read(struct members *members, struct tree *tree, const struct sysroot *root,
                  int64_t deadline_ns);
/* Queues the processes that have been moved into this cgroup from outside. */
void members_verify(struct members *members, const struct tree *tree, const struct cgroup *cgroup);
/* Counts each cgroup's processes, and finds its oldest. */
void members_count(struct members *members, struct tree *tree);

const struct member *members_find(const struct members *members, int pid);
void members_fill(struct members *members, const struct sysroot *root, struct table *table);
void members_free(struct members *members);
