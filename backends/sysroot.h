/* The machine being watched. Every path a back end reads is relative to this root. */
#pragma once

#include "backends/kernel_release.h"
#include "util/file.h"

struct sysroot {
    int fd;           /* the root directory */
    int proc;         /* its proc/ */
    char *prefix;     /* "" or the --sysroot, for calls that take a whole path */
    bool live;        /* no --sysroot, so system calls and netlink describe the same machine */
    bool real_procfs; /* proc/ is a mounted procfs, not a tree of files */
    bool own_pids;    /* that procfs belongs to hwtop's own pid namespace */
    int hwtop_pid;    /* hwtop's pid in that procfs; 0 if it has none there */
    int64_t tick_ns;
    int64_t page_bytes;
    struct kernel_release kernel;
};

/* `sysroot` is NULL for this machine. Returns -errno if the directory has no proc/. */
int sysroot_open(struct sysroot *root, const char *sysroot);
/* A copy for a thread that may outlive `root`. It needs its own sysroot_close. */
struct sysroot sysroot_copy(const struct sysroot *root);
void sysroot_close(struct sysroot *root);

/* Whether hwtop is in the host's pid namespace. */
bool sysroot_has_host_pids(const struct sysroot *root);
int64_t sysroot_uptime_ns(const struct sysroot *root);

/* A file that is read on every sample. On the live machine it stays open. */
struct kept_file {
    const char *path;
    int fd;
};

#define KEPT_FILE(name) ((struct kept_file){.path = (name), .fd = -1})

int sysroot_reread(const struct sysroot *root, struct kept_file *file, struct buffer *out);
