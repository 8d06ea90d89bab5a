/* The groups that hwtop counts of its own accord, made up for the machine at hand. */
#pragma once

#include "backends/pmu/events/devices.h"
#include "backends/pmu/tables.h"

enum {
    GROUP_IPC,      /* cycles, instructions */
    GROUP_CACHE,    /* references, misses, instructions */
    GROUP_BRANCH,   /* branches, misses */
    GROUP_FRONTEND, /* cycles, stalls */
    GROUP_BACKEND,  /* cycles, stalls */
    GROUP_CLOCK,    /* APERF, MPERF, TSC */
    GROUP_SWITCHES, /* context switches, migrations */
    GROUP_FAULTS,   /* all, major */
    GROUP_TSC,      /* what sleep is measured against; from here on they are the sockets' */
    GROUP_UNCORE,   /* one event for each column from SOCKET_MEMORY to SOCKET_C10 */
    PRESET_GROUPS = GROUP_UNCORE + SOCKET_C10 - SOCKET_MEMORY + 1
};

struct processor {
    bool is_amd;
    uint64_t family, model;
};

struct processor identify_processor(const struct sysroot *root);

/* Leaves it empty if the machine has no such events. Traffic counts in bytes, energy in joules. */
void make_preset_group(const struct devices *devices, const struct processor *processor, int index,
                       event_group *group);
