/* Events as perf_event_open takes them, and groups of those that must count at the same time. */
#pragma once

#include "util/buffer.h"
#include "util/vector.h"

#define GROUP_LIMIT 8
#define PMU_NAME_SIZE 64

/* An event on one PMU. */
struct encoding {
    char pmu[PMU_NAME_SIZE];
    uint32_t type;
    uint64_t config[3];
    int_vector cpus; /* where it can be opened, in order; empty for everywhere */
};

enum exclusion {
    NO_USER = 1 << 0,
    NO_KERNEL = 1 << 1,
    NO_HYPERVISOR = 1 << 2,
    NO_GUEST = 1 << 3,
    NO_HOST = 1 << 4,
};

/* Its count is the sum over its encodings: one for each core type, memory channel or link. */
struct pmu_event {
    char *name;
    VECTOR(struct encoding) encodings;
    double scale; /* turns the count into the unit; 0 stands for 1 */
    char unit[16];
    unsigned excluded;
    bool is_uncore;     /* uncore: it cannot be laid to a process */
    bool on_some_cores; /* of a hybrid CPU */
};

/* Its events have their encodings on the same PMUs, in the same order. */
typedef VECTOR(struct pmu_event) event_group;
typedef VECTOR(event_group) group_vector;

void pmu_event_free(struct pmu_event *event);
void group_free(event_group *group);
void groups_free(group_vector *groups);

/* Whether it only ever happens in the kernel, so that a count of user mode would be a false 0. */
bool happens_in_kernel(const struct pmu_event *event);
bool is_countable_in_user_mode(const event_group *group);
/* The software clocks run in every mode, whichever is excluded. */
bool is_clock(const struct pmu_event *event);
bool needs_core_pmu(const struct pmu_event *event);
bool on_same_pmus(const struct pmu_event *a, const struct pmu_event *b);

/* Applies perf's modifiers u, k, h, G and H. False, with no change, if there is another letter. */
bool apply_modifiers(struct pmu_event *event, const char *letters);

/* For going through the names that a machine has. */
typedef void name_visitor(void *context, const char *name, const char *source, const char *help);
