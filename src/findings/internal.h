/* The judge's own state, shared by judge.c, docket.c and item.c. */
#pragma once

#include "findings/rule_api.h"

#define JITTER (100 * MILLISECOND) /* of samples: three of a second may span a little less */
#define LOOKUP_CACHE_SIZE 512      /* well above the number of names in all the rules */

/* A condition that has been seen, whether or not it has lasted long enough to be a finding. */
struct alert_state {
    uint64_t id;
    const struct rule *rule;
    const struct check *check;
    struct key key;
    bool by_key; /* it is about that row of the check's table, and ends with it */
    bool is_gone;

    uint64_t seen_in, tracked_in; /* review numbers */
    int64_t read_ns;              /* the time of the last reading that was weighed */
    int64_t held_ns, reported_ns, seen_ns;
    int64_t first_wall_ns, last_wall_ns;
    struct row *finding; /* NULL until it is one */
    enum severity worst;
    struct sample_window window;
    double sums[2];
};

struct evaluation {
    const struct snapshot *snapshot; /* with rates since the review before */
    uint64_t number;
    struct thresholds thresholds; /* with the defaults filled in */
    const struct rule *rule;
    const struct check *check;
    VECTOR(struct alert_state) alerts; /* by id */
    struct table *changes;
    bool findings_changed;
    const struct rule *over_limit; /* one that has more findings than are listed */

    struct cached_lookup {
        const struct relation *relation; /* NULL for the name of a table */
        const char *name;
        const void *found;
    } known[LOOKUP_CACHE_SIZE];
    struct row_cache {
        uint64_t all_in, changed_in;
        rule_row_vector all, changed;
    } row_caches[SLOT_LIMIT];
};

static inline const struct threshold *threshold_of(const struct evaluation *evaluation,
                                                   const struct rule *rule)
{
    return &evaluation->thresholds.of[rule - rules];
}

static inline int64_t clear_after_ns(const struct evaluation *evaluation, const struct rule *rule)
{
    return MAX(rule->clear_after_ns, evaluation->thresholds.clear_after_ns);
}

/* docket.c: after the rules have run. Returns whether to keep it. */
bool alert_update(struct evaluation *evaluation, struct alert_state *alert);

/* item.c */
const struct relation *cached_relation(struct evaluation *evaluation, const char *table);
/* Sets the cells that say what a finding is about. */
void describe_subject(struct row *finding, struct rule_row row);
