/* Finds the cgroups of a snapshot that a --container or --cgroup value selects. */
#pragma once

#include "model/value.h"

enum selector_kind {
    BY_CONTAINER,
    BY_CGROUP
};

struct cgroup_selector {
    enum selector_kind kind;
    const char *pattern;
};

typedef VECTOR(struct cgroup_selector) selector_vector;
typedef VECTOR(const struct text *) path_vector; /* valid as long as the snapshot */

enum which_reading {
    LATEST_READING,
    PREVIOUS_READING
};

/*
 * Appends each matching path that `paths` does not have yet. An ambiguous id prefix matches
 * nothing.
 */
void cgroup_match(const struct snapshot *snapshot, const struct cgroup_selector *selector,
                  enum which_reading which, path_vector *paths);
/*
 * Whether the selector covers a cgroup with this path and container name. The cgroup need not exist
 * any more.
 */
bool selector_covers(const struct cgroup_selector *selector, const char *path,
                     const char *container);
/*
 * Returns false if the selector matches no cgroup, or is an ambiguous id prefix. `problem` then
 * lists the most similar names, or the containers with that prefix.
 */
bool cgroup_match_check(const struct snapshot *snapshot, const struct cgroup_selector *selector,
                        struct buffer *problem);

/* Returns the cgroup with this path. `now` is NULL if there is none. */
struct row_pair cgroup_at(const struct snapshot *snapshot, const char *path);
