/* Reads a cgroup's figures from the controller files of version 1 or 2. */
#pragma once

#include "backends/cgroup/tree.h"

/*
 * Reads the CPU, I/O and task counts, which can change although no visible process ran. Returns
 * whether any of them changed.
 */
bool read_activity(const struct tree *tree, struct cgroup *cgroup);
/* Reads memory use, OOM kills, throttling and pressure. */
void read_usage(const struct tree *tree, struct cgroup *cgroup);
/* The kernel's high-water mark of charged memory, or NO_VALUE. */
int64_t read_memory_peak(const struct tree *tree, const struct cgroup *cgroup);
void read_limits(const struct tree *tree, struct cgroup *cgroup, int64_t cpu_count);

/* Puts the CPU and I/O counters in the cgroup's row. */
void set_activity(const struct tree *tree, struct cgroup *cgroup);
/*
 * Passes limits and throttling from parents to children, and sums OOM kills from children to
 * parents.
 */
void propagate_in_tree(struct tree *tree);

void read_io_limits(const struct tree *tree, struct cgroup *cgroup);
/* With `only_v1`, this only notices that version 1's freezer has frozen the cgroup. */
void read_frozen(const struct tree *tree, struct cgroup *cgroup, bool only_v1);
