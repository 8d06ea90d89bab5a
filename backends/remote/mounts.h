/*
 * File systems whose server is another machine or a program. A request is counted when it
 * completes, so a dead server shows as no traffic, just as an idle mount does. A server is silent
 * only if hwtop also has evidence of a request that waits. hwtop sends no request for this.
 */
#pragma once

#include "backends/common/mounts.h"
#include "backends/remote/columns.h"

enum remote_kind {
    NOT_REMOTE,
    REMOTE_NFS,
    REMOTE_LUSTRE,
    REMOTE_FUSE
};

/* The statvfs call of the `filesystems` table, which is made for the host's mounts. */
struct probe {
    bool exists;
    int late_readings; /* how many readings in a row have found it unanswered */
    int64_t read_ns;   /* of the latest of those */
};

/* After one late reading, the call may well have returned a moment later. */
static inline bool is_stuck(const struct probe *probe)
{
    return probe->late_readings >= 2;
}

struct remote_mount {
    uint64_t device; /* first, for compare_u64s */
    enum remote_kind kind;
    struct row *row;
    char *point;      /* in full, as `owner` sees it */
    struct key owner; /* a process in the mount's namespace; 0 for the host's */
    bool is_whole, is_found;
    bool has_left_owner; /* the mountstats of `owner` no longer lists it */

    struct probe probe;
    int64_t answered_ns; /* the last reading that showed an answer */
    int64_t asked_ns;    /* the first evidence since then that a request waits; 0 if none */

    /* nfs.c */
    uint64_t sends, pending, replies, bytes;
    int64_t slow_ns;        /* the last reading with operations, if those were slow; or else 0 */
    const char *statistics; /* its part of mountstats, while that is being read */
    bool is_read;

    int64_t queue_fell_ns; /* fuse.c: when the queue was last empty, or became shorter */
};

typedef VECTOR(struct remote_mount) remote_mount_vector;

static inline struct remote_mount *find_mount(const remote_mount_vector *mounts, uint64_t device)
{
    return vector_search(mounts, &device, compare_u64s);
}

static inline bool is_slow(const struct remote_mount *mount, int64_t now_ns)
{
    return mount->slow_ns && now_ns - mount->slow_ns < 10 * SECOND;
}

static inline void note_answer(struct remote_mount *mount, int64_t now_ns)
{
    mount->answered_ns = now_ns;
    mount->asked_ns = 0;
}

/* A request was waiting at `time_ns`. */
static inline void note_request(struct remote_mount *mount, int64_t time_ns)
{
    if (!mount->asked_ns && time_ns > mount->answered_ns)
        mount->asked_ns = time_ns;
}

/* discovery.c */

struct discovery {
    int mountinfo; /* the host's */
    int64_t checked_ns, searched_ns;
    uint64_t searched_for;         /* a hash of the devices that the last search did not find */
    int search_from;               /* if not 0, a search ran out of time, and goes on at this pid */
    VECTOR(uint64_t) host_devices; /* of all its mounts, sorted */
};

enum remote_kind remote_kind_of(const char *type);
const char *remote_kind_name(enum remote_kind kind);
/* Brings `mounts` up to date, when that is due. */
void discover_mounts(struct discovery *discovery, remote_mount_vector *mounts,
                     const struct sample_context *ctx);
void remote_mount_free(struct remote_mount *mount);
/*
 * Reads a file of a process, or of the host if `pid` is 0, in a timed call. The mount tables take
 * the kernel's lock of all mounts, and closing one can unmount a namespace that has just ended.
 */
int read_mount_file(const struct sample_context *ctx, int pid, const char *name,
                    struct buffer *text);

/* Each reads the mounts of its kind, and gives `table` the reasons for what it cannot read. */

/* nfs.c. Returns the number of bytes that it read. */
size_t read_nfs_mounts(remote_mount_vector *mounts, const struct sample_context *ctx,
                       struct table *table);
/* fuse.c */
void read_fuse_mount(struct remote_mount *mount, const struct sample_context *ctx,
                     struct table *table);
/* lustre.c. The connections are many files, so they are checked less often. */
void read_lustre_mount(struct remote_mount *mount, const struct sample_context *ctx,
                       struct table *table, bool checks_targets);

/* waiters.c */

struct waiter {
    struct key process;
    int tid;
    uint64_t switches;
    int64_t seen_ns;         /* the last pass in which it waited */
    bool is_still, is_stuck; /* since the previous pass, it has not run; it has hardly run */
    bool is_examined;        /* the members below are up to date */
    uint64_t device;         /* of a mount of its server; 0 if that is not known */
    bool is_certain;         /* if not, hwtop chose the server because that is silent */
    struct text *point, *function;
};

struct waiters {
    VECTOR(struct waiter) all; /* in the order of their keys */
    int64_t passed_ns;
    size_t examine_from;
    int scan_from; /* the pid at which the search for sleeping waiters goes on */
    int silent_mounts;
};

/* Finds who waits for the mounts, and notes their requests. */
void find_waiters(struct waiters *waiters, remote_mount_vector *mounts,
                  const struct sample_context *ctx);
void waiters_free(struct waiters *waiters);
