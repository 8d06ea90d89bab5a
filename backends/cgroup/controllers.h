/* A cgroup's figures, from the files of either version. */
#pragma once

#include "backends/cgroup/tree.h"

/* Reads the counters that can move with no process in sight running; true if any did. */
bool read_activity(const struct tree *tree, struct cgroup *cgroup);
/* Memory, throttling and pressure. */
void read_usage(const struct tree *tree, struct cgroup *cgroup);
void read_limits(const struct tree *tree, struct cgroup *cgroup, int64_t cpu_count);

/* Puts the CPU and I/O counters in its row. */
void set_activity(const struct tree *tree, struct cgroup *cgroup);
/* Passes limits and throttling down the tree, and sums OOM kills up it. */
void propagate_in_tree(struct tree *tree);
