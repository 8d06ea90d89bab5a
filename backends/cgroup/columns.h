/*
 * The tables of the cgroup back end. A cgroup's key is the hash of its path, with its inode as the
 * generation.
 */
#pragma once

#include "model/column.h"

enum cgroup_column {
    CGROUP_PARENT,
    CGROUP_CONTAINER,
    CGROUP_POD,
    CGROUP_NAMESPACE,
    CGROUP_RUNTIME,
    CGROUP_CONTAINER_ID,
    CGROUP_CPU,
    CGROUP_CPU_LIMIT,
    CGROUP_PERIODS,
    CGROUP_THROTTLED,
    CGROUP_THROTTLED_TIME,
    CGROUP_MEMORY,
    CGROUP_MEMORY_LIMIT,
    CGROUP_MEMORY_SHARE,
    CGROUP_ANON,
    CGROUP_CACHE,
    CGROUP_SWAP,
    CGROUP_SHM,
    CGROUP_SHM_SIZE,
    CGROUP_SHM_SHARE,
    CGROUP_OOM_KILLS,
    CGROUP_READ,
    CGROUP_WRITE,
    CGROUP_PROCESSES,
    CGROUP_TASKS,
    CGROUP_TASK_LIMIT,
    CGROUP_CPU_PRESSURE,
    CGROUP_MEMORY_PRESSURE,
    CGROUP_IO_PRESSURE,
    CGROUP_START,
    CGROUP_IMAGE,
    CGROUP_NAME,
    CGROUP_PATH,
    CGROUP_FROZEN,
    CGROUP_REFAULT,
    CGROUP_READS,
    CGROUP_WRITES,
    CGROUP_READ_LIMIT,
    CGROUP_WRITE_LIMIT,
    CGROUP_READS_LIMIT,
    CGROUP_WRITES_LIMIT,
    CGROUP_KERNEL_CACHE,
};

enum {
    MEMBER_CONTAINER,
    MEMBER_INNER_PID,
    MEMBER_CGROUP,
    MEMBER_ALL_PATHS,
    MEMBER_CONTAINER_PATH
};
enum {
    TRAFFIC_NETWORK,
    TRAFFIC_SENT,
    TRAFFIC_RECEIVED
};
enum {
    PEAK_CHARGED
};
enum {
    OWN_CGROUP,
    OWN_CPU,
    OWN_CPU_LIMIT,
    OWN_MEMORY,
    OWN_MEMORY_LIMIT,
    CONTAINER_COUNT
};

extern const struct table_spec cgroup_spec, member_spec, traffic_spec, cgroup_peak_spec,
    own_container_spec;
