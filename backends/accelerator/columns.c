#include "backends/accelerator/columns.h"

#define EITHER "the vendor's library, or sysfs"
#define LIBRARY "the vendor's library"
#define CLIENTS "the vendor's library, KFD or /proc/PID/fdinfo"
#define NOT_LOCAL "hwtop cannot see this process"
#define NOT_FOR_PROCESS "the driver does not report this value for the process"
#define NOT_FOR_INSTANCE "the driver does not report this value for the instance, or not yet"
#define HOLDS_NONE "no accelerator is held"
#define NONE_OR_UNKNOWN HOLDS_NONE ", or the driver does not report this value"
#define IF_HELD (COLUMN_NULL_IS_UNLIMITED | COLUMN_OPTIONAL | COLUMN_SPARSE)

// clang-format off
#define INDEX_COLUMN {"index", "GPU", KIND_GAUGE, UNIT_ID, \
    "The card's number in its vendor's tool. Other cards follow, in PCI address order", \
    "the vendor's library, or libpci", .priority = 20}
#define BUS_ID_COLUMN(rank) {"bus_id", "BUS-ID", KIND_TEXT, UNIT_ID, \
    "The card's PCI address", "libpci", .flags = COLUMN_SEARCHED, .priority = (rank), \
        .metric.name = "device", .holds = HOLDS_NAME}
#define PATHS_COLUMN {"cgroup_paths", "PATHS", KIND_TEXT, .flags = COLUMN_INTERNAL, \
        .holds = HOLDS_NAME}
#define SM_COLUMN(...) {"sm_active_percent", "SM%", KIND_GAUGE, UNIT_PERCENT, \
    "The share of the compute units (SMs, AI cores) that had work", LIBRARY, \
    .scale = PERCENT_STEP, .flags = COLUMN_OPTIONAL, __VA_ARGS__}
#define TENSOR_COLUMN(...) {"tensor_active_percent", "TENSOR%", KIND_GAUGE, UNIT_PERCENT, \
    "The share of the time in which the tensor or matrix units worked", LIBRARY, \
    .scale = PERCENT_STEP, .flags = COLUMN_OPTIONAL, __VA_ARGS__}
#define BANDWIDTH_COLUMN(...) {"memory_bandwidth_percent", "MEM-BW%", KIND_GAUGE, UNIT_PERCENT, \
    "The share of the memory's bandwidth that was used, or else of the time in which the memory " \
    "was busy", EITHER, .scale = PERCENT_STEP, .flags = COLUMN_OPTIONAL, __VA_ARGS__}
#define TRAFFIC_COLUMN(name, header, help, number) {name "_bytes_per_second", header, KIND_GAUGE, \
    UNIT_BYTES, help, EITHER, .over_time = TIME_INTEGRATED, .added = (number)}

static const struct column card_columns[] = {
    [CARD_INDEX] = INDEX_COLUMN,
    [CARD_NAME] = {"name", "NAME", KIND_TEXT, UNIT_ID,
        "The product name", "the driver, or pci.ids", .flags = COLUMN_SEARCHED, .priority = 14,
        .holds = HOLDS_NAME},
    [CARD_BUS_ID] = BUS_ID_COLUMN(11),
    [CARD_TEMPERATURE] = {"temperature_celsius", "TEMP", KIND_GAUGE, UNIT_CELSIUS,
        "The chip's temperature; on MetaX and AMD, that of its hottest spot", EITHER,
        .scale = 1e-3, .priority = 16},
    [CARD_POWER] = {"power_watts", "POWER", KIND_GAUGE, UNIT_WATTS,
        "The power that the card draws; on an AMD APU, this includes the CPU", EITHER,
        .scale = 1e-3, .priority = 15},
    [CARD_POWER_LIMIT] = {"power_limit_watts", "CAP", KIND_GAUGE, UNIT_WATTS,
        "The power cap; on Ascend, the rated power", EITHER, .scale = 1e-3, .priority = 12},
    [CARD_MEMORY_USED] = {"memory_used_bytes", "MEM", KIND_GAUGE, UNIT_BYTES,
        "The card's memory that is in use", EITHER, .priority = 18},
    [CARD_MEMORY_TOTAL] = {"memory_total_bytes", "MEM-MAX", KIND_GAUGE, UNIT_BYTES,
        "The card's total memory", EITHER, .priority = 13},
    [CARD_MEMORY_SHARE] = {"memory_used_percent", "MEM%", KIND_SHARE, UNIT_PERCENT,
        "The share of the card's memory that is in use", "used and total memory",
        .scale = 100, .flags = COLUMN_SATURATION,
        .of = CARD_MEMORY_USED, .per = CARD_MEMORY_TOTAL},
    [CARD_BUSY] = {"busy_percent", "BUSY%", KIND_GAUGE, UNIT_PERCENT,
        "Utilisation, as the driver reports it; otherwise the busiest engine, summed over clients",
        EITHER ", or fdinfo", .scale = PERCENT_STEP, .priority = 19},
    [CARD_STATE] = {"state", "STATE", KIND_TEXT, UNIT_ID,
        "available if the card works, whether or not it is held; `note` explains other states",
        EITHER, .flags = COLUMN_SEARCHED, .priority = 17, .highlight = HIGHLIGHT_STATE,
        .metric.use = METRIC_STATE, .holds = HOLDS_NAME},
    [CARD_STALE] = {"stale", "STALE", KIND_GAUGE, UNIT_FLAG,
        "Whether reading the card hangs or crashes; its holders may then be out of date", "hwtop"},
    [CARD_CLOCK] = {"clock_hertz", "CLOCK", KIND_GAUGE, UNIT_HERTZ,
        "The clock frequency of the card's compute cores", EITHER, .scale = 1e6},
    [CARD_MEMORY_CLOCK] = {"memory_clock_hertz", "MEM-CLOCK", KIND_GAUGE, UNIT_HERTZ,
        "The clock frequency of the card's memory", EITHER, .scale = 1e6},
    [CARD_FAN_SPEED] = {"fan_rpm", "FAN", KIND_GAUGE, UNIT_COUNT,
        "The speed of the card's first fan, in revolutions per minute", EITHER},
    [CARD_FAN_SHARE] = {"fan_percent", "FAN%", KIND_GAUGE, UNIT_PERCENT,
        "The speed requested of the first fan, as a share of its normal maximum", EITHER,
        .scale = PERCENT_STEP},
    [CARD_THROTTLE] = {"throttle_reasons", "THROTTLE", KIND_TEXT, UNIT_ID,
        "Why the card's clocks are lowered: none, or a list of power, thermal, power_brake, "
        "current, hardware, setting and other", EITHER, .flags = COLUMN_SEARCHED,
        .metric.use = METRIC_STATE, .holds = HOLDS_NAME},
    [CARD_ECC_CORRECTED] = {"ecc_corrected_errors", "ECC-CE", KIND_GAUGE, UNIT_COUNT,
        "Memory errors that were corrected, since the driver last reset the count", EITHER,
        .over_time = TIME_CUMULATIVE},
    [CARD_ECC_UNCORRECTED] = {"ecc_uncorrected_errors", "ECC-UE", KIND_GAUGE, UNIT_COUNT,
        "Memory errors that could not be corrected", EITHER, .flags = COLUMN_WARN_NONZERO,
        .over_time = TIME_CUMULATIVE},
    [CARD_PCIE_GENERATION] = {"pcie_generation", "GEN", KIND_GAUGE, UNIT_ID,
        "The current generation of the PCIe link; an idle card may lower it", EITHER,
        .metric.use = METRIC_GAUGE},
    [CARD_PCIE_WIDTH] = {"pcie_width", "LANES", KIND_GAUGE, UNIT_ID,
        "The PCIe lanes in use", EITHER, .metric.use = METRIC_GAUGE},
    [CARD_PCIE_MAX_GENERATION] = {"pcie_max_generation", "GEN-MAX", KIND_GAUGE, UNIT_ID,
        "The card's highest PCIe generation", EITHER, .metric.use = METRIC_GAUGE},
    [CARD_PCIE_MAX_WIDTH] = {"pcie_max_width", "LANES-MAX", KIND_GAUGE, UNIT_ID,
        "The most PCIe lanes that the card can use", EITHER, .metric.use = METRIC_GAUGE},
    [CARD_LINKS_UP] = {"peer_links_up", "LINKS-UP", KIND_GAUGE, UNIT_COUNT,
        "Card-to-card links (MetaXLink, NVLink, HCCS) that are up", LIBRARY},
    [CARD_LINKS] = {"peer_links", "LINKS", KIND_GAUGE, UNIT_COUNT,
        "All card-to-card links, whether up or down", LIBRARY},
    [CARD_NUMA_NODE] = {"numa_node", "NUMA", KIND_GAUGE, UNIT_ID,
        "The NUMA node that the card is attached to", "sysfs",
        "the firmware assigns the card to no node"},
    [CARD_VENDOR] = {"vendor", "VENDOR", KIND_TEXT, UNIT_ID,
        "The chip's maker", "libpci", .flags = COLUMN_SEARCHED, .holds = HOLDS_NAME},
    [CARD_PCI_ID] = {"pci_id", "PCI-ID", KIND_TEXT, UNIT_ID,
        "The card's PCI vendor and device ids", "libpci", .holds = HOLDS_NAME},
    [CARD_DRIVER] = {"driver", "DRIVER", KIND_TEXT, UNIT_ID,
        "The kernel driver that is bound to the card", "sysfs", "no driver is bound to the card",
        .flags = COLUMN_SEARCHED, .holds = HOLDS_NAME},
    [CARD_DRIVER_VERSION] = {"driver_version", "DRIVER-VER", KIND_TEXT, UNIT_ID,
        "The version of the kernel driver", EITHER, .holds = HOLDS_NAME},
    [CARD_RUNTIME_VERSION] = {"runtime_version", "RUNTIME", KIND_TEXT, UNIT_ID,
        "The MACA version, or the newest CUDA version that the driver supports", LIBRARY,
        .holds = HOLDS_NAME},
    [CARD_FIRMWARE_VERSION] = {"firmware_version", "FIRMWARE", KIND_TEXT, UNIT_ID,
        "The version of the card's BIOS or firmware", EITHER, .holds = HOLDS_NAME},
    [CARD_HOLDERS] = {"holders", "HOLDERS", KIND_GAUGE, UNIT_COUNT,
        "The number of the card's rows in accelerator_clients; 0 only if it is known to be free",
        CLIENTS},
    [CARD_HELD_BY] = {"held_by", "HELD-BY", KIND_TEXT, UNIT_ID,
        "Each holder's container, or else its process name. Those after \"open:\" only have the "
        "card open",
        CLIENTS, "hwtop sees no holder", .flags = COLUMN_SEARCHED | IF_HELD, .priority = 10,
        .metric.use = METRIC_OMITTED, .holds = HOLDS_NAME},
    [CARD_NOTE] = {"note", "NOTE", KIND_TEXT, UNIT_ID,
        "Why the card's state is not `available`", "hwtop", "the card is available",
        .flags = IF_HELD | COLUMN_LONG, .priority = 1, .metric.use = METRIC_OMITTED,
        .holds = HOLDS_NOTE},
    [CARD_PATHS] = PATHS_COLUMN,
    /* For --doctor. A table has one reason for each column, but each card can need its own fix. */
    [CARD_FIX] = {"fix", "FIX", KIND_TEXT, .flags = COLUMN_INTERNAL, .holds = HOLDS_SECRET},
    [CARD_UUID] = {"uuid", "UUID", KIND_TEXT, UNIT_ID,
        "The card's unique id, as the vendor's tool shows it", EITHER, .flags = COLUMN_SEARCHED,
        .holds = HOLDS_NAME, .added = 1},
    [CARD_VENDOR_INDEX] = {"vendor_index", "VENDOR-GPU", KIND_GAUGE, UNIT_ID,
        "The card's number in the vendor's tool, such as nvidia-smi", LIBRARY, .added = 2},
    [CARD_SM_ACTIVE] = SM_COLUMN(.priority = 9, .after = "busy_percent", .added = 3),
    [CARD_TENSOR_ACTIVE] = TENSOR_COLUMN(.added = 4),
    [CARD_MEMORY_BANDWIDTH] = BANDWIDTH_COLUMN(.added = 5),
    [CARD_PEER_RECEIVED] = TRAFFIC_COLUMN("peer_received", "LINK-RX/s",
        "Data that the card received over its card-to-card links", 6),
    [CARD_PEER_SENT] = TRAFFIC_COLUMN("peer_sent", "LINK-TX/s",
        "Data that the card sent over its card-to-card links", 7),
    [CARD_PCIE_RECEIVED] = TRAFFIC_COLUMN("pcie_received", "PCIE-RX/s",
        "Data that the card received over PCIe", 8),
    [CARD_PCIE_SENT] = TRAFFIC_COLUMN("pcie_sent", "PCIE-TX/s",
        "Data that the card sent over PCIe", 9),
    [CARD_MEMORY_TEMPERATURE] = {"memory_temperature_celsius", "MEM-TEMP", KIND_GAUGE, UNIT_CELSIUS,
        "The temperature of the card's memory", EITHER, .scale = 1e-3, .added = 10},
    [CARD_ENERGY] = {"energy_joules", "JOULES", KIND_GAUGE, UNIT_COUNT,
        "The energy that the card has used, since the driver last reset the count", EITHER,
        .scale = 1e-6, .over_time = TIME_CUMULATIVE, .added = 11},
    [CARD_REMAPPED_CORRECTED] = {"remapped_rows_corrected", "REMAP-CE", KIND_GAUGE, UNIT_COUNT,
        "Memory rows or pages that were replaced after corrected errors, in the card's life",
        LIBRARY, .over_time = TIME_CUMULATIVE, .added = 12},
    [CARD_REMAPPED_UNCORRECTED] = {"remapped_rows_uncorrected", "REMAP-UE", KIND_GAUGE, UNIT_COUNT,
        "Memory rows or pages that were replaced after uncorrected errors, in the card's life",
        LIBRARY, .over_time = TIME_CUMULATIVE, .added = 13},
    [CARD_ACTION] = {"action", "ACTION", KIND_TEXT, UNIT_ID,
        "What ends the card's fault: restart the program, reset the card, restart the machine or "
        "replace the card", EITHER, "no action is known to be needed", .flags = IF_HELD,
        .priority = 16, .after = "state", .metric.use = METRIC_STATE, .holds = HOLDS_NAME,
        .added = 14},
    [CARD_ACTIVITY] = {"activity", "ACTIVITY", KIND_TEXT, UNIT_ID,
        "idle, working, or waiting if the card counts as busy while its units, its memory and its "
        "power show no work", "hwtop", "the driver reports too little to tell",
        .flags = COLUMN_SEARCHED | COLUMN_OPTIONAL,
        .metric.use = METRIC_STATE, .holds = HOLDS_NAME, .added = 15},
    [CARD_HELD_SINCE] = {"held_seconds", "HELD-FOR", KIND_AGE, UNIT_SECONDS,
        "How long the card has had a holder; if it had one when hwtop started, counted from the "
        "start of its oldest holder", "hwtop", "hwtop sees no holder, or not when it began",
        .flags = IF_HELD, .added = 16},
    [CARD_IDLE_SINCE] = {"idle_seconds", "IDLE-FOR", KIND_AGE, UNIT_SECONDS,
        "How long the card has been less than 2% busy, video included, while hwtop watched it", "hwtop",
        "the card is busy, or its utilisation is unknown", .flags = IF_HELD, .added = 17},
    [CARD_USERS] = {"users", "USERS", KIND_TEXT, UNIT_ID,
        "The users whose processes hold the card", CLIENTS, "hwtop sees no holder's process",
        .flags = COLUMN_SEARCHED | IF_HELD, .metric.use = METRIC_OMITTED, .holds = HOLDS_NAME,
        .added = 18},
    [CARD_VIDEO_BUSY] = {"video_busy_percent", "VIDEO%", KIND_GAUGE, UNIT_PERCENT,
        "The utilisation of the video encoder or decoder, whichever is higher", "NVML",
        .scale = PERCENT_STEP, .added = 19},
    [CARD_PCIE_REPLAYS] = {"pcie_replays", "REPLAYS", KIND_GAUGE, UNIT_COUNT,
        "PCIe packets that had to be sent again", "NVML", .over_time = TIME_CUMULATIVE,
        .added = 20},
    [CARD_PEER_ERRORS] = {"peer_link_errors", "LINK-ERR", KIND_GAUGE, UNIT_COUNT,
        "CRC errors, replays and recoveries on all card-to-card links", "NVML",
        .over_time = TIME_CUMULATIVE, .added = 21},
};

static const struct column client_columns[] = {
    [CLIENT_INDEX] = INDEX_COLUMN,
    [CLIENT_BUS_ID] = BUS_ID_COLUMN(5),
    [CLIENT_INSTANCE] = {"instance", "MIG", KIND_GAUGE, UNIT_ID,
        "The MIG GPU instance, MetaX sGPU or Ascend chip that the process uses", LIBRARY,
        "the card is not partitioned",
        .flags = COLUMN_OPTIONAL, .priority = 12, .metric.name = "gpu_instance"},
    [CLIENT_PID] = {"pid", "PID", KIND_GAUGE, UNIT_ID,
        "Process id", CLIENTS, "the driver's pids belong to another pid namespace",
        .flags = COLUMN_SEARCHED, .priority = 19},
    [CLIENT_FOREIGN_PID] = {"foreign_pid", "DRIVER-PID", KIND_GAUGE, UNIT_ID,
        "The pid that the driver reports, if it may belong to another pid namespace", CLIENTS,
        "the pid belongs to hwtop's own namespace",
        .flags = COLUMN_OPTIONAL, .priority = 11},
    [CLIENT_USER] = {"user", "USER", KIND_TEXT, UNIT_ID,
        "The process's user", "the processes table", NOT_LOCAL,
        .flags = COLUMN_SEARCHED, .priority = 15, .holds = HOLDS_NAME},
    [CLIENT_CONTAINER] = {"container", "CONTAINER", KIND_TEXT, UNIT_ID,
        "The process's container", "the processes table",
        "the process is in no container that hwtop can see",
        .flags = COLUMN_SEARCHED | IF_HELD, .priority = 17, .holds = HOLDS_NAME},
    [CLIENT_BUSY] = {"busy_percent", "BUSY%", KIND_GAUGE, UNIT_PERCENT,
        "The process's utilisation of the engine that it uses most", "NVML or /proc/PID/fdinfo",
        NOT_FOR_PROCESS,
        .scale = PERCENT_STEP, .flags = COLUMN_OPTIONAL, .priority = 14},
    [CLIENT_MEMORY] = {"memory_bytes", "MEM", KIND_GAUGE, UNIT_BYTES,
        "The process's memory on the card; on a card without memory, its system memory",
        CLIENTS,
        NOT_FOR_PROCESS, .priority = 18},
    [CLIENT_SOURCE] = {"evidence", "SOURCE", KIND_TEXT, UNIT_ID,
        "How the process was found: driver or fdinfo if it uses the card; open if it is only "
        "known to have the card's device node open",
        "hwtop", .priority = 16, .aliases = "SEEN", .holds = HOLDS_NAME},
    [CLIENT_NAME] = {"name", "NAME", KIND_TEXT, UNIT_ID,
        "The process's name", "the processes table", NOT_LOCAL, .flags = COLUMN_SEARCHED,
        .metric.name = "program", .holds = HOLDS_NAME},
    [CLIENT_COMMAND] = {"command", "COMMAND", KIND_TEXT, UNIT_ID,
        "The process's command line", "the processes table", NOT_LOCAL,
        .flags = COLUMN_SEARCHED | COLUMN_LONG, .priority = 13, .metric.use = METRIC_SECRET,
        .holds = HOLDS_COMMAND},
    [CLIENT_CPU] = {"cpu_percent", "CPU%", KIND_RATE, UNIT_PERCENT,
        "The process's CPU use; 100 is one CPU", "the processes table",
        "the holder is new, or " NOT_LOCAL, .scale = 1e-7, .highlight = HIGHLIGHT_CPU,
        .after = "memory_bytes", .added = 1, .metric.use = METRIC_OMITTED},
    [CLIENT_RSS] = {"rss_bytes", "RSS", KIND_GAUGE, UNIT_BYTES,
        "The process's resident memory on the host", "the processes table", NOT_LOCAL,
        .after = "cpu_percent", .added = 2, .metric.use = METRIC_OMITTED},
    [CLIENT_START] = {"age_seconds", "AGE", KIND_AGE, UNIT_SECONDS,
        "Time since the process started", "the processes table", NOT_LOCAL,
        .after = "rss_bytes", .added = 3, .metric.use = METRIC_OMITTED},
    [CLIENT_TITLE] = {"title", "TITLE", KIND_TEXT, UNIT_ID,
        "A short name for what the process runs, such as train.py", "the processes table",
        NOT_LOCAL, .flags = COLUMN_SEARCHED, .after = "name", .added = 4, .formerly = CLIENT_NAME,
        .metric.use = METRIC_OMITTED, .holds = HOLDS_COMMAND},
};

static const struct column instance_columns[] = {
    [INSTANCE_INDEX] = INDEX_COLUMN,
    [INSTANCE_BUS_ID] = BUS_ID_COLUMN(5),
    [INSTANCE_ID] = {"instance", "MIG", KIND_GAUGE, UNIT_ID,
        "The instance's id", LIBRARY, .priority = 19, .metric.name = "gpu_instance"},
    [INSTANCE_NAME] = {"name", "NAME", KIND_TEXT, UNIT_ID,
        "The instance's profile, such as 3g.40gb", LIBRARY, NOT_FOR_INSTANCE,
        .flags = COLUMN_SEARCHED, .priority = 16, .holds = HOLDS_NAME},
    [INSTANCE_MEMORY_USED] = {"memory_used_bytes", "MEM", KIND_GAUGE, UNIT_BYTES,
        "The instance's memory that is in use", LIBRARY, NOT_FOR_INSTANCE, .priority = 18},
    [INSTANCE_MEMORY_TOTAL] = {"memory_total_bytes", "MEM-MAX", KIND_GAUGE, UNIT_BYTES,
        "The instance's total memory", LIBRARY, NOT_FOR_INSTANCE, .priority = 17},
    [INSTANCE_PATHS] = PATHS_COLUMN,
    [INSTANCE_UUID] = {"uuid", "UUID", KIND_TEXT, UNIT_ID,
        "The instance's unique id", LIBRARY, NOT_FOR_INSTANCE, .flags = COLUMN_SEARCHED,
        .holds = HOLDS_NAME, .added = 1},
    [INSTANCE_BUSY] = {"busy_percent", "BUSY%", KIND_GAUGE, UNIT_PERCENT,
        "The share of the time in which the instance had work", LIBRARY, NOT_FOR_INSTANCE,
        .scale = PERCENT_STEP, .flags = COLUMN_OPTIONAL, .priority = 15, .added = 2},
    [INSTANCE_SM_ACTIVE] = SM_COLUMN(.absent = NOT_FOR_INSTANCE, .priority = 14, .added = 3),
    [INSTANCE_TENSOR_ACTIVE] =
        TENSOR_COLUMN(.absent = NOT_FOR_INSTANCE, .priority = 13, .added = 4),
    [INSTANCE_MEMORY_BANDWIDTH] =
        BANDWIDTH_COLUMN(.absent = NOT_FOR_INSTANCE, .priority = 12, .added = 5),
};

static const struct column process_columns[] = {
    [HOLDING_CARDS] = {"accelerators", "GPU", KIND_TEXT, UNIT_ID,
        "The indexes of the cards that the process holds; ? marks one that it only has open",
        CLIENTS, HOLDS_NONE, .flags = IF_HELD, .priority = 13, .after = "rss_bytes",
        .holds = HOLDS_NAME},
    [HOLDING_BUSY] = {"accelerator_busy_percent", "GPU%", KIND_GAUGE, UNIT_PERCENT,
        "The process's utilisation of its cards; 100 is one whole card", CLIENTS, NONE_OR_UNKNOWN,
        .scale = PERCENT_STEP, .flags = IF_HELD, .aggregate = AGG_SUM, .priority = 13,
        .after = "accelerators", .aliases = "GPU_PERCENT",
        .metric.help = "Utilisation of the cards that are held"},
    [HOLDING_MEMORY] = {"accelerator_memory_bytes", "GPU-MEM", KIND_GAUGE, UNIT_BYTES,
        "The process's memory on its cards", CLIENTS, NONE_OR_UNKNOWN,
        .flags = IF_HELD, .aggregate = AGG_SUM, .priority = 15,
        .after = "accelerator_busy_percent"},
};

static const struct column cgroup_columns[] = {
    [HOLDING_CARDS] = {"accelerators", "GPU", KIND_TEXT, UNIT_ID,
        "The indexes of the cards that the cgroup's processes hold; ? marks one that they only "
        "have open",
        CLIENTS, HOLDS_NONE, .flags = IF_HELD, .priority = 17, .after = "memory_of_limit_percent",
        .holds = HOLDS_NAME},
    [HOLDING_BUSY] = {"accelerator_busy_percent", "GPU%", KIND_GAUGE, UNIT_PERCENT,
        "The mean utilisation of the cgroup's cards, including work by other cgroups",
        "the accelerators table", NONE_OR_UNKNOWN, .scale = PERCENT_STEP,
        .flags = IF_HELD, .priority = 14, .after = "accelerators"},
    [HOLDING_MEMORY] = {"accelerator_memory_bytes", "GPU-MEM", KIND_GAUGE, UNIT_BYTES,
        "The memory that the cgroup's processes have on their cards", CLIENTS, NONE_OR_UNKNOWN,
        .flags = IF_HELD, .priority = 14, .after = "accelerator_busy_percent"},
};
// clang-format on

const struct table_spec card_spec = {
    .name = "accelerators",
    .help = "Each GPU, NPU or other accelerator on the PCI bus.",
    COLUMNS(card_columns),
    .order = "index",
    .printed_with = "accelerator_clients",
    .metrics = {.prefix = "accelerator", .labels = {"bus_id", "index"}},
};

const struct table_spec client_spec = {
    .name = "accelerator_clients",
    .help = "One row for each process and each accelerator that it holds.",
    COLUMNS(client_columns),
    .order = "index",
    .printed_with = "accelerator_instances",
    .metrics = {.prefix = "accelerator_holder",
                .labels = {"bus_id", "index", "instance", "name", "evidence", "container"},
                .count_name = "processes",
                .count_help =
                    "How many processes of this program and container hold the accelerator."},
};

const struct table_spec instance_spec = {
    .name = "accelerator_instances",
    .help = "Each part of a card: a MIG instance, a MetaX sGPU, or a chip of an Atlas 300I Duo.",
    COLUMNS(instance_columns),
    .order = "index",
    .metrics = {.prefix = "accelerator_instance", .labels = {"bus_id", "index", "instance"}},
};

const struct table_spec process_holding_spec = {
    .name = "process_accelerators",
    .extends = "processes",
    COLUMNS(process_columns),
};

const struct table_spec cgroup_holding_spec = {
    .name = "cgroup_accelerators",
    .extends = "cgroups",
    COLUMNS(cgroup_columns),
};

const char *card_state_name(enum card_state state)
{
    static const char *const names[CARD_STATES] = {
        [STATE_AVAILABLE] = "available",   [STATE_STARTING] = "starting",
        [STATE_ASLEEP] = "asleep",         [STATE_RESTING] = "resting",
        [STATE_NO_DRIVER] = "no driver",   [STATE_VFIO] = "vfio",
        [STATE_NO_LIBRARY] = "no library", [STATE_UNREADABLE] = "unreadable",
        [STATE_STALE] = "stale",           [STATE_WARNING] = "warning",
        [STATE_FAULT] = "fault",           [STATE_UNAVAILABLE] = "unavailable",
        [STATE_RESETTING] = "resetting",   [STATE_LOST] = "lost",
        [STATE_HIDDEN] = "hidden",
    };
    return names[state];
}

const char *card_action_name(enum card_action action)
{
    static const char *const names[CARD_ACTIONS] = {
        [RESTART_PROGRAM] = "restart the program",
        [RESET_CARD] = "reset the card",
        [RESTART_MACHINE] = "restart the machine",
        [REPLACE_CARD] = "replace the card",
    };
    return names[action];
}

enum card_state card_state_of(const struct row *card)
{
    const char *name = row_string(card, CARD_STATE);
    for (enum card_state state = 0; name && state < CARD_STATES; state++)
        if (equals(name, card_state_name(state)))
            return state;
    return STATE_UNREADABLE;
}
