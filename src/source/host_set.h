/*
 * A host set is a list of named hosts, each with a source of its own. An event loop polls the set's
 * `ready_fd` beside those of the sources, and looks at each host again after host_set_update.
 * Only the main thread may use a set.
 */
#pragma once

#include "source/source.h"

struct host {
    char *name; /* unique in the set. It is foreign text, also as a part of a file name */
    /*
     * NULL until the host has answered. From then on the source and its schema stay the same, also
     * while the host is down, so that a screen or a sink can go on when the host is back. The user
     * of the set starts each source, once. The set closes it.
     */
    struct sample_source *source;
    /*
     * Why the host gives no samples now. The code is REASON_NONE while it does, and REASON_PENDING
     * only until the first attempt to reach it has succeeded or failed, which takes a limited time.
     */
    struct reason reason;
    int64_t down_since_ns;   /* monotonic; 0 unless a live host has a reason */
    int64_t retry_ns;        /* monotonic: when the next attempt begins; 0 if none is planned */
    int64_t clock_offset_ns; /* the host's wall clock minus this machine's; 0 if that is unknown */
};

struct host_set;

/* None of these may block. Only `close` is required. */
struct host_set_ops {
    /* Begins to reach the hosts. Call it with the handled signals blocked. */
    bool (*start)(struct host_set *set, struct buffer *problem);
    /* Does what is due: it gives hosts their sources and reasons, and tries again to reach them. */
    void (*update)(struct host_set *set);
    /* Makes the next attempt for a host that is down at once. */
    void (*retry)(struct host_set *set, size_t index);
    /* Closes the sources and frees the set. */
    void (*close)(struct host_set *set);
};

/* The first member of each kind of set. */
struct host_set {
    const struct host_set_ops *ops;
    VECTOR(struct host) hosts; /* no host is added, removed or moved after the set is opened */
    int ready_fd;              /* readable when `update` is due, also for a timer; -1 for never */
    bool is_finite;            /* every source is, and no host will get another source or reason */
};

static inline bool host_set_start(struct host_set *set, struct buffer *problem)
{
    return !set->ops->start || set->ops->start(set, problem);
}

static inline void host_set_update(struct host_set *set)
{
    if (set->ops->update)
        set->ops->update(set);
}

static inline void host_set_close(struct host_set *set)
{
    if (set)
        set->ops->close(set);
}

static inline bool host_is_down(const struct host *host)
{
    return host->reason.code != REASON_NONE && host->reason.code != REASON_PENDING;
}
