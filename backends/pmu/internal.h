/* The PMU back end's state, shared by its files. */
#pragma once

#include "backends/backend.h"
#include "backends/common/cgroup_hierarchy.h"
#include "backends/pmu/counter_group.h"
#include "backends/pmu/events/presets.h"
#include "backends/pmu/powercap.h"
#include "backends/pmu/resctrl.h"

#define MAX_DESCRIPTORS 24576

/* Why a target is counted. Higher priorities get their descriptors first. */
enum target_priority {
    PRIORITY_NONE,
    PRIORITY_BUSIEST,
    PRIORITY_NAMED,
    PRIORITY_OPENED
};

/* What is counted: the system, a process or a cgroup. */
struct target {
    enum target_kind kind;
    struct key key;
    enum target_priority priority;
    struct text *label, *name; /* the pid or path; and the process's or container's name */
    size_t threads;
    bool is_job;                  /* the job's subreaper, together with all that it starts */
    struct counter_group *groups; /* the presets, then the groups of --counters */
    bool *granted;                /* for each group, whether the budget has room for it */
};

/* Which figures are being shown. */
struct demand {
    bool detail; /* more than the system's cycles and instructions */
    bool cpus, sockets, processes, cgroups;
};

struct pmu_state {
    const struct sysroot *root;
    struct devices devices;
    struct processor processor;
    int64_t paranoid_level; /* kernel.perf_event_paranoid */
    const char *capability; /* see perf_capability */
    bool has_perfmon;       /* hwtop has CAP_PERFMON */
    bool in_container;      /* hwtop itself runs in a container */
    size_t budget;          /* how many descriptors the counters may use */

    event_group preset_events[PRESET_GROUPS];
    bool preset_built[PRESET_GROUPS];
    const group_vector *user_events; /* from --counters */

    struct demand demand;
    cpu_vector cpus;
    int_vector sockets;
    VECTOR(struct target) targets; /* the system first, then by falling priority */
    struct resctrl resctrl;
    struct powercap powercap;
    struct hierarchies hierarchies;
    struct hierarchy perf_event_mount; /* the perf_event controller's mount, in version 1 */
    bool mounts_known;
    bool pauses_mid_interval;
    bool is_idle; /* nothing is counted, and the tables already say so */
};

static inline size_t group_count(const struct pmu_state *state)
{
    return PRESET_GROUPS + state->user_events->count;
}

static inline const struct counter_group *system_group(const struct pmu_state *state, int group)
{
    return &state->targets.items->groups[group];
}

/* targets.c: decides what to count, and frees the targets that are no longer wanted. */
void choose_targets(struct pmu_state *state, const struct sample_context *ctx);
void target_free(const struct pmu_state *state, struct target *target);

/* attach.c: opens and closes the targets' counter groups, within the budget of descriptors. */
void attach_targets(struct pmu_state *state, bool between_samples);
/* Closes the groups that depend on the set of online CPUs, after that set has changed. */
void detach_from_cpus(struct pmu_state *state);
void close_mounts(struct pmu_state *state);
/* Whether the Counters tab shows software events, because it can count no hardware event. */
bool falls_back_on_software(const struct pmu_state *state);

/* multiplex.c: pauses system and cgroup counters, so that per-process counters get the PMU. */
bool needs_multiplexing_pause(const struct pmu_state *state);
void pause_for_multiplexing(struct pmu_state *state);

/* errors.c */
/* Whether the machine has a PMU for the cores' hardware events, such as cycles. */
bool has_core_pmu(const struct pmu_state *state);
/* For a machine that has no core PMU. */
void explain_no_pmu(const struct pmu_state *state, struct reason *reason);
/* For a group whose sum is unknown. */
void explain_missing_count(const struct pmu_state *state, const struct counter_group *counters,
                           struct reason *reason);
/* For the clock speed of a process whose cycles are counted only in user mode. */
void explain_user_mode_only(const struct pmu_state *state, struct reason *reason);
/* What a known count leaves out or adds, in a few words; NULL if the count is exact. */
const char *counter_group_caveat(const struct counter_group *counters);

/* derived_rows.c and counter_rows.c: these fill the tables. */
void publish_figures(struct pmu_state *state, struct sample_context *ctx);
void publish_counts(const struct pmu_state *state, struct sample_context *ctx);
