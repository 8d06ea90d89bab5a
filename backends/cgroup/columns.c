#include "backends/cgroup/columns.h"

#include "backends/common/pressure.h"

#define NO_CONTAINER "it is not a container"
#define NO_POD "it is not in a Kubernetes pod"
#define NO_LIMIT "no limit is set"
#define NO_MEMORY "the memory controller does not cover it"
#define NO_SHM "it has no /dev/shm of its own"
#define FROM_RUNTIME "the runtime's files or socket"
#define NAMING (COLUMN_SEARCHED | COLUMN_NULL_IS_UNLIMITED | COLUMN_OPTIONAL)

// clang-format off
static const struct column columns[] = {
    [CGROUP_PARENT] = {"parent", "PARENT", KIND_GAUGE, UNIT_ID, .flags = COLUMN_INTERNAL},
    [CGROUP_CONTAINER] = {"container", "CONTAINER", KIND_TEXT, UNIT_ID,
        "The container's name, or its short id if the name is unknown; empty for nested cgroups",
        FROM_RUNTIME, NO_CONTAINER, .flags = NAMING | COLUMN_FALLS_BACK, .priority = 20},
    [CGROUP_POD] = {"pod", "POD", KIND_TEXT, UNIT_ID,
        "The container's Kubernetes pod", FROM_RUNTIME, NO_POD, .flags = NAMING, .priority = 14},
    [CGROUP_NAMESPACE] = {"namespace", "NAMESPACE", KIND_TEXT, UNIT_ID,
        "The Kubernetes namespace of the container's pod", FROM_RUNTIME, NO_POD, .flags = NAMING,
        .priority = 6},
    [CGROUP_RUNTIME] = {"runtime", "RUNTIME", KIND_TEXT, UNIT_ID,
        "The container's runtime, such as docker", "the cgroup's path", NO_CONTAINER,
        .flags = NAMING, .priority = 3},
    [CGROUP_CONTAINER_ID] = {"container_id", "ID", KIND_TEXT, UNIT_ID,
        "The container's full id", "the cgroup's path", NO_CONTAINER, .flags = NAMING},
    [CGROUP_CPU] = {"cpu_percent", "CPU%", KIND_RATE, UNIT_PERCENT,
        "CPU use; 100 is one CPU", "cpu.stat or cpuacct.usage",
        "it is new, or no CPU controller covers it", .scale = 1e-7, .priority = 19,
        .highlight = HIGHLIGHT_CPU, .aliases = "CPU,%CPU,PERCENT_CPU,PCPU",
        .metric.help = "CPU use"},
    [CGROUP_CPU_LIMIT] = {"cpu_limit_percent", "CPU-MAX", KIND_GAUGE, UNIT_PERCENT,
        "The tightest CPU quota or cpuset of the cgroup and its ancestors; 100 is one CPU",
        "cpu.max or cpu.cfs_quota_us; cpuset",
        NO_LIMIT, .scale = 1e-3, .flags = COLUMN_NULL_IS_UNLIMITED, .priority = 16,
        .metric.name = "cpu_limit_cores"},
    [CGROUP_PERIODS] = {"periods", "PERIODS", KIND_RATE, .flags = COLUMN_INTERNAL,
        .metric.help = "Periods of the tightest CPU quota in which the cgroup ran"},
    [CGROUP_THROTTLED] = {"throttled_percent", "THROT%", KIND_RATIO, UNIT_PERCENT,
        "The share of periods in which the tightest CPU quota ran out; it may be an ancestor's",
        "cpu.stat", "it is new, or the CPU controller does not cover it", .scale = 100,
        .flags = COLUMN_WARN_NONZERO | COLUMN_SATURATION | COLUMN_IDLE_IS_ZERO,
        .per = CGROUP_PERIODS,
        .priority = 17, .metric = {.name = "throttled_periods_total",
        .help = "Periods in which the tightest CPU quota ran out; it may be an ancestor's"}},
    [CGROUP_THROTTLED_TIME] = {"throttled_time_percent", "THROT-TIME", KIND_RATE, UNIT_PERCENT,
        "Time that the CPU quota made tasks wait, summed over CPUs; 100 is one CPU", "cpu.stat",
        "it is new, or the CPU controller does not cover it", .scale = 1e-7,
        .metric.help = "Time that the CPU quota made tasks wait, summed over CPUs"},
    [CGROUP_MEMORY] = {"memory_bytes", "MEM", KIND_GAUGE, UNIT_BYTES,
        "The working set, as in docker stats: all charged memory minus the inactive page cache",
        "memory.current or memory.usage_in_bytes; memory.stat", NO_MEMORY, .priority = 18,
        .aliases = "MEMORY"},
    [CGROUP_MEMORY_LIMIT] = {"memory_limit_bytes", "MEM-MAX", KIND_GAUGE, UNIT_BYTES,
        "The tightest memory limit of the cgroup and its ancestors",
        "memory.max or memory.limit_in_bytes",
        NO_LIMIT, .flags = COLUMN_NULL_IS_UNLIMITED, .priority = 15},
    [CGROUP_MEMORY_SHARE] = {"memory_of_limit_percent", "MEM%", KIND_SHARE, UNIT_PERCENT,
        "The working set as a share of the memory limit", "memory_bytes and memory_limit_bytes",
        NO_LIMIT, .scale = 100,
        .flags = COLUMN_SATURATION | COLUMN_OPTIONAL, .of = CGROUP_MEMORY,
        .per = CGROUP_MEMORY_LIMIT,
        .priority = 9},
    [CGROUP_ANON] = {"anonymous_bytes", "ANON", KIND_GAUGE, UNIT_BYTES,
        "Anonymous memory, such as heaps and stacks", "memory.stat", NO_MEMORY},
    [CGROUP_CACHE] = {"cache_bytes", "CACHE", KIND_GAUGE, UNIT_BYTES,
        "Active and inactive page cache, without shared memory", "memory.stat", NO_MEMORY,
        .priority = 7},
    [CGROUP_SWAP] = {"swap_bytes", "SWAP", KIND_GAUGE, UNIT_BYTES,
        "Memory swapped out", "memory.swap.current or memory.stat",
        "the kernel does not count swap for this cgroup", .priority = 2},
    [CGROUP_SHM] = {"shm_bytes", "SHM", KIND_GAUGE, UNIT_BYTES,
        "Space used in the container's /dev/shm", "statvfs through /proc/PID/root", NO_SHM,
        .flags = COLUMN_OPTIONAL},
    [CGROUP_SHM_SIZE] = {"shm_size_bytes", "SHM-MAX", KIND_GAUGE, UNIT_BYTES,
        "The size of the container's /dev/shm", "statvfs through /proc/PID/root", NO_SHM,
        .flags = COLUMN_OPTIONAL},
    [CGROUP_SHM_SHARE] = {"shm_percent", "SHM%", KIND_SHARE, UNIT_PERCENT,
        "How full the container's /dev/shm is", "shm_bytes and shm_size_bytes",
        NO_SHM, .scale = 100,
        .flags = COLUMN_SATURATION | COLUMN_OPTIONAL, .of = CGROUP_SHM, .per = CGROUP_SHM_SIZE,
        .priority = 5},
    [CGROUP_OOM_KILLS] = {"oom_kills", "OOM", KIND_GAUGE, UNIT_COUNT,
        "Processes in the cgroup or below it that were killed for lack of memory",
        "memory.events or memory.oom_control", NO_MEMORY, .flags = COLUMN_WARN_NONZERO,
        .priority = 11,
        .over_time = TIME_CUMULATIVE},
    [CGROUP_READ] = {"read_bytes_per_second", "READ/s", KIND_RATE, UNIT_BYTES,
        "Bytes read from disks", "io.stat; without it, /proc/PID/io and blkio", .priority = 13,
        .highlight = HIGHLIGHT_INPUT},
    [CGROUP_WRITE] = {"write_bytes_per_second", "WRITE/s", KIND_RATE, UNIT_BYTES,
        "Bytes written to disks; without io.stat, the bytes that visible processes write to the "
        "page cache",
        "io.stat; without it, /proc/PID/io and blkio", .priority = 13},
    [CGROUP_PROCESSES] = {"processes", "PROCS", KIND_GAUGE, UNIT_COUNT,
        "Processes in the cgroup or below it that this user can see", "/proc/PID/cgroup"},
    [CGROUP_TASKS] = {"tasks", "TASKS", KIND_GAUGE, UNIT_COUNT,
        "Threads in the cgroup or below it", "pids.current",
        "the pids controller does not cover it",
        .priority = 8},
    [CGROUP_TASK_LIMIT] = {"task_limit", "TASK-MAX", KIND_GAUGE, UNIT_COUNT,
        "The tightest thread limit of the cgroup and its ancestors", "pids.max", NO_LIMIT,
        .flags = COLUMN_NULL_IS_UNLIMITED | COLUMN_OPTIONAL, .priority = 3},
    [CGROUP_CPU_PRESSURE] = PRESSURE_COLUMN("cpu_pressure_percent", "PSI-CPU",
        "Time in which at least one task in the cgroup waited for a CPU", "cpu.pressure", 4),
    [CGROUP_MEMORY_PRESSURE] = PRESSURE_COLUMN("memory_pressure_percent", "PSI-MEM",
        "Time in which at least one task in the cgroup waited for memory", "memory.pressure", 4),
    [CGROUP_IO_PRESSURE] = PRESSURE_COLUMN("io_pressure_percent", "PSI-IO",
        "Time in which at least one task in the cgroup waited for I/O", "io.pressure", 4),
    [CGROUP_START] = {"age_seconds", "UP", KIND_AGE, UNIT_SECONDS,
        "The age of the cgroup's oldest process", "/proc/PID/stat", "it has no visible process",
        .priority = 1},
    [CGROUP_IMAGE] = {"image", "IMAGE", KIND_TEXT, UNIT_ID,
        "The container's image", FROM_RUNTIME, "it is not a container, or its image is not known",
        .flags = NAMING, .priority = 1},
    [CGROUP_NAME] = {"name", "CGROUP", KIND_TEXT, UNIT_ID,
        "The container's name, or else the last part of the cgroup's path", "the cgroup's path",
        .flags = COLUMN_SEARCHED | COLUMN_LONG, .metric.use = METRIC_OMITTED},
    [CGROUP_PATH] = {"path", "PATH", KIND_TEXT, UNIT_ID,
        "The cgroup's path, which is the same in every hierarchy", "the cgroup mounts",
        .flags = COLUMN_SEARCHED | COLUMN_LONG, .priority = 10, .metric.name = "cgroup"},
};

static const struct column member_columns[] = {
    [MEMBER_CONTAINER] = {"container", "CONTAINER", KIND_TEXT, UNIT_ID,
        "The innermost container that the process is in", "/proc/PID/cgroup",
        "it is in no container",
        .flags = NAMING | COLUMN_FALLS_BACK, .priority = 16, .after = "user", .aliases = "LXC"},
    [MEMBER_INNER_PID] = {"container_pid", "C-PID", KIND_GAUGE, UNIT_ID,
        "The process's pid inside its container", "/proc/PID/status", "it is in no container",
        .flags = COLUMN_OPTIONAL, .priority = 1, .after = "container", .aliases = "VPID"},
    [MEMBER_CGROUP] = {"cgroup", "CGROUP", KIND_TEXT, UNIT_ID,
        "The process's cgroup; if version 1 gives several, the container's or else the deepest",
        "/proc/PID/cgroup", .aliases = "CGROUPS,CGNAME,CCGROUP"},
    [MEMBER_ALL_PATHS] = {"cgroup_paths", "PATHS", KIND_TEXT, .flags = COLUMN_INTERNAL},
    [MEMBER_CONTAINER_PATH] = {"container_path", "PATH", KIND_TEXT, .flags = COLUMN_INTERNAL},
};

static const struct column traffic_columns[] = {
    [TRAFFIC_NETWORK] = {"network", "NET", KIND_TEXT, UNIT_ID,
        "What the traffic figures count: the links of the container's network namespace (own, or "
        "shared with other containers), or the TCP of its processes (host)",
        "/proc/PID/net", "it has no visible process", .priority = 12,
        .after = "write_bytes_per_second"},
    [TRAFFIC_SENT] = {"transmit_bytes_per_second", "TX/s", KIND_RATE, UNIT_BYTES,
        "Bytes sent; `network` says what is counted", "netlink in its namespace, or sock_diag",
        .priority = 12, .after = "write_bytes_per_second"},
    [TRAFFIC_RECEIVED] = {"receive_bytes_per_second", "RX/s", KIND_RATE, UNIT_BYTES,
        "Bytes received; `network` says what is counted", "netlink in its namespace, or sock_diag",
        .priority = 12, .after = "write_bytes_per_second", .highlight = HIGHLIGHT_INPUT},
};

#define OUTSIDE "hwtop is not in a container"
#define UNLIMITED "hwtop is not in a container with such a limit"

static const struct column own_columns[] = {
    [OWN_CGROUP] = {"own_cgroup", "OWN", KIND_TEXT, UNIT_ID,
        "The cgroup of the container that hwtop itself runs in", "/proc/self/cgroup", OUTSIDE},
    [OWN_CPU] = {"own_cpu_percent", "OWN-CPU%", KIND_RATE, UNIT_PERCENT,
        "The CPU use of hwtop's own container; 100 is one CPU", "its cgroup", OUTSIDE,
        .scale = 1e-7, .flags = COLUMN_OPTIONAL, .priority = 1, .highlight = HIGHLIGHT_CPU,
        .metric.help = "The CPU use of hwtop's own container"},
    [OWN_CPU_LIMIT] = {"own_cpu_limit_percent", "OWN-CPU-MAX", KIND_GAUGE, UNIT_PERCENT,
        "The CPU limit of hwtop's own container", "its cgroup", UNLIMITED,
        .scale = 1e-3, .flags = COLUMN_OPTIONAL, .priority = 1,
        .metric.name = "own_cpu_limit_cores"},
    [OWN_MEMORY] = {"own_memory_bytes", "OWN-MEM", KIND_GAUGE, UNIT_BYTES,
        "The working set of hwtop's own container", "its cgroup", OUTSIDE,
        .flags = COLUMN_OPTIONAL, .priority = 1},
    [OWN_MEMORY_LIMIT] = {"own_memory_limit_bytes", "OWN-MEM-MAX", KIND_GAUGE, UNIT_BYTES,
        "The memory limit of hwtop's own container", "its cgroup", UNLIMITED,
        .flags = COLUMN_OPTIONAL, .priority = 1},
    [CONTAINER_COUNT] = {"containers", "CONTAINERS", KIND_GAUGE, UNIT_COUNT,
        "Containers that are running", "the cgroup mounts"},
};
// clang-format on

const struct table_spec cgroup_spec = {
    .name = "cgroups",
    .help = "One row for each cgroup, including containers. A row includes the cgroups below it.",
    COLUMNS(columns),
    .parent = "parent",
    .path = "path",
    .order = "cpu_percent",
    .ties = "name",
    .metrics = {.prefix = "cgroup", .labels = {"path", "container", "pod", "namespace"}},
};

const struct table_spec member_spec = {
    .name = "process_cgroups",
    .extends = "processes",
    COLUMNS(member_columns),
};

const struct table_spec traffic_spec = {
    .name = "cgroup_traffic",
    .extends = "cgroups",
    COLUMNS(traffic_columns),
    .needs = "process_tcp",
};

const struct table_spec own_container_spec = {
    .name = "system_containers",
    .extends = "system",
    COLUMNS(own_columns),
};
