#include "output/pcm/pcm.h"

// clang-format off
#define EVENT(name, help, typed) {name, PCM_CORE, PCM_AMOUNT, help, .factor = 1, .event = (typed)}
#define C_STATE(name, group, kind, help, of, state)                                                \
    {name, group, kind, help, #of "_c" #state "_percent", .factor = 0.01, .index = #state}
#define C_STATES(name, kind, help)                                                                 \
    C_STATE(name, PCM_ENERGY, kind, help, core, 1),                                                \
    C_STATE(name, PCM_ENERGY, kind, help, core, 3),                                                \
    C_STATE(name, PCM_ENERGY, kind, help, core, 6),                                                \
    C_STATE(name, PCM_ENERGY, kind, help, core, 7),                                                \
    C_STATE(name, PCM_UNCORE, kind, help, package, 2),                                             \
    C_STATE(name, PCM_UNCORE, kind, help, package, 3),                                             \
    C_STATE(name, PCM_UNCORE, kind, help, package, 6),                                             \
    C_STATE(name, PCM_UNCORE, kind, help, package, 7),                                             \
    C_STATE(name, PCM_UNCORE, kind, help, package, 8),                                             \
    C_STATE(name, PCM_UNCORE, kind, help, package, 9),                                             \
    C_STATE(name, PCM_UNCORE, kind, help, package, 10)

#define RESIDENCY_TICKS "Ticks of Invariant_TSC spent in a C-state."

const struct pcm_metric pcm_metrics[] = {
    [PCM_TSC] = EVENT("Invariant_TSC", "Ticks of the time stamp counter.", "msr/tsc/"),
    {"Instructions_Retired_Any", PCM_CORE, PCM_AMOUNT, "Instructions retired.",
        "instructions_per_second", .factor = 1},
    {"Clock_Unhalted_Thread", PCM_CORE, PCM_AMOUNT, "Core clock cycles.",
        "cycles_per_second", .factor = 1},
    EVENT("Clock_Unhalted_Ref", "Reference cycles while not idle.", "ref-cycles"),
    /* The kernel's generic cache events count other things, such as prefetches. */
    EVENT("L3_Cache_Misses", "Loads that missed level 3.", "MEM_LOAD_RETIRED:L3_MISS"),
    EVENT("L3_Cache_Hits", "Loads that hit level 3.", "MEM_LOAD_RETIRED:L3_HIT"),
    EVENT("L2_Cache_Misses", "Loads that missed level 2.", "MEM_LOAD_RETIRED:L2_MISS"),
    EVENT("L2_Cache_Hits", "Loads that hit level 2.", "MEM_LOAD_RETIRED:L2_HIT"),
    EVENT("SMI_Count", "System management interrupts.", "msr/smi/"),
    {"L3_Cache_Occupancy", PCM_CORE, PCM_LEVEL, "KiB of level 3 cache in use.",
        "l3_occupancy_bytes", .factor = 0x1p-10},
    {"Core_Frequency", PCM_CORE, PCM_FREQUENCY, "Hertz while not idle.",
        "real_frequency_hertz", .factor = 1},
    {"Local_Memory_Bandwidth", PCM_BANDWIDTH, PCM_AMOUNT,
        "MiB moved between level 3 and the socket's own memory.",
        "l3_local_memory_bytes_per_second", .factor = 0x1p-20},
    {"Remote_Memory_Bandwidth", PCM_BANDWIDTH, PCM_AMOUNT,
        "MiB moved between level 3 and other sockets' memory.",
        "l3_memory_bytes_per_second", "l3_local_memory_bytes_per_second", 0x1p-20},
    {"DRAM_Reads", PCM_UNCORE, PCM_AMOUNT, "Bytes read from memory.",
        "memory_read_bytes_per_second", .factor = 1},
    {"DRAM_Writes", PCM_UNCORE, PCM_AMOUNT, "Bytes written to memory.",
        "memory_write_bytes_per_second", .factor = 1},
    /* Intel's dashboard adds these to the DRAM metrics, so they are served whenever those are. */
    {"Persistent_Memory_Reads", PCM_UNCORE, PCM_AMOUNT, "0 if there is no persistent memory.",
        "memory_read_bytes_per_second", .factor = 0, .of_persistent_memory = true},
    {"Persistent_Memory_Writes", PCM_UNCORE, PCM_AMOUNT, "0 if there is no persistent memory.",
        "memory_write_bytes_per_second", .factor = 0, .of_persistent_memory = true},
    {"Package_Joules_Consumed", PCM_UNCORE, PCM_AMOUNT, "Energy used by the package.",
        "package_power_watts", .factor = 1, .has_decimals = true},
    {"DRAM_Joules_Consumed", PCM_UNCORE, PCM_AMOUNT, "Energy used by the package's memory.",
        "dram_power_watts", .factor = 1, .has_decimals = true},
    C_STATES("CStateResidency", PCM_SHARE, "The share of the time spent in a C-state."),
    {"RawCStateResidency", PCM_ENERGY, PCM_TICKS, RESIDENCY_TICKS,
        .factor = 1, .event = "ref-cycles", .index = "0"},
    C_STATES("RawCStateResidency", PCM_TICKS, RESIDENCY_TICKS),
};
// clang-format on
