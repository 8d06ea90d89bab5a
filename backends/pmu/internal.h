/* The PMU back end's state, shared by its files. */
#pragma once

#include "backends/backend.h"
#include "backends/common/cgroup_hierarchy.h"
#include "backends/pmu/counter_group.h"
#include "backends/pmu/events/presets.h"
#include "backends/pmu/resctrl.h"

#define REASON_SIZE 256
#define MOST_DESCRIPTORS 24576

/* Why something is counted. The stronger claims are served first. */
enum claim {
    UNCLAIMED,
    BUSY,
    NAMED,
    OPENED
};

/* The machine, a process or a cgroup. */
struct target {
    enum reach reach;
    struct key key;
    enum claim claim;
    struct text *label, *name; /* its pid or path, and what people call it */
    size_t threads;
    bool is_job;          /* the keeper, with all that it starts */
    struct meter *meters; /* one for each group: our own, then those of --counters */
    bool *granted;        /* which of them the budget has room for */
};

/* Which figures are being shown. */
struct demand {
    bool detail; /* more than the system's cycles and instructions */
    bool cpus, sockets, processes, cgroups;
};

struct counting {
    const struct sysroot *root;
    struct devices devices;
    struct processor processor;
    int64_t paranoia; /* kernel.perf_event_paranoid */
    bool has_perfmon; /* the capability */
    size_t budget;    /* of descriptors */

    event_group own[OWN_GROUPS];
    bool made[OWN_GROUPS];
    const group_vector *named;

    struct demand demand;
    cpu_vector cpus;
    int_vector sockets;
    VECTOR(struct target) targets; /* the machine first, then by claim */
    struct resctrl resctrl;
    struct hierarchies hierarchies;
    struct hierarchy own_mount; /* the perf_event controller's, in version 1 */
    bool mounts_known;
    bool taking_turns;
    bool at_rest; /* the tables say that nothing is counted, and that is still so */
};

static inline size_t group_count(const struct counting *counting)
{
    return OWN_GROUPS + counting->named->count;
}

static inline const struct meter *machine_meter(const struct counting *counting, int group)
{
    return &counting->targets.items->meters[group];
}

/* targets.c: decides what is to be counted. Targets that no longer are lose their claim. */
void choose_targets(struct counting *counting, const struct sample_context *ctx);
void target_free(const struct counting *counting, struct target *target);

/* attach.c: opens and closes meters to match, within the budget. */
void attach_targets(struct counting *counting, bool between_samples);
void detach_from_cpus(struct counting *counting);
void forget_mounts(struct counting *counting);
/* Whether the Counters tab is left with the software events. */
bool falls_back_on_software(const struct counting *counting);

/* turns.c: leaving processes their share of a crowded PMU. */
bool must_take_turns(const struct counting *counting);
void give_way(struct counting *counting);

/* reasons.c: why a reading is unknown; and what a known one leaves out, or NULL. */
const char *explain_meter(const struct counting *counting, const struct meter *meter,
                          char out[REASON_SIZE]);
const char *meter_caveat(const struct meter *meter);
/* Why no hardware event of the cores can be counted, or NULL. */
const char *lack_of_pmu(const struct counting *counting);

/* figures.c, counts.c */
void publish_figures(struct counting *counting, struct sample_context *ctx);
void publish_counts(const struct counting *counting, struct sample_context *ctx);
