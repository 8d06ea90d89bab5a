/*
 * Where the cgroup controllers are mounted. Version 2 has one hierarchy, version 1 has one for each
 * controller, and a hybrid machine has both. hwtop names a cgroup by its path, and treats the
 * directories that have this path in all hierarchies as one cgroup.
 */
#pragma once

#include <limits.h>

#include "backends/sysroot.h"

/* If a process has several cgroup paths, hwtop prefers them in this order. */
enum controller {
    CPU,
    CPUACCT,
    MEMORY,
    UNIFIED,
    PIDS,
    BLKIO,
    CPUSET,
    SYSTEMD,
    FREEZER,
    CONTROLLERS
};

struct hierarchy {
    int fd; /* the mount point */
    bool is_v2;
    enum controller controller; /* a controller that names its line in /proc/PID/cgroup */
    char *top;                  /* the cgroup path of the mount's top directory */
    /* The top of hwtop's cgroup namespace, if the mount shows cgroups above it; else NULL. */
    char *namespace_top;
};

struct hierarchies {
    struct hierarchy all[CONTROLLERS];
    int count;
    int of[CONTROLLERS]; /* for each controller, its index in `all`, or -1 */
};

void hierarchies_open(struct hierarchies *hierarchies, const struct sysroot *root);
void hierarchies_close(struct hierarchies *hierarchies);

static inline bool controller_is_v2(const struct hierarchies *hierarchies,
                                    enum controller controller)
{
    int index = hierarchies->of[controller];
    return index >= 0 && hierarchies->all[index].is_v2;
}

/* Returns a cgroup's directory relative to the mount, or NULL if the mount does not show it. */
const char *hierarchy_directory(const struct hierarchy *hierarchy, const char *path);

/* Finds a controller's cgroup path in `text`, which is the content of /proc/PID/cgroup. */
bool proc_cgroup_path(const struct hierarchies *hierarchies, const char *text,
                      enum controller controller, char path[PATH_MAX]);

/* Replaces `pids` with the processes in one directory, without those of its subdirectories. */
void read_cgroup_procs(const struct hierarchy *hierarchy, const char *directory, int_vector *pids);
