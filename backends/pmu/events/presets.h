/* Presets: the event groups that hwtop counts without --counters, built for this machine's PMUs. */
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
    GROUP_TSC,      /* the reference for sleep states; this and later groups are per socket */
    GROUP_UNCORE,   /* one event for each column from SOCKET_MEMORY to SOCKET_C10 */
    PRESET_GROUPS = GROUP_UNCORE + SOCKET_C10 - SOCKET_MEMORY + 1
};

struct processor {
    bool is_amd;
    uint64_t family, model;
};

struct processor identify_processor(const struct sysroot *root);

/*
 * Builds the preset with this GROUP_ index. Leaves `group` empty if the machine lacks its events.
 * Traffic is counted in bytes, and energy in joules.
 */
void make_preset_group(const struct devices *devices, const struct processor *processor, int index,
                       event_group *group);
