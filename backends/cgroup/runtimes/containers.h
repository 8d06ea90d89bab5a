/* Detects which cgroups are containers, names them, and reports their starts and stops. */
#pragma once

#include "backends/cgroup/runtimes/name_cache.h"
#include "backends/cgroup/tree.h"

struct containers {
    struct name_cache cache;
    int running;
    /* False while hwtop is still finding the containers that ran before it started. */
    bool initial_scan_done;
    bool names_changed; /* a container started, stopped or was renamed, or `reason` changed */
    const struct reason *reason; /* why one of the containers has no name; NULL if all have one */
    uint64_t reasons_made, reason_serial; /* reasons are numbered, so that a new one is noticed */
};

/* Returns the innermost running container at or above a cgroup, or NULL. Accepts NULL. */
const struct cgroup *enclosing_container(const struct cgroup *cgroup);
bool is_container(const struct cgroup *cgroup);
/* The cgroup must have a `container`, but that container need not be running. */
const char *container_name(const struct cgroup *cgroup);

/* Reports starts and stops, and looks up names until the deadline. */
void containers_update(struct containers *containers, struct tree *tree, struct sample_context *ctx,
                       int64_t deadline_ns);
/* Frees the containers whose cgroups are gone. Call it before tree_prune. */
void containers_release_gone(struct tree *tree);
void containers_free(struct containers *containers, struct tree *tree);
