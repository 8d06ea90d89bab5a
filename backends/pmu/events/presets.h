/* Presets: the event groups that hwtop counts without --counters, built for this machine's PMUs. */
#pragma once

#include "backends/pmu/events/devices.h"
#include "backends/pmu/tables.h"
#include "model/reason.h"

enum {
    GROUP_IPC,      /* cycles, instructions */
    GROUP_CACHE,    /* references, misses, instructions */
    GROUP_BRANCH,   /* branches, misses */
    GROUP_FRONTEND, /* cycles, stalls; or the top-down events, which give both kinds of stall */
    GROUP_BACKEND,  /* cycles, stalls; empty with the top-down events */
    GROUP_CLOCK,    /* APERF, MPERF, TSC */
    GROUP_SWITCHES, /* context switches, migrations */
    GROUP_FAULTS,   /* all, major */
    GROUP_TSC,      /* the reference for sleep states; this and later groups are per socket */
    GROUP_UNCORE,   /* one event for each column from SOCKET_MEMORY to SOCKET_C10 */
    PRESET_GROUPS = GROUP_UNCORE + SOCKET_C10 - SOCKET_MEMORY + 1
};

/* Level 1 of Intel's top-down method puts each issue slot of a core into one of four classes. */
enum {
    TOP_DOWN_LEADER,
    TOP_DOWN_RETIRING,
    TOP_DOWN_BAD_SPECULATION,
    TOP_DOWN_FRONTEND,
    TOP_DOWN_BACKEND,
    TOP_DOWN_EVENTS
};

/* `frontend` is the preset GROUP_FRONTEND, or NULL. */
static inline bool is_top_down(const event_group *frontend)
{
    return frontend && frontend->count == TOP_DOWN_EVENTS;
}

struct processor {
    bool is_amd; /* or Hygon, whose cores are AMD's Zen 1 */
    uint64_t family, model;
};

struct processor identify_processor(const struct sysroot *root);

/*
 * Builds the preset with this GROUP_ index. Leaves `group` empty if the machine lacks its events.
 * Traffic is counted in bytes, and energy in joules.
 */
void make_preset_group(const struct devices *devices, const struct processor *processor, int index,
                       event_group *group);

/* Says why make_preset_group left this group empty. */
void explain_empty_preset(const struct devices *devices, const struct processor *processor,
                          int index, struct reason *reason);
