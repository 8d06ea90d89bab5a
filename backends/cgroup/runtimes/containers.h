/* Which cgroups are containers, what they are called, and what happens to them. */
#pragma once

#include "backends/cgroup/runtimes/name_cache.h"
#include "backends/cgroup/tree.h"

struct containers {
    struct name_cache cache;
    int running;
    bool initial_scan_done; /* false while those that were there before us are still being found */
    bool names_changed;     /* a container started, stopped or was renamed, or `reason` changed */
    const struct reason *reason; /* why one of the containers has no name; NULL if all have one */
    uint64_t reasons_made, reason_serial; /* reasons are numbered, so that a new one is noticed */
};

/* The innermost running container at or above a cgroup, which may be NULL. */
const struct cgroup *enclosing_container(const struct cgroup *cgroup);
bool is_container(const struct cgroup *cgroup);
/* Of a cgroup that has a `container`, running or not. */
const char *container_name(const struct cgroup *cgroup);

/* Names them until the deadline, and reports starts and stops. */
void containers_update(struct containers *containers, struct tree *tree, struct sample_context *ctx,
                       int64_t deadline_ns);
/* Comes before tree_prune. */
void containers_release_gone(struct tree *tree);
void containers_free(struct containers *containers, struct tree *tree);
