/*
 * Where the controllers are mounted. Version 2 has one hierarchy, version 1 has one for each
 * controller, and a hybrid machine has both. hwtop names a cgroup by its path, and takes the
 * directories with that path in all hierarchies as one cgroup.
 */
#pragma once

#include <limits.h>

#include "backends/sysroot.h"

/* In the order in which their paths are preferred as a process's cgroup. */
enum controller {
    CPU,
    CPUACCT,
    MEMORY,
    UNIFIED,
    PIDS,
    BLKIO,
    CPUSET,
    SYSTEMD,
    CONTROLLERS
};

struct hierarchy {
    int fd; /* of the mount */
    bool is_v2;
    enum controller controller; /* one that /proc/PID/cgroup lists it by */
    char *top;                  /* the path of the mount's top directory */
    char *namespace_top; /* our cgroup namespace's top, if the mount reaches above it; or NULL */
};

struct hierarchies {
    struct hierarchy all[CONTROLLERS];
    int count;
    int of[CONTROLLERS]; /* the hierarchy that has each controller, or -1 */
};

void hierarchies_open(struct hierarchies *hierarchies, const struct sysroot *root);
void hierarchies_close(struct hierarchies *hierarchies);

static inline bool controller_is_v2(const struct hierarchies *hierarchies,
                                    enum controller controller)
{
    int index = hierarchies->of[controller];
    return index >= 0 && hierarchies->all[index].is_v2;
}

/* A cgroup's directory relative to the mount, or NULL if the mount does not reach it. */
const char *hierarchy_directory(const struct hierarchy *hierarchy, const char *path);

/* The path that the text of /proc/PID/cgroup gives for a controller. */
bool proc_cgroup_path(const struct hierarchies *hierarchies, const char *text,
                      enum controller controller, char path[PATH_MAX]);

/* The processes directly in one directory. */
void read_cgroup_procs(const struct hierarchy *hierarchy, const char *directory, int_vector *pids);
