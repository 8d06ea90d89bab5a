/* Which cgroups each process is in. */
#pragma once

#include "backends/backend.h"
#include "backends/cgroup/tree.h"

/*
 * The parsed content of /proc/PID/cgroup. All processes with the same content share one placement.
 */
struct placement {
    uint64_t hash;
    struct cgroup *in[CONTROLLERS];  /* the cgroup in each hierarchy; may be NULL */
    struct cgroup *main;             /* the cgroup that the `cgroup` column shows */
    VECTOR(struct cgroup *) cgroups; /* all those cgroups and their ancestors, each once */
    struct text *paths;              /* the paths, one on each line */
    int processes, ended, io_denied;
    struct oldest_process oldest, oldest_unprivileged;
};

/* One process. */
struct member {
    int pid, ppid, living_thread;
    int64_t start_ns;
    uint64_t pending_io[2]; /* bytes read and written that are not yet charged to a cgroup */
    bool io_denied, gone, queued, is_root;
    bool is_with_parent; /* it was in the same cgroups as its parent when hwtop started */
    bool ended;          /* the process has exited: it has one last row, and is not counted */
    struct placement *placement; /* NULL until /proc/PID/cgroup has been read */
    struct row *row;
};

struct membership {
    VECTOR(struct member) all;             /* sorted by pid */
    VECTOR(struct placement *) placements; /* sorted by hash */
    int_vector queue;                      /* the pids whose /proc/PID/cgroup must be read */
    struct table *processes;               /* the process table that `all` describes */
    struct buffer text;
    bool changed; /* something has changed since the last membership_fill */
};

/*
 * Compares the process table with the previous one. Marks the cgroups in which a process ran, and
 * queues the new processes.
 */
void membership_update(struct membership *membership, struct table *processes, bool reread_all);
/* Spares these processes the first read of /proc/PID/cgroup, if their parents' has been read. */
void membership_note_with_parents(struct membership *membership, const int_vector *pids);
/* Reads /proc/PID/cgroup for the queued processes, until the deadline. */
void membership_read_queue(struct membership *membership, struct tree *tree,
                           const struct sysroot *root, int64_t deadline_ns);
/* Queues the processes that have been moved into this cgroup from outside. */
void membership_queue_moved(struct membership *membership, const struct tree *tree,
                            const struct cgroup *cgroup);
/* Counts the processes of each cgroup, and finds the oldest one. */
void membership_count(struct membership *membership, struct tree *tree);

const struct member *membership_find(const struct membership *membership, int pid);
void membership_fill(struct membership *membership, const struct sysroot *root,
                     struct table *table);
void membership_free(struct membership *membership);
