/* The cgroups of all hierarchies as one tree. */
#pragma once

#include "backends/cgroup/columns.h"
#include "backends/common/cgroup_hierarchy.h"
#include "backends/common/links.h"
#include "model/table.h"

#define NO_VALUE INT64_MAX /* an unknown value; for a limit, it means that none is set */

struct limits {
    int64_t quota, cpuset; /* in thousandths of a percent of one CPU */
    int64_t memory, tasks;
};

#define NO_LIMITS ((struct limits){NO_VALUE, NO_VALUE, NO_VALUE, NO_VALUE})

/* One of the throttling counters in cpu.stat. */
struct throttle_counter {
    int64_t now, earlier; /* each may be NO_VALUE */
    int64_t rise;         /* in this sample */
    int64_t borrowed;     /* how much more other cgroups with the same quota have counted */
};

/* A cgroup's oldest process. hwtop reaches the cgroup's namespaces and mounts through it. */
struct oldest_process {
    int pid, ppid, living_thread;
    int64_t start_ns;
};

/* The time from a container's start to its end. */
struct container_run {
    struct oldest_process main; /* its pid is 0 while the container does not run */
    int exit_status;
    uint64_t names; /* a hash of the names of the container, its pod and its namespace */
};

struct cgroup {
    uint64_t id; /* the hash of the path */
    struct text *path;
    struct cgroup *parent;
    struct row *row;

    unsigned present;  /* a bit for each hierarchy that has the directory */
    unsigned seen;     /* the same bits, while tree_scan collects them */
    int identified_by; /* the hierarchy whose inode is the key's generation */
    /* For each hierarchy, the container's path there if that differs from `path`. */
    char *other_paths[CONTROLLERS];
    bool has_container_name;    /* the directory's name fits a runtime's pattern */
    bool in_container;          /* this cgroup or an ancestor has such a name */
    bool created_while_running; /* it appeared after hwtop's first full scan */
    int references;             /* children and placements that point here */

    /* membership.c. These cover the processes in this cgroup and below it. */
    int processes, io_denied;
    /* Processes whose main cgroup is here or below, but not in a nested container. */
    int main_processes;
    struct oldest_process oldest, oldest_unprivileged;
    uint64_t process_io[2];  /* bytes read and written since hwtop first saw the cgroup */
    bool members_may_differ; /* the processes were recounted after some activity here */
    bool had_activity;       /* a process ran, joined or left in this sample */

    /* controllers.c */
    bool populated;         /* it has tasks, even if hwtop cannot see them */
    bool counters_moved;    /* the counters had changed at the last read */
    bool idle_at_last_read; /* nothing in it had run before the last read */
    bool read_this_sample;
    uint64_t checked_in_sample; /* the last sample that read its CPU and I/O counters */
    int64_t read_ns, limits_read_ns, members_listed_ns;
    int64_t cpu_ns, tasks, io[2], blkio_base[2], oom_kills;
    struct throttle_counter throttling[3]; /* periods, throttled periods, nanoseconds */
    const struct cgroup *payload;          /* a container's child that has all its processes */
    int64_t requests[2];                   /* reads and writes */
    uint64_t io_at_limits; /* changes with any I/O; its value when the I/O limits were last read */
    bool has_read_io_limits;
    struct limits own, effective;
    int64_t hidden_memory_limit; /* version 1: includes ancestors that the mount does not show */
    const struct cgroup *quota_owner; /* the cgroup that sets the tightest CPU quota */
    int64_t subtree_oom_kills, reported_oom_kills;
    int64_t removed_child_oom_kills; /* version 1: the kills in children that were removed */
    /* Times that the OOM killer killed a whole cgroup, here or below. */
    int64_t group_kills, seen_group_kills;

    /* containers.c, oom.c and shm.c */
    struct container *container; /* NULL unless it is, or has been, a container's own cgroup */
    /* The container here or below that stopped in this sample, if exactly one did. */
    const struct cgroup *stopped_container;
    int stopped_containers;
    bool has_pid_namespace_init; /* the init process of a pid namespace is here */
    bool shm_denied;

    struct container_run run; /* restarts.c */

    /* traffic.c */
    bool traffic_due, links_skipped, links_pending, tcp_denied;
    struct row *traffic;
    uint64_t network; /* identifies a container's network namespace; 0 for the host's */
    link_vector links;
};

#define CGROUP_TEXT_SIZE 32768

struct tree {
    struct hierarchies hierarchies;
    VECTOR(struct cgroup *) all; /* parents before their children */
    VECTOR(struct cgroup *) by_id;
    char *text; /* CGROUP_TEXT_SIZE bytes to read files into */
    const struct table *disks;
    int64_t page_bytes;
    bool top_is_container; /* the top of the tree is the container that hwtop runs in */
    bool initial_scan_done;
};

void tree_open(struct tree *tree, const struct sysroot *root);

/* Returns the cgroup with this path. Adds it, and its ancestors, if they are new. */
struct cgroup *tree_add(struct tree *tree, const char *path);
/* Lists every hierarchy, to find the cgroups that hold no visible process. */
void tree_scan(struct tree *tree);
/*
 * Checks which of the cgroup's directories still exist. A directory that was created again, as when
 * a container restarts, gives the cgroup a new row.
 */
void tree_check(const struct tree *tree, struct cgroup *cgroup);

static inline bool cgroup_is_gone(const struct cgroup *cgroup)
{
    return !cgroup->present && !cgroup->references;
}

/* Frees the cgroups that are gone. Call containers_release_gone first. */
void tree_prune(struct tree *tree);
void tree_free(struct tree *tree);

/* Returns the cgroup's directory in one hierarchy, relative to the mount; NULL if it has none. */
const char *cgroup_directory(const struct tree *tree, const struct cgroup *cgroup, int hierarchy);

/*
 * These set a cell, and copy the row only if the value changes. NO_VALUE and NULL make the cell
 * unknown.
 */
void cgroup_set(struct cgroup *cgroup, int column, int64_t value);
void cgroup_set_string(struct cgroup *cgroup, int column, const char *string);
