/* The cgroups of all hierarchies as one tree. */
#pragma once

#include "backends/cgroup/columns.h"
#include "backends/common/cgroup_hierarchy.h"
#include "backends/common/links.h"
#include "model/table.h"

#define NO_VALUE INT64_MAX /* an unknown figure; as a limit, none */

struct limits {
    int64_t quota, cpuset; /* in thousandths of a percent */
    int64_t memory, tasks;
};

#define NO_LIMITS ((struct limits){NO_VALUE, NO_VALUE, NO_VALUE, NO_VALUE})

/* The process that stands for a cgroup's namespaces: its oldest. */
struct oldest_process {
    int pid, ppid;
    int64_t start_ns;
};

struct cgroup {
    uint64_t id; /* the hash of the path */
    struct text *path;
    struct cgroup *parent;
    struct row *row;

    unsigned present;               /* a bit for each hierarchy that has its directory */
    unsigned seen;                  /* the same, during a scan */
    int identified_by;              /* the hierarchy whose inode is the row's birth */
    char *other_paths[CONTROLLERS]; /* by hierarchy: where a container is, if not at its path */
    bool has_container_name;        /* its name is that of a container */
    bool in_container;              /* or an ancestor's is */
    bool created_while_running;     /* made since we began to watch */
    int references;                 /* children and placements that point here */

    /* Its processes, and those below it: */
    int processes, io_denied;
    int main_processes; /* those whose main path is this, or below it but in no other container */
    struct oldest_process oldest;
    uint64_t process_io[2];  /* read and written, since we first saw it */
    bool members_may_differ; /* and they may be others now */
    bool had_activity;       /* one of them ran, came or went in this pass */

    /* controllers.c */
    bool populated;             /* it has tasks, seen by us or not */
    bool counters_moved;        /* its counters moved at the last reading */
    bool idle_at_last_read;     /* nothing in it had run when it was last read */
    bool read_this_sample;      /* it was read in this pass */
    uint64_t checked_in_sample; /* the sample in which its CPU and I/O counters were last read */
    int64_t read_ns, limits_read_ns;
    int64_t cpu_ns, tasks, io[2], blkio_base[2], periods, throttled, throttled_ns, oom_kills;
    struct limits own, effective;
    int64_t hidden_memory_limit;
    const struct cgroup *quota_owner;
    int64_t subtree_oom_kills, reported_oom_kills;
    int64_t removed_child_oom_kills;       /* of children that are gone */
    int64_t group_kills, seen_group_kills; /* OOM kills of a whole cgroup, here or below */

    /* containers.c, oom.c and shm.c */
    struct container *container; /* NULL unless it is, or has been, a container's own cgroup */
    bool has_pid_namespace_init; /* a pid namespace begins here */

    const struct cgroup *stopped_container; /* the one below it that stopped in this pass */
    int stopped_containers;
    bool shm_denied;

    /* traffic.c */
    bool traffic_due, links_skipped, links_pending, tcp_denied;
    struct row *traffic;
    uint64_t network;
    link_vector links;
};

#define CGROUP_TEXT_SIZE 32768

struct tree {
    struct hierarchies hierarchies;
    VECTOR(struct cgroup *) all; /* parents before their children */
    VECTOR(struct cgroup *) by_id;
    char *text; /* CGROUP_TEXT_SIZE bytes to read files into */
    const struct table *disks;
    int physical_column;   /* of the disks */
    bool top_is_container; /* the top of the tree is a container that we run in */
    bool initial_scan_done;
};

void tree_open(struct tree *tree, const struct sysroot *root);

/* Adds it and its ancestors if they are new. */
struct cgroup *tree_add(struct tree *tree, const char *path);
/* Walks every hierarchy, to find cgroups that no process has led us to. */
void tree_scan(struct tree *tree);
/* Looks for its directories again. One made anew, as when a container restarts, gets a new row. */
void tree_check(const struct tree *tree, struct cgroup *cgroup);

static inline bool cgroup_is_gone(const struct cgroup *cgroup)
{
    return !cgroup->present && !cgroup->references;
}

/* Frees those that are gone, once their containers have been released. */
void tree_prune(struct tree *tree);
void tree_free(struct tree *tree);

/* Its directory for a controller, relative to that hierarchy's mount; NULL if it has none. */
const char *cgroup_directory(const struct tree *tree, const struct cgroup *cgroup, int hierarchy);

/* These copy the row only if the value is new. NO_VALUE and NULL make the cell unknown. */
void cgroup_set(struct cgroup *cgroup, int column, int64_t value);
void cgroup_set_string(struct cgroup *cgroup, int column, const char *string);
