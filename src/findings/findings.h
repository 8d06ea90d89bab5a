/* Findings say in words what is wrong. This has their tables and the thresholds of the rules. */
#pragma once

#include "model/events.h"

/*
 * The columns of both `findings` and `finding_changes`. A row's key is the finding's identity and
 * its start time.
 */
enum finding_column {
    FINDING_FROM,
    FINDING_UNTIL,
    FINDING_SEVERITY,
    FINDING_KIND,
    FINDING_SUBJECT,
    FINDING_STARTED,
    FINDING_ENDED,
    FINDING_PID,
    FINDING_USER,
    FINDING_UID,
    FINDING_CONTAINER,
    FINDING_CGROUP,
    FINDING_PATHS,
    FINDING_RANK,
    FINDING_END_NS,
    FINDING_EVIDENCE, /* the table of the row that shows the problem; its key follows */
    FINDING_EVIDENCE_ID,
    FINDING_EVIDENCE_GENERATION,
    FINDING_TEXT,
    FINDING_EXPLAINED_BY,
    FINDING_AS_OF,
    FINDING_AS_OF_NS,
    FINDING_AT,
    FINDING_IS_CLOSING, /* the text sums up the ended finding, and replaces its earlier texts */
};

extern const struct table_spec finding_spec, finding_change_spec, rule_fingerprint_spec;

static inline enum severity finding_severity(const struct row *finding)
{
    return severity_named(row_text(finding, FINDING_SEVERITY));
}

static inline int64_t finding_start_ns(const struct row *finding)
{
    return (int64_t)finding->key.generation;
}

static inline bool finding_is_explained(const struct row *finding)
{
    return row_has(finding, FINDING_EXPLAINED_BY);
}

/*
 * For a list with one line for each finding: whether a later row has better words than the kept
 * ones. The first words at the highest severity are kept, since later ones describe the recovery.
 */
static inline bool finding_has_better_text(const struct row *later, enum severity kept)
{
    return row_has(later, FINDING_IS_CLOSING) || finding_severity(later) > kept;
}

/* The mark on the timeline. A start counts with its severity, and an end as SEVERITY_MINOR. */
enum severity worst_change(const struct table *changes);
/* The highest severity among a sample's events and the findings that began or ended in it. */
enum severity worst_event(const struct snapshot *snapshot);

/* The room for rules in `struct thresholds`. A finding's rank has this many steps per severity. */
#define RULE_LIMIT 64

/* The user's settings, in the order of `rules`. A member that is 0 stands for the default. */
struct thresholds {
    struct threshold {
        bool off;
        double value;
        int64_t after_ns;
    } of[RULE_LIMIT];
    int64_t clear_after_ns;
};

/* Applies one line of the [findings] section of the settings. */
bool thresholds_set(struct thresholds *thresholds, const char *key, const char *value,
                    struct buffer *problem);
bool thresholds_have_on(const struct thresholds *thresholds, const char *kind);
/* A hash of the rules and their thresholds. Recordings store it. */
uint64_t thresholds_fingerprint(const struct thresholds *thresholds);
