/* The engine's state, shared by engine.c, alert_state.c, rule_api.c and hosts/. */
#pragma once

#include "findings/rule_api.h"

/* Slack for comparing times: three samples of 1 s can span a little less than 3 s. */
#define JITTER (100 * MILLISECOND)
/* Well above the number of names in all rules. Beyond it, lookups are only slower. */
#define LOOKUP_CACHE_SIZE 512

/*
 * One rule's condition for one subject, whether or not it has lasted long enough to be a finding.
 */
struct alert_state {
    uint64_t id;
    const struct rule *rule;
    const struct check *check;
    struct key key;
    bool by_key; /* the subject is the row with `key` in the check's table, and ends with it */
    bool is_gone, must_end;

    uint64_t seen_in, tracked_in; /* the numbers of evaluations */
    int64_t read_ns;              /* the time of the last reading that `held_ns` includes */
    int64_t held_ns, reported_ns, seen_ns;
    int64_t first_wall_ns, last_wall_ns;
    struct row *finding; /* NULL until the condition has lasted long enough */
    enum severity worst;
    struct sample_window window;
    double sums[2], means[SMOOTHED_VALUES];
    int64_t smoothed_ns; /* the time that `means` cover */

    const struct relation *subject_relation; /* with `subject_key`, the row last reported on */
    struct key subject_key;
    const char *cause;   /* the kind of the finding that explains this one, or NULL */
    struct row *closing; /* has the text, severity and time for the end; may be NULL */

    uint64_t suspected_in; /* see rule_suspect_growth() */
    double highest;
    bool has_fallen;
};

struct evaluation {
    const struct snapshot *snapshot; /* its rates cover the time since the last evaluation */
    uint64_t number;
    struct thresholds thresholds; /* with the defaults filled in */
    const struct rule *rule;
    const struct check *check;
    VECTOR(struct alert_state) alerts; /* sorted by id */
    struct table *changes;
    bool findings_changed;
    const struct rule *over_limit; /* a rule with more findings than are listed */

    struct cached_lookup {
        const struct relation *relation; /* NULL if `name` is that of a table */
        const char *name;
        const void *found;
    } lookups[LOOKUP_CACHE_SIZE];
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

/* For a zeroed evaluation. It fills in the defaults. */
void evaluation_set_thresholds(struct evaluation *evaluation, const struct thresholds *thresholds);
void evaluation_forget_alerts(struct evaluation *evaluation);
void evaluation_free(struct evaluation *evaluation);

/* Called after all rules have run. Returns whether the state is still needed. */
bool alert_update(struct evaluation *evaluation, struct alert_state *alert);

/* Called after that, for all states together. */
void mark_explained_findings(struct evaluation *evaluation);
/* Sets the cells that depend on the finding's severity and cause. */
void set_finding_order(struct row *finding, const struct alert_state *alert);

/* schema_relation(), cached by the address of the name. */
const struct relation *cached_relation(struct evaluation *evaluation, const char *table);
/* Sets the cells of a finding that say what it is about. */
void describe_subject(struct row *finding, struct rule_row row);
void describe_evidence(struct row *finding, struct rule_row evidence);
