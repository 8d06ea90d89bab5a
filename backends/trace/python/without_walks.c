/* Replaces walks.c in a build without BPF. No trace has a BPF object there, so none calls these. */
#include "backends/trace/python/walks.h"

struct python_walks *python_walks_open(const struct trace_bpf *bpf)
{
    return NULL;
}

void python_walks_close(struct python_walks *walks)
{
}

int python_walks_fd(const struct python_walks *walks)
{
    return -1;
}

void python_walks_set_target(struct python_walks *walks, int pid,
                             const struct python_target *target)
{
}

const struct python_walk *python_walks_find(struct python_walks *walks, int tid, int64_t time_ns,
                                            int64_t tolerance_ns)
{
    return NULL;
}

void python_walks_prune(struct python_walks *walks)
{
}
