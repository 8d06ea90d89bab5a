#include "backends/accelerator/numa_nodes.h"

#include "util/parse.h"

#define NODES "sys/devices/system/node"
#define CPU_LIMIT 8192
/* A node's distance to itself is 10. The nodes of one socket are at 11 to 16 from each other. */
#define FAR_DISTANCE 20

static void add_cpus(struct numa_nodes *nodes, int node, const char *list)
{
    for (uint64_t first, last; scan_range(&list, &first, &last);) {
        for (uint64_t cpu = first; cpu <= last && cpu < CPU_LIMIT; cpu++) {
            while (nodes->of_cpu.count <= cpu)
                vector_push(&nodes->of_cpu, 0);
            nodes->of_cpu.items[cpu] = BIT(node);
            nodes->with_cpus |= BIT(node);
        }
    }
}

void numa_nodes_read(struct numa_nodes *nodes, const struct sysroot *root)
{
    char path[64], text[4096];
    int_vector numbers = {0};
    directory_numbers(root->fd, NODES, "node", &numbers);
    while (numbers.count && numbers.items[numbers.count - 1] >= NODE_LIMIT)
        numbers.count--;
    vector_each(node, &numbers) {
        if (file_read_first_line(root->fd, FORMAT(path, NODES "/node%d/cpulist", *node), text,
                                 sizeof text) == 0)
            add_cpus(nodes, *node, text);
        nodes->near[*node] = BIT(*node);
        if (file_read_first_line(root->fd, FORMAT(path, NODES "/node%d/distance", *node), text,
                                 sizeof text) < 0)
            continue;
        const char *at = text; /* one distance for each node that is online */
        uint64_t distance;
        vector_each(other, &numbers)
            if (scan_u64(&at, &distance) && distance < FAR_DISTANCE)
                nodes->near[*node] |= BIT(*other);
    }
    vector_each(node, &numbers)
        nodes->has_far_nodes |=
            nodes->with_cpus & BIT(*node) && nodes->with_cpus & ~nodes->near[*node];
    vector_free(&numbers);
}

void numa_nodes_free(struct numa_nodes *nodes)
{
    vector_free(&nodes->of_cpu);
}

node_set nodes_near(const struct numa_nodes *nodes, node_set set)
{
    node_set near = 0;
    for (int node = 0; node < NODE_LIMIT; node++)
        near |= set & BIT(node) ? nodes->near[node] : 0;
    return near;
}

node_set node_of_cpu(const struct numa_nodes *nodes, int64_t cpu)
{
    return cpu >= 0 && (size_t)cpu < nodes->of_cpu.count ? nodes->of_cpu.items[cpu] : 0;
}

node_set nodes_of_cpus(const struct numa_nodes *nodes, const char *list)
{
    node_set set = 0;
    for (uint64_t first, last; list && scan_range(&list, &first, &last);)
        for (uint64_t cpu = first; cpu <= last && cpu < nodes->of_cpu.count; cpu++)
            set |= nodes->of_cpu.items[cpu];
    return set;
}

const char *format_nodes(char out[NODE_LIST_SIZE], node_set set)
{
    *out = '\0';
    for (int node = 0; node < NODE_LIMIT; node++)
        if (set & BIT(node))
            format_into(out + strlen(out), NODE_LIST_SIZE - strlen(out), "%s%d", *out ? "," : "",
                        node);
    return out;
}
