/*
 * Every rule. Among findings of equal severity, those of an earlier rule are listed first.
 *
 * A new rule needs a row here, a RULE_CHECK function in this folder, and a line in
 * docs/findings.md. A row has the members of `struct rule` in order: the kind, one or two checks,
 * the threshold's unit, the flags, the default threshold, and how long the condition must last.
 */
#include "findings/rule_api.h"

#define MINUTE (60 * SECOND)
#define MIB 1048576.0
#define GIB 1073741824.0

// clang-format off
#define ALL_RULES                                                                             \
    RULE("accelerator_unhealthy", CHECK("accelerators", accelerator_unhealthy),               \
        .flags = RULE_INSTANT | RULE_CONTINUOUS, .after_ns = SECOND)                          \
    RULE("kernel_fault", CHECK("kernel_log", kernel_fault),                                   \
        .flags = RULE_INSTANT | RULE_CONTINUOUS, .after_ns = SECOND)                          \
    RULE("file_server_silent", CHECK("remote_mounts", file_server_silent),                    \
        .flags = RULE_INSTANT | RULE_CONTINUOUS | RULE_EVERY_ROW, .after_ns = 15 * SECOND)    \
    RULE("job_stalled", CHECK("job_processes", job_stalled),                                  \
        UNIT_SECONDS, RULE_INSTANT | RULE_CONTINUOUS | RULE_EVERY_ROW, 60, SECOND)            \
    RULE("memory_growing",                                                                    \
        CHECK("cgroups", cgroup_memory_growing) CHECK("system", machine_memory_growing),      \
        UNIT_SECONDS, RULE_WINDOWED, 1800, 20 * SECOND)                                       \
    RULE("memory_near_limit", CHECK("cgroups", memory_near_limit),                            \
        UNIT_PERCENT, RULE_INSTANT, 90, 3 * SECOND)                                           \
    RULE("accelerator_errors", CHECK("accelerators", accelerator_errors),                     \
        .clear_after_ns = 10 * MINUTE)                                                        \
    RULE("memory_errors", CHECK("memory_errors", memory_errors),                              \
        UNIT_COUNT, RULE_RATE, 10, .clear_after_ns = 10 * MINUTE)                             \
    RULE("pcie_errors", CHECK("pcie_errors", pcie_errors),                                    \
        UNIT_COUNT, RULE_RATE, 2, .clear_after_ns = 10 * MINUTE)                              \
    RULE("rdma_link_down", CHECK("rdma_ports", rdma_link_down),                               \
        .clear_after_ns = 10 * MINUTE)                                                        \
    RULE("rdma_errors", CHECK("rdma_ports", rdma_errors),                                     \
        UNIT_COUNT, RULE_RATE, 10, .clear_after_ns = 10 * MINUTE)                             \
    RULE("restart_loop", CHECK("container_restarts", restart_loop),                           \
        UNIT_COUNT, RULE_INSTANT | RULE_CONTINUOUS, 3)                                        \
    RULE("cache_thrashing", CHECK("cgroups", cache_thrashing),                                \
        UNIT_BYTES, RULE_RATE, 2 * MIB, 10 * SECOND)                                          \
    RULE("memory_pressure",                                                                   \
        CHECK("system", machine_memory_pressure) CHECK("cgroups", cgroup_memory_pressure),    \
        UNIT_PERCENT, RULE_RATE, 10, 3 * SECOND)                                              \
    RULE("shm_near_full", CHECK("cgroups", shm_near_full),                                    \
        UNIT_PERCENT, RULE_INSTANT, 90, 3 * SECOND)                                           \
    RULE("pids_near_limit", CHECK("cgroups", pids_near_limit),                                \
        UNIT_PERCENT, RULE_INSTANT, 90, 3 * SECOND)                                           \
    RULE("cpu_oversubscribed",                                                                \
        CHECK("cgroups", quota_oversubscribed) CHECK("system", cpus_oversubscribed),          \
        UNIT_DECIMAL, RULE_RATE, 3, 5 * SECOND)                                               \
    RULE("file_server_slow", CHECK("remote_mounts", file_server_slow),                        \
        UNIT_SECONDS, RULE_INSTANT | RULE_EVERY_ROW, 0.1, 15 * SECOND)                        \
    RULE("io_stalled", CHECK("cgroups", io_stalled),                                          \
        UNIT_PERCENT, RULE_RATE, 50, 10 * SECOND)                                             \
    RULE("job_starved", CHECK("job_processes", job_starved),                                  \
        UNIT_PERCENT, RULE_INSTANT | RULE_EVERY_ROW, 50, 5 * SECOND)                          \
    RULE("job_straggler", CHECK("job_processes", job_straggler),                              \
        UNIT_PERCENT, RULE_INSTANT | RULE_EVERY_ROW, 50, 5 * SECOND)                          \
    RULE("gil_bound", CHECK("job_processes", gil_bound),                                      \
        UNIT_COUNT, RULE_INSTANT, 2, 10 * SECOND)                                             \
    RULE("accelerator_starved", CHECK("accelerators", accelerator_starved),                   \
        UNIT_PERCENT, RULE_EVERY_ROW, 70, 5 * SECOND)                                         \
    RULE("cpu_throttled", CHECK("cgroups", cpu_throttled),                                    \
        UNIT_PERCENT, RULE_RATE, 25, 3 * SECOND)                                              \
    RULE("process_stuck", CHECK("processes", process_stuck),                                  \
        .flags = RULE_INSTANT | RULE_CONTINUOUS, .after_ns = 20 * SECOND)                     \
    RULE("disk_saturated", CHECK("disks", disk_saturated),                                    \
        UNIT_SECONDS, RULE_RATE, 0.025, 5 * SECOND)                                           \
    RULE("accelerator_throttled", CHECK("accelerators", accelerator_throttled),               \
        .flags = RULE_INSTANT, .after_ns = 3 * SECOND)                                        \
    RULE("cpu_steal", CHECK("system", cpu_steal),                                             \
        UNIT_PERCENT, RULE_RATE, 10, 5 * SECOND)                                              \
    RULE("cpu_contention", CHECK("system", cpu_contention),                                   \
        UNIT_PERCENT, RULE_RATE, 30, 5 * SECOND)                                              \
    RULE("network_loss", CHECK("system", tcp_loss) CHECK("interfaces", link_loss),            \
        UNIT_PERCENT, RULE_RATE, 2, 3 * SECOND)                                               \
    RULE("rdma_loss", CHECK("rdma_ports", rdma_loss),                                         \
        UNIT_COUNT, RULE_RATE, 1, 3 * SECOND)                                                 \
    RULE("rdma_congestion", CHECK("rdma_ports", rdma_congestion),                             \
        UNIT_PERCENT, RULE_RATE, 1, 5 * SECOND)                                               \
    RULE("cpu_overheating", CHECK("cpu_heat", cpu_overheating),                               \
        UNIT_PERCENT, RULE_RATE, 1, .clear_after_ns = MINUTE)                                 \
    RULE("fork_storm", CHECK("system", fork_storm),                                           \
        UNIT_COUNT, RULE_RATE, 500, 5 * SECOND)                                               \
    RULE("filesystem_full", CHECK("filesystems", filesystem_full),                            \
        UNIT_PERCENT, RULE_INSTANT, 95, 3 * SECOND)                                           \
    RULE("container_paused", CHECK("cgroups", container_paused),                              \
        .flags = RULE_INSTANT | RULE_CONTINUOUS, .after_ns = 3 * SECOND)                      \
    RULE("accelerator_link_degraded", CHECK("accelerators", accelerator_link_degraded),       \
        UNIT_PERCENT, RULE_INSTANT, 30, 3 * SECOND)                                           \
    RULE("numa_misplaced", CHECK("numa_placement", numa_misplaced),                           \
        UNIT_PERCENT, RULE_EVERY_ROW, 75, 30 * SECOND, 30 * SECOND)                           \
    RULE("rdma_counter_full", CHECK("rdma_ports", rdma_counter_full),                         \
        .flags = RULE_INSTANT | RULE_ONLY_NOTICE, .after_ns = 3 * SECOND)                     \
    RULE("accelerator_leftover", CHECK("accelerator_clients", accelerator_leftover),          \
        UNIT_BYTES, RULE_INSTANT | RULE_CONTINUOUS | RULE_EVERY_ROW, 256 * MIB, MINUTE)       \
    RULE("accelerator_idle_held", CHECK("accelerator_clients", accelerator_idle_held),        \
        UNIT_BYTES, RULE_INSTANT | RULE_CONTINUOUS | RULE_EVERY_ROW | RULE_ONLY_NOTICE,       \
        GIB, 30 * MINUTE)

/* The list is expanded twice: first to declare the checks, and then to fill the table. */
#define RULE(kind, checks, ...) checks
#define CHECK(table, function) check_fn function;
ALL_RULES
#undef RULE
#undef CHECK

#define RULE(kind, checks, ...) {kind, {checks}, __VA_ARGS__},
#define CHECK(table, function) {table, function},
const struct rule rules[] = {ALL_RULES};
// clang-format on

const size_t rule_count = COUNT_OF(rules);
_Static_assert(COUNT_OF(rules) <= RULE_LIMIT, "too many rules: raise RULE_LIMIT in findings.h");
