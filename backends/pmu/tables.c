#include "backends/pmu/tables.h"

#define BY_NAME COLUMN_OPT_IN
#define PERF "perf_event_open"
#define NOT_ASKED "counted only on the Counters tab, or when named in --columns"
#define IDLE "nothing ran, or there is no earlier reading"
#define UNCOUNTED NOT_A_TARGET "; or it did not run"
#define NO_RESCTRL "no resctrl with monitoring is mounted on /sys/fs/resctrl"

// clang-format off
#define TERM(name) {name, "TERM", KIND_GAUGE, .flags = COLUMN_INTERNAL | BY_NAME}

/*
 * The columns that the tables share. `rank` is 1 if they are shown by default, and 0 if not. `rare`
 * is the flags of the columns that a CPU may lack, and `all` is the flags of the others.
 */
#define FIGURE_COLUMNS(absent, absent_detail, rank, all, rare)                                     \
    [FIGURE_IPC] = {"ipc", "IPC", KIND_SHARE, UNIT_DECIMAL,                                        \
        "Instructions per cycle", PERF, absent, .of = FIGURE_INSTRUCTIONS, .per = FIGURE_CYCLES,   \
        .flags = (all), .priority = 19 * (rank)},                                                  \
    [FIGURE_CLOCK] = {"real_frequency_hertz", "CLOCK", KIND_SHARE, UNIT_HERTZ,                     \
        "The measured clock speed while not idle", "APERF and MPERF, or cycles", absent_detail,    \
        .scale = 1e9, .of = TERM_CLOCK_CYCLES, .per = TERM_CLOCK_NS, .flags = (rare),              \
        .priority = 15 * (rank)},                                                                  \
    [FIGURE_INSTRUCTIONS] = {"instructions_per_second", "INSTR/s", KIND_GAUGE, UNIT_COUNT,         \
        "Instructions retired", PERF, absent, .flags = (all), .aggregate = AGG_SUM,                \
        .priority = 12 * (rank), .over_time = TIME_INTEGRATED},                                    \
    [FIGURE_CYCLES] = {"cycles_per_second", "CYCLES/s", KIND_GAUGE, UNIT_COUNT,                    \
        "Core clock cycles", PERF, absent, .flags = (all), .aggregate = AGG_SUM,                   \
        .priority = 7 * (rank),                                                                    \
        .over_time = TIME_INTEGRATED},  \
    [FIGURE_CACHE_MISS] = {"cache_miss_percent", "LLC-MISS%", KIND_SHARE, UNIT_PERCENT,            \
        "The share of last-level cache accesses that missed; on AMD, of level 2 accesses",         \
        PERF, absent_detail,                                                                       \
        .scale = 100, .of = TERM_CACHE_MISSES, .per = TERM_CACHE_REFERENCES,                       \
        .flags = COLUMN_FALLS_BACK | COLUMN_TENTHS | (rare), .priority = 14 * (rank)},             \
    [FIGURE_CACHE_MPKI] = {"cache_misses_per_thousand_instructions", "MPKI", KIND_SHARE,           \
        UNIT_DECIMAL, "Cache misses for each thousand instructions", PERF, absent_detail,          \
        .scale = 1000, .of = TERM_CACHE_MISSES, .per = TERM_CACHE_INSTRUCTIONS,                    \
        .flags = COLUMN_FALLS_BACK | (rare), .priority = 11 * (rank)},                             \
    [FIGURE_BRANCH_MISS] = {"branch_miss_percent", "BR-MISS%", KIND_SHARE, UNIT_PERCENT,           \
        "The share of branches that were mispredicted", PERF, absent_detail, .scale = 100,         \
        .of = TERM_BRANCH_MISSES, .per = TERM_BRANCHES, .flags = COLUMN_TENTHS | (rare),           \
        .priority = 10 * (rank)},                                                                  \
    [FIGURE_FRONTEND] = {"frontend_stall_percent", "FE-STALL%", KIND_SHARE, UNIT_PERCENT,          \
        "The share of cycles with no instruction ready; with Intel's top-down events, of issue "   \
        "slots", PERF, absent_detail, .scale = 100,                                                \
        .of = TERM_FRONTEND_STALLS, .per = TERM_FRONTEND_CYCLES, .flags = (rare),                  \
        .priority = 5 * (rank)},                                                                   \
    [FIGURE_BACKEND] = {"backend_stall_percent", "BE-STALL%", KIND_SHARE, UNIT_PERCENT,            \
        "The share of cycles spent waiting for data or an execution unit; with top-down events, "  \
        "of issue slots", PERF, absent_detail, .scale = 100,                               \
        .of = TERM_BACKEND_STALLS, .per = TERM_BACKEND_CYCLES, .flags = (rare),                    \
        .priority = 6 * (rank)},                                                                   \
    [FIGURE_RUNNING] = {"counter_running_percent", "RUN%", KIND_GAUGE, UNIT_PERCENT,               \
        "The share of time on the PMU for the row's least counted event; below 100, the "          \
        "figures are estimates", PERF, absent, .scale = 1.0 / HUNDREDTHS, .flags = (all),          \
        .priority = 13 * (rank), .metric = {.name = "counted_ratio", \
        .help = "The share of time on the PMU for the least counted event"}},                      \
    [TERM_CLOCK_CYCLES] = TERM("clock_cycles"),                                                    \
    [TERM_CLOCK_NS] = TERM("clock_ns"),                                                            \
    [TERM_CACHE_REFERENCES] = TERM("cache_references"),                                            \
    [TERM_CACHE_MISSES] = TERM("cache_misses"),                                                    \
    [TERM_CACHE_INSTRUCTIONS] = TERM("cache_instructions"),                                        \
    [TERM_BRANCHES] = TERM("branches"),                                                            \
    [TERM_BRANCH_MISSES] = TERM("branch_misses"),                                                  \
    [TERM_FRONTEND_CYCLES] = TERM("frontend_cycles"),                                              \
    [TERM_FRONTEND_STALLS] = TERM("frontend_stalls"),                                              \
    [TERM_BACKEND_CYCLES] = TERM("backend_cycles"),                                                \
    [TERM_BACKEND_STALLS] = TERM("backend_stalls")

#define NOTE_COLUMN                                                                                \
    [FIGURE_LABEL] = {"counter_note", "COUNTED", KIND_TEXT, UNIT_ID,                               \
        "What the row's counters leave out, or why they could not be opened", PERF,                \
        "there is nothing to note", .flags = COLUMN_OPTIONAL | BY_NAME, \
        .metric.use = METRIC_OMITTED, .holds = HOLDS_NOTE}

static const struct column system_columns[] = {
    NOTE_COLUMN, FIGURE_COLUMNS(IDLE, NOT_ASKED, 0, BY_NAME, BY_NAME)};

static const struct column target_columns[] = {
    NOTE_COLUMN, FIGURE_COLUMNS(UNCOUNTED, UNCOUNTED, 0, BY_NAME, BY_NAME)};

#define SOFTWARE_RATE(name, header, help, rank)                                                    \
    {name, header, KIND_GAUGE, UNIT_COUNT, help, PERF, IDLE, .scale = 1.0 / HUNDREDTHS,            \
        .over_time = TIME_INTEGRATED, .priority = (rank)}

static const struct column cpu_columns[] = {
    FIGURE_COLUMNS(IDLE, IDLE, 1, 0, COLUMN_OPTIONAL),
    [FIGURE_LABEL] = {"cpu", "CPU", KIND_GAUGE, UNIT_ID, "The CPU's number", "/proc/stat",
        .flags = COLUMN_SEARCHED, .priority = 20},
    [CORE_TYPE] = {"core_type", "TYPE", KIND_TEXT, UNIT_ID,
        "The PMU of this CPU's core type", "/sys/bus/event_source", "all cores are of one kind",
        .flags = COLUMN_OPTIONAL | COLUMN_SEARCHED, .priority = 9, .after = "cpu",
        .holds = HOLDS_NAME},
    [CORE_SWITCHES] = SOFTWARE_RATE("context_switches_per_second", "CTXSW/s", "Context switches", 4),
    [CORE_MIGRATIONS] = SOFTWARE_RATE("migrations_per_second", "MIGR/s",
        "Threads that moved to this CPU from another", 2),
    [CORE_FAULTS] = SOFTWARE_RATE("page_faults_per_second", "FAULTS/s", "Page faults", 3),
    [CORE_MAJOR_FAULTS] = SOFTWARE_RATE("major_faults_per_second", "MAJFLT/s",
        "Page faults that waited for a disk", 1),
};

#define TRAFFIC(name, header, help, source, absent, rank)                                          \
    {name "_bytes_per_second", header, KIND_GAUGE, UNIT_BYTES, help, source, absent,               \
        .flags = COLUMN_OPTIONAL, .over_time = TIME_INTEGRATED, .priority = (rank)}
#define POWER(name, header, help, source, rank)                                                    \
    {name "_power_watts", header, KIND_GAUGE, UNIT_WATTS, help, source, IDLE,                      \
        .scale = 1 / MILLIONTHS, .flags = COLUMN_OPTIONAL, .priority = (rank)}
#define RESIDENCY(of, state, header, help, source, rank)                                           \
    {of "_c" #state "_percent", header "C" #state "%", KIND_GAUGE, UNIT_PERCENT,                   \
        help " in sleep state C" #state, source "/c" #state "-residency/", IDLE,                   \
        .scale = 1.0 / HUNDREDTHS, .flags = COLUMN_OPTIONAL, .priority = (rank)}
#define CORE_SLEEP(state, rank) \
    RESIDENCY("core", state, "C", "The cores' time", "cstate_core", rank)
#define PACKAGE_SLEEP(state, rank) \
    RESIDENCY("package", state, "P", "The whole package's time", "cstate_pkg or cstate_die", rank)

static const struct column socket_columns[] = {
    FIGURE_COLUMNS(IDLE, IDLE, 1, 0, COLUMN_OPTIONAL),
    [FIGURE_LABEL] = {"socket", "SOCKET", KIND_GAUGE, UNIT_ID, "The package's number",
        "sysfs topology", .priority = 20},
    [SOCKET_MEMORY] = TRAFFIC("memory", "MEM/s", "Memory reads and writes together",
        "uncore_imc, amd_umc or amd_df", IDLE, 16),
    [SOCKET_READ] = TRAFFIC("memory_read", "READ/s", "Bytes read from memory",
        "uncore_imc or amd_umc", IDLE, 18),
    [SOCKET_WRITE] = TRAFFIC("memory_write", "WRITE/s", "Bytes written to memory",
        "uncore_imc or amd_umc", IDLE, 18),
    [SOCKET_UPI_IN] = TRAFFIC("upi_receive", "UPI-RX/s", "Data received from other sockets",
        "uncore_upi", IDLE, 9),
    [SOCKET_UPI_OUT] = TRAFFIC("upi_transmit", "UPI-TX/s", "Data sent to other sockets",
        "uncore_upi", IDLE, 9),
    [SOCKET_POWER] = POWER("package", "POWER", "The package's power",
        "power/energy-pkg/, or powercap", 17),
    [SOCKET_DRAM_POWER] = POWER("dram", "DRAM", "The power of the socket's memory",
        "power/energy-ram/, or powercap", 15),
    [SOCKET_CORE_C1] = CORE_SLEEP(1, 3),
    [SOCKET_CORE_C3] = CORE_SLEEP(3, 1),
    [SOCKET_CORE_C6] = CORE_SLEEP(6, 8),
    [SOCKET_CORE_C7] = CORE_SLEEP(7, 2),
    [SOCKET_C2] = PACKAGE_SLEEP(2, 2),
    [SOCKET_C3] = PACKAGE_SLEEP(3, 1),
    [SOCKET_C6] = PACKAGE_SLEEP(6, 4),
    [SOCKET_C7] = PACKAGE_SLEEP(7, 1),
    [SOCKET_C8] = PACKAGE_SLEEP(8, 1),
    [SOCKET_C9] = PACKAGE_SLEEP(9, 1),
    [SOCKET_C10] = PACKAGE_SLEEP(10, 1),
    [SOCKET_L3_USED] = {"l3_occupancy_bytes", "L3", KIND_GAUGE, UNIT_BYTES,
        "Level 3 cache in use", "resctrl llc_occupancy", NO_RESCTRL,
        .flags = COLUMN_OPTIONAL, .priority = 8},
    [SOCKET_L3_TOTAL] = TRAFFIC("l3_memory", "L3-MEM/s",
        "Traffic between the level 3 cache and all memory",
        "resctrl mbm_total_bytes", NO_RESCTRL, 4),
    [SOCKET_L3_LOCAL] = TRAFFIC("l3_local_memory", "L3-LOCAL/s",
        "Traffic between the level 3 cache and the socket's own memory",
        "resctrl mbm_local_bytes", NO_RESCTRL, 3),
};

static const struct column count_columns[] = {
    [COUNT_SCOPE] = {"scope", "SCOPE", KIND_TEXT, UNIT_ID,
        "What is counted: system, job, process, cgroup, socket or cpu", "the command line",
        .flags = COLUMN_SEARCHED, .priority = 8, .holds = HOLDS_NAME},
    [COUNT_TARGET] = {"target", "TARGET", KIND_TEXT, UNIT_ID,
        "The pid, the cgroup's path, the socket or the CPU; for the system or the job, all",
        "the command line", .flags = COLUMN_SEARCHED, .priority = 7, .holds = HOLDS_NAME},
    [COUNT_NAME] = {"name", "NAME", KIND_TEXT, UNIT_ID,
        "The process's or container's name", "the processes and cgroups tables",
        "it is not a process or a container", .flags = COLUMN_SEARCHED | COLUMN_OPTIONAL,
        .priority = 4, .holds = HOLDS_NAME},
    [COUNT_EVENT] = {"event", "EVENT", KIND_TEXT, UNIT_ID,
        "The event's name, as given to --counters", "--counters",
        .flags = COLUMN_SEARCHED, .priority = 10, .holds = HOLDS_NAME},
    [COUNT_AMOUNT] = {"count", "COUNT", KIND_GAUGE, UNIT_COUNT,
        "The count in this interval, scaled up if it was multiplexed", PERF,
        "counting began during this interval", .scale = 1.0 / HUNDREDTHS, .priority = 3,
        .over_time = TIME_SUMMED, .metric.use = METRIC_OMITTED},
    [COUNT_RATE] = {"count_per_second", "COUNT/s", KIND_GAUGE, UNIT_COUNT,
        "The count for each second", PERF, IDLE, .scale = 1.0 / HUNDREDTHS, .priority = 9,
        .over_time = TIME_INTEGRATED, .metric = {.name = "events_total",
        .help = "The event's count, scaled up where it was multiplexed"}},
    [COUNT_UNIT] = {"unit", "UNIT", KIND_TEXT, UNIT_ID,
        "The unit of the count", "/sys/bus/event_source", "the count is a plain number of events",
        .flags = COLUMN_OPTIONAL, .priority = 6, .holds = HOLDS_NAME},
    [COUNT_RUNNING] = {"running_percent", "RUN%", KIND_GAUGE, UNIT_PERCENT,
        "The share of the time that the event was on the PMU", PERF, IDLE,
        .scale = 1.0 / HUNDREDTHS, .priority = 2},
    [COUNT_NOTE] = {"note", "NOTE", KIND_TEXT, UNIT_ID,
        "What the count leaves out, or why there is none", PERF, "there is nothing to note",
        .flags = COLUMN_OPTIONAL | COLUMN_LONG, .priority = 5, .metric.use = METRIC_OMITTED,
        .holds = HOLDS_NOTE},
};
// clang-format on

const struct table_spec counts_spec = {
    .name = "counters",
    .help = "The events named with --counters; without it, the system's cycles and instructions.",
    COLUMNS(count_columns),
    .metrics = {.prefix = "pmu", .labels = {"scope", "target", "name", "event", "unit"}},
};

const struct table_spec cpu_figures_spec = {
    .name = "cpu_counters",
    .help = "The work that each CPU did, measured by its performance counters.",
    COLUMNS(cpu_columns),
    .on_request = true,
    .metrics = {.prefix = "cpu_pmu", .labels = {"cpu"}},
};

const struct table_spec socket_spec = {
    .name = "sockets",
    .help = "Each socket's counters: its cores, memory traffic, links, power and sleep states.",
    COLUMNS(socket_columns),
    .on_request = true,
    .metrics = {.prefix = "socket", .labels = {"socket"}},
};

const struct table_spec system_figures_spec = {
    .name = "system_counters",
    .extends = "system",
    COLUMNS(system_columns),
    .single = true,
};

const struct table_spec process_figures_spec = {
    .name = "process_counters",
    .extends = "processes",
    COLUMNS(target_columns),
};

const struct table_spec cgroup_figures_spec = {
    .name = "cgroup_counters",
    .extends = "cgroups",
    COLUMNS(target_columns),
};
