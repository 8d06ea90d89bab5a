/* What is wrong, in words: the tables, and the thresholds that users can set. */
#pragma once

#include "model/events.h"

/* Of both `findings` and `finding_changes`. A key is the finding's identity and its start. */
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
    FINDING_EVIDENCE, /* the table, and the key there, of the row that shows it */
    FINDING_EVIDENCE_ID,
    FINDING_EVIDENCE_GENERATION,
    FINDING_TEXT,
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

/* How it marks the timeline: a start by its severity, and an end only faintly. */
enum severity worst_change(const struct table *changes);
/* The worst of a sample's events, and of the findings that began or ended in it. */
enum severity worst_event(const struct snapshot *snapshot);

#define RULE_LIMIT 32

/* By rule. A zeroed one has the defaults. */
struct thresholds {
    struct threshold {
        bool off;
        double value;
        int64_t after_ns;
    } of[RULE_LIMIT];
    int64_t clear_after_ns;
};

/* One line of the settings' [findings]. False: `problem` says why. */
bool thresholds_set(struct thresholds *thresholds, const char *key, const char *value,
                    struct buffer *problem);
/* The same for the same rules and thresholds. */
uint64_t thresholds_fingerprint(const struct thresholds *thresholds);
