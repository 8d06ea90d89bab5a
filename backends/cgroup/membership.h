/* Which cgroups each process is in. */
#pragma once

#include "backends/backend.h"
#include "backends/cgroup/tree.h"

/* One content of /proc/PID/cgroup, shared by all the processes that have it. */
struct placement {
    uint64_t hash;
    struct cgroup *in[CONTROLLERS];  /* by hierarchy; may be NULL */
    struct cgroup *main;             /* the one that is shown as the process's cgroup */
    VECTOR(struct cgroup *) cgroups; /* all those and their ancestors, each once */
    struct text *paths;              /* one on each line */
    int processes, ended, io_denied;
    struct oldest_process oldest;
};

struct member {
    int pid, ppid;
    int64_t start_ns;
    uint64_t pending_io[2]; /* done while we were not sure of its cgroup */
    bool io_denied, gone, queued;
    bool ended;                  /* it has one last row, and counts for nothing */
    struct placement *placement; /* NULL until read */
    struct row *row;
};

struct membership {
    VECTOR(struct member) all;             /* by pid */
    VECTOR(struct placement *) placements; /* by hash */
    int_vector queue;                      /* whose cgroups to read */
    struct table *processes;               /* the reading that `all` describes */
    struct buffer text;
    bool changed; /* since the table was last filled */
};

/* Follows the process table: stirs the cgroups of those that ran, and queues those that are new. */
void membership_update(struct membership *membership, struct table *processes, bool reread_all);
/* Reads the queue until the deadline. */
void membership_read_queue(struct membership *membership, struct tree *tree,
                           const struct sysroot *root, int64_t deadline_ns);
/* Queues the processes that have been moved into this cgroup from outside. */
void membership_queue_moved(struct membership *membership, const struct tree *tree,
                            const struct cgroup *cgroup);
/* Counts each cgroup's processes, and finds its oldest. */
void membership_count(struct membership *membership, struct tree *tree);

const struct member *membership_find(const struct membership *membership, int pid);
void membership_fill(struct membership *membership, const struct sysroot *root,
                     struct table *table);
void membership_free(struct membership *membership);
