/* Which NUMA node has which CPU, and which nodes are near each other. */
#pragma once

#include "backends/sysroot.h"

#define NODE_LIMIT 64 /* later nodes are left out */
#define NODE_LIST_SIZE ((size_t)3 * NODE_LIMIT)

typedef uint64_t node_set; /* a bit for each node */

struct numa_nodes {
    node_set with_cpus;
    node_set near[NODE_LIMIT]; /* each includes the node itself */
    VECTOR(node_set) of_cpu;
    bool has_far_nodes; /* among those with CPUs */
};

void numa_nodes_read(struct numa_nodes *nodes, const struct sysroot *root);
void numa_nodes_free(struct numa_nodes *nodes);

node_set nodes_near(const struct numa_nodes *nodes, node_set set);
/* These give 0 for CPUs that are not known. `list` is like "0-3,8", or NULL. */
node_set node_of_cpu(const struct numa_nodes *nodes, int64_t cpu);
node_set nodes_of_cpus(const struct numa_nodes *nodes, const char *list);
/* "0,1" */
const char *format_nodes(char out[NODE_LIST_SIZE], node_set set);
