#include "query/period/tables.h"

const char *const grouping_names[] = {"container", "user", "program", "process"};

#define SUMMED "the cgroups table for a container, otherwise the processes table"
#define ONE_PROCESS "the row is not one process"
#define NO_LIMIT "it is not a container with such a limit"
#define NO_MEMORY "no sample saw it alive"
#define NO_CARD "it held no card"
#define LIMIT (COLUMN_OPTIONAL | COLUMN_NULL_IS_UNLIMITED)
#define BYTES(name, header, help, absent, more_flags, rank)                 \
    {                                                                       \
        name, header, KIND_GAUGE, UNIT_BYTES, help, SUMMED, absent,         \
            .flags = (more_flags), .aggregate = AGG_SUM, .priority = (rank) \
    }

// clang-format off
static const struct column usage_columns[] = {
    [USAGE_NAME] = {"name", "NAME", KIND_TEXT, UNIT_ID,
        "The container, user or program. " NO_CONTAINER_NAME " is all processes outside "
        "containers, and " OTHERS_NAME " is the small rows of a very long table", "hwtop",
        .flags = COLUMN_SEARCHED, .priority = 20, .holds = HOLDS_SECRET},
    [USAGE_PID] = {"pid", "PID", KIND_GAUGE, UNIT_ID, "With --by process, the process id", "hwtop",
        ONE_PROCESS, .flags = COLUMN_OPTIONAL | COLUMN_SEARCHED, .priority = 18},
    [USAGE_USER] = {"user", "USER", KIND_TEXT, UNIT_ID, "With --by process, its last user",
        "hwtop", ONE_PROCESS, .flags = COLUMN_OPTIONAL | COLUMN_SEARCHED, .priority = 12,
        .holds = HOLDS_NAME},
    [USAGE_CONTAINER] = {"container", "CONTAINER", KIND_TEXT, UNIT_ID,
        "With --by process, its last container", "hwtop",
        "the row is not one process in a container", .flags = COLUMN_OPTIONAL | COLUMN_SEARCHED,
        .priority = 11, .holds = HOLDS_NAME},
    [USAGE_CPU] = {"cpu_seconds", "CPU-TIME", KIND_GAUGE, UNIT_SECONDS,
        "CPU time, including processes that lived between two samples", SUMMED, .scale = 1e-9,
        .aggregate = AGG_SUM, .priority = 19, .highlight = HIGHLIGHT_CPU, .aliases = "CPU,TIME"},
    [USAGE_CPU_LIMIT] = {"cpu_limit_percent", "CPU-MAX", KIND_GAUGE, UNIT_PERCENT,
        "The container's last CPU limit; 100 is one CPU", SUMMED, NO_LIMIT, .scale = 1e-3,
        .flags = LIMIT},
    [USAGE_CPU_OF_LIMIT] = {"cpu_of_limit_percent", "OF-MAX%", KIND_GAUGE, UNIT_PERCENT,
        "CPU time as a share of what the limit allowed while the container had one", SUMMED,
        NO_LIMIT, .scale = 1e-3, .flags = LIMIT | COLUMN_SATURATION, .priority = 7},
    [USAGE_MEAN_MEMORY] = BYTES("mean_memory_bytes", "MEAN-MEM",
        "Mean memory while it ran: a container's working set, one process's resident memory, or "
        "that of several with each shared page counted once", NO_MEMORY, COLUMN_FALLS_BACK, 13),
    [USAGE_PEAK_MEMORY] = {"peak_memory_bytes", "PEAK-MEM", KIND_GAUGE, UNIT_BYTES,
        "The most memory at one time, from the samples and the kernel's high-water marks", SUMMED,
        NO_MEMORY, .flags = COLUMN_FALLS_BACK, .aggregate = AGG_MAX, .priority = 17,
        .aliases = "MEM,MEMORY"},
    [USAGE_PEAK_TIME] = {"peak_memory_time", "PEAK-TIME", KIND_TEXT, UNIT_ID,
        "The time of the first sample at or after that peak, in UTC", "hwtop", NO_MEMORY,
        .holds = HOLDS_TIME},
    [USAGE_PEAK_AT] = {"peak_memory_at", "AT", KIND_TEXT, UNIT_ID,
        "The time of the first sample at or after that peak", "hwtop", NO_MEMORY,
        .flags = COLUMN_INTERNAL, .priority = 10, .holds = HOLDS_NAME},
    [USAGE_PEAK_NS] = {"peak_memory_ns", "AT", KIND_GAUGE, UNIT_ID, .flags = COLUMN_INTERNAL},
    [USAGE_PEAK_SAMPLED] = {"peak_memory_sampled", "SAMPLED", KIND_GAUGE, UNIT_FLAG,
        "Whether a higher peak could lie between two samples; if not, the kernel's high-water "
        "mark confirms the peak", "hwtop", NO_MEMORY, .priority = 9},
    [USAGE_MEMORY_LIMIT] = {"memory_limit_bytes", "MEM-MAX", KIND_GAUGE, UNIT_BYTES,
        "The container's memory limit at the time of its peak", SUMMED, NO_LIMIT, .flags = LIMIT},
    [USAGE_PEAK_OF_LIMIT] = {"peak_memory_of_limit_percent", "PEAK%", KIND_SHARE, UNIT_PERCENT,
        "The peak as a share of that limit", "peak_memory_bytes and memory_limit_bytes", NO_LIMIT,
        .scale = 100, .flags = LIMIT | COLUMN_SATURATION, .of = USAGE_PEAK_MEMORY,
        .per = USAGE_MEMORY_LIMIT, .priority = 8},
    [USAGE_READ_BYTES] = BYTES("read_bytes", "READ", "Bytes read from storage",
        "no sample has its I/O", COLUMN_FALLS_BACK, 14),
    [USAGE_WRITTEN_BYTES] = BYTES("written_bytes", "WRITTEN", "Bytes written to storage",
        "no sample has its I/O", COLUMN_FALLS_BACK, 14),
    [USAGE_RECEIVED] = BYTES("received_bytes", "RECEIVED",
        "Bytes received: on a container's own links, or else on TCP connections that were open "
        "during a sample", "no sample found a connection to measure", COLUMN_OPTIONAL, 6),
    [USAGE_SENT] = BYTES("sent_bytes", "SENT", "Bytes sent, counted in the same way",
        "no sample found a connection to measure", COLUMN_OPTIONAL, 6),
    [USAGE_CARDS_HELD] = {"accelerator_held_seconds", "CARDS-HELD", KIND_GAUGE, UNIT_SECONDS,
        "The time for which it held each card, added up", "the accelerator_clients table", NO_CARD,
        .scale = 1e-9, .flags = COLUMN_OPTIONAL, .aggregate = AGG_SUM, .priority = 16},
    [USAGE_CARDS_BUSY] = {"accelerator_busy_seconds", "BUSY", KIND_GAUGE, UNIT_SECONDS,
        "The part of that time in which it kept the card busy; if the driver does not say who "
        "did, the holders get equal shares", "the accelerator_clients table",
        "it held no card whose utilisation is known", .scale = 1e-9, .flags = COLUMN_OPTIONAL,
        .aggregate = AGG_SUM, .priority = 15},
    [USAGE_CARDS_ENERGY] = {"accelerator_energy_joules", "GPU-JOULES", KIND_GAUGE, UNIT_COUNT,
        "The energy that its cards used while it held them; a card's holders get equal shares",
        "the accelerators table", "it held no card whose power is known", .scale = 1e-3,
        .flags = COLUMN_OPTIONAL, .aggregate = AGG_SUM, .priority = 5, .added = 1},
    [USAGE_PROCESSES] = {"processes", "PROCS", KIND_GAUGE, UNIT_COUNT,
        "The processes that were seen, also those that have ended", "the processes table",
        .aggregate = AGG_SUM},
    [USAGE_ACTIVE] = {"active_seconds", "ACTIVE", KIND_GAUGE, UNIT_SECONDS,
        "The time in which samples saw it alive", "hwtop", .scale = 1e-9, .aggregate = AGG_MAX},
    [USAGE_COMMAND] = {"command", "COMMAND", KIND_TEXT, UNIT_ID,
        "With --by process, its last command line", "the processes table", ONE_PROCESS,
        .flags = COLUMN_OPTIONAL | COLUMN_SEARCHED | COLUMN_LONG, .holds = HOLDS_COMMAND,
        .metric.use = METRIC_SECRET},
};

#define UNMEASURED "no sample has this figure"
#define NUMBER(name, header, unit, help, source)                                                 \
    {name, header, KIND_GAUGE, unit, help, source, UNMEASURED, .scale = 1e-3, .priority = 1}
#define MEASURE(measure, name, unit_name, header, unit, what, source)                            \
    [MACHINE_COLUMN(measure, MACHINE_MEAN)] =                                                     \
        NUMBER("mean_" name "_" #unit_name, header, unit, "The mean of " what, source),           \
    [MACHINE_COLUMN(measure, MACHINE_PEAK)] =                                                     \
        NUMBER("peak_" name "_" #unit_name, "PEAK-" header, unit, "Its highest sample", source),  \
    [MACHINE_COLUMN(measure, MACHINE_PEAK_TIME)] = {"peak_" name "_time", header "-AT", KIND_TEXT,\
        UNIT_ID, "The time of that sample, in UTC", "hwtop", UNMEASURED, .holds = HOLDS_TIME},   \
    [MACHINE_COLUMN(measure, MACHINE_PEAK_NS)] =                                                  \
        {"peak_" name "_ns", "AT", KIND_GAUGE, UNIT_ID, .flags = COLUMN_INTERNAL}
#define SYSTEM "the system table"
#define CARDS "the accelerators table"
#define TOTAL(name, header, help) \
    {name, header, KIND_GAUGE, UNIT_BYTES, help, SYSTEM, UNMEASURED}

static const struct column machine_columns[] = {
    MEASURE(MEASURE_CPU, "cpu", percent, "CPU%", UNIT_PERCENT,
        "the busy time; 100 is all CPUs", SYSTEM),
    MEASURE(MEASURE_MEMORY, "memory", bytes, "MEM", UNIT_BYTES,
        "the used memory, without the page cache", SYSTEM),
    MEASURE(MEASURE_READ, "read", bytes_per_second, "READ/s", UNIT_BYTES,
        "the reads from disks", SYSTEM),
    MEASURE(MEASURE_WRITE, "write", bytes_per_second, "WRITE/s", UNIT_BYTES,
        "the writes to disks", SYSTEM),
    MEASURE(MEASURE_RECEIVE, "receive", bytes_per_second, "RX/s", UNIT_BYTES,
        "the incoming traffic", SYSTEM),
    MEASURE(MEASURE_TRANSMIT, "transmit", bytes_per_second, "TX/s", UNIT_BYTES,
        "the outgoing traffic", SYSTEM),
    MEASURE(MEASURE_CARD_BUSY, "accelerator_busy", percent, "GPU%", UNIT_PERCENT,
        "the cards' utilisation; 100 is all cards", CARDS),
    MEASURE(MEASURE_CARD_MEMORY, "accelerator_memory", bytes, "GPU-MEM", UNIT_BYTES,
        "the used memory of all cards", CARDS),
    [MACHINE_CPU_TIME] = {"cpu_seconds", "CPU-TIME", KIND_GAUGE, UNIT_SECONDS,
        "The busy time of all CPUs", SYSTEM, UNMEASURED, .scale = 1e-3},
    [MACHINE_READ_BYTES] = TOTAL("read_bytes", "READ", "Bytes read from disks"),
    [MACHINE_WRITTEN_BYTES] = TOTAL("written_bytes", "WRITTEN", "Bytes written to disks"),
    [MACHINE_RECEIVED_BYTES] = TOTAL("received_bytes", "RECEIVED", "Bytes received"),
    [MACHINE_SENT_BYTES] = TOTAL("sent_bytes", "SENT", "Bytes sent"),
    [MACHINE_CARD_ENERGY] = {"accelerator_energy_joules", "GPU-JOULES", KIND_GAUGE, UNIT_COUNT,
        "The energy that all cards used; 3,600,000 joules are one kWh", CARDS, UNMEASURED,
        .scale = 1e-3, .added = 1},
};
// clang-format on

const struct table_spec usage_spec = {
    .name = "usage",
    .help = "What each container, user, program or process used in a period; see --by.",
    COLUMNS(usage_columns),
    .on_request = true,
    .of_period = true,
    .order = "cpu_seconds",
    .ties = "name",
};

const struct table_spec machine_spec = {
    .name = "machine",
    .help = "The whole machine's means, peaks and totals in a period.",
    COLUMNS(machine_columns),
    .single = true,
    .on_request = true,
    .of_period = true,
};
