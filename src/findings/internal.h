/* The judge's own state, shared by judge.c, docket.c and item.c. */
#pragma once

#include "findings/rule_api.h"

#define JITTER (100 * MILLISECOND) /* of samples: three of a second may span a little less */
#define KNOWN_FIELDS 512           /* well above the number of names in all the rules */

/* A condition that has been seen, whether or not it has lasted long enough to be a finding. */
struct docket {
    uint64_t id;
    const struct rule *rule;
    const struct check *check;
    struct key key;
    bool by_key; /* it is about that row of the check's table, and ends with it */
    bool is_gone;

    uint64_t seen_in, followed_in; /* review numbers */
    int64_t read_ns;               /* the time of the last reading that was weighed */
    int64_t held_ns, spoke_ns, seen_ns;
    int64_t first_wall_ns, last_wall_ns;
    struct row *finding; /* NULL until it is one */
    enum severity worst;
    struct trail trail;
    double sums[2];
};

struct review {
    const struct snapshot *snapshot; /* with rates since the review before */
    uint64_t number;
    struct thresholds thresholds; /* with the defaults filled in */
    const struct rule *rule;
    const struct check *check;
    VECTOR(struct docket) dockets; /* by id */
    struct table *changes;
    bool reworded;
    const struct rule *crowded; /* one that has more findings than are listed */

    struct known_field {
        const struct relation *relation; /* NULL for the name of a table */
        const char *name;
        const void *found;
    } known[KNOWN_FIELDS];
    struct listing {
        uint64_t all_in, changed_in;
        item_vector all, changed;
    } listings[SLOT_LIMIT];
};

static inline const struct threshold *threshold_of(const struct review *review,
                                                   const struct rule *rule)
{
    return &review->thresholds.of[rule - rules];
}

static inline int64_t clears_ns(const struct review *review, const struct rule *rule)
{
    return MAX(rule->clears_ns, review->thresholds.clears_ns);
}

/* docket.c: after the rules have run. Returns whether to keep it. */
bool docket_settle(struct review *review, struct docket *docket);

/* item.c */
const struct relation *known_relation(struct review *review, const char *table);
/* Sets the cells that say what a finding is about. */
void describe_subject(struct row *finding, struct item item);
