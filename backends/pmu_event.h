/* Events in the form that perf_event_open takes, and groups of events that are counted together. */
#pragma once

#include "util/buffer.h"
#include "util/vector.h"

#define GROUP_LIMIT 8
#define PMU_NAME_SIZE 64

/* How one PMU encodes an event. */
struct encoding {
    char pmu[PMU_NAME_SIZE];
    uint32_t type;
    uint64_t config[3];
    int_vector cpus; /* the CPUs on which it can be opened, sorted; empty means all */
};

enum exclusion {
    NO_USER = 1 << 0,
    NO_KERNEL = 1 << 1,
    NO_HYPERVISOR = 1 << 2,
    NO_GUEST = 1 << 3,
    NO_HOST = 1 << 4,
};

/*
 * An event's count is the sum over its encodings: one for each core type, memory channel or link.
 */
struct pmu_event {
    char *name;
    VECTOR(struct encoding) encodings;
    double scale; /* count times scale gives the unit; 0 means 1 */
    char unit[16];
    unsigned excluded;
    bool is_uncore;     /* counted for a whole socket, so never for a process */
    bool on_some_cores; /* only some core types of a hybrid CPU have it */
};

/* All events of a group have their encodings on the same PMUs, in the same order. */
typedef VECTOR(struct pmu_event) event_group;
typedef VECTOR(event_group) group_vector;

void pmu_event_free(struct pmu_event *event);
void group_free(event_group *group);
void groups_free(group_vector *groups);

/* Whether the event happens only in the kernel. Counting it in user mode would give a false 0. */
bool happens_in_kernel(const struct pmu_event *event);
bool is_countable_in_user_mode(const event_group *group);
/* Whether the event is cpu-clock or task-clock. These count all modes, even the excluded ones. */
bool is_clock(const struct pmu_event *event);
bool needs_core_pmu(const struct pmu_event *event);
/* Intel's event `slots`, and the top-down metrics that are read with it. */
bool is_slots(const struct pmu_event *event);
bool is_top_down_metric(const struct pmu_event *event);
bool on_same_pmus(const struct pmu_event *a, const struct pmu_event *b);

/*
 * Applies perf's modifiers u, k, h, G and H. For any other letter, returns false and changes
 * nothing.
 */
bool apply_modifiers(struct pmu_event *event, const char *letters);

/* Called once for each event name, when the names of a machine are listed. */
typedef void name_visitor(void *context, const char *name, const char *source, const char *help);
