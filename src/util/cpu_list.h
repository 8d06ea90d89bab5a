/* A set of CPUs, and its text as in taskset and cpusets: "0-3,8". */
#pragma once

#include <sched.h>

#include "util/buffer.h"

#define MOST_CPUS 8192

struct cpu_list {
    cpu_set_t sets[MOST_CPUS / CPU_SETSIZE];
};

static inline bool cpu_list_has(const struct cpu_list *list, size_t cpu)
{
    return CPU_ISSET_S(cpu, sizeof list->sets, list->sets);
}

/* A CPU from MOST_CPUS on is ignored. */
static inline void cpu_list_add(struct cpu_list *list, size_t cpu)
{
    CPU_SET_S(cpu, sizeof list->sets, list->sets);
}

static inline int cpu_list_count(const struct cpu_list *list)
{
    return CPU_COUNT_S(sizeof list->sets, list->sets);
}

void cpu_list_write(const struct cpu_list *list, struct buffer *out);
