/*
 * Joins the findings and events of a period into incidents. An incident says in one sentence what
 * came first, whom it hit and how it ended. Memory does not grow with the period's length.
 */
#pragma once

#include "findings/findings.h"
#include "query/filter.h"
#include "util/clock.h"

/* What ends and comes back within this time is still the same incident. */
#define RECURRENCE_TIME (600 * SECOND)
#define INCIDENT_LIMIT 1000 /* beyond this, the oldest of the least serious ones are left out */

/* A row's key is the incident's start in nanoseconds, and a serial number. */
enum incident_column {
    INCIDENT_STARTED,
    INCIDENT_ENDED,
    INCIDENT_SEVERITY,
    INCIDENT_KIND,
    INCIDENT_SUBJECT,
    INCIDENT_PID,
    INCIDENT_USER,
    INCIDENT_CONTAINER,
    INCIDENT_CGROUP,
    INCIDENT_END_NS, /* unknown if the incident lasted to the end of the period */
    /* The sample to look at: that of the first death, or else where the incident was first seen. */
    INCIDENT_MOMENT_NS,
    INCIDENT_POSITION,
    INCIDENT_EVIDENCE, /* the table of the row that shows the incident; its key follows */
    INCIDENT_EVIDENCE_ID,
    INCIDENT_EVIDENCE_GENERATION,
    INCIDENT_IS_DEATH, /* the evidence is a process that died, or the cgroup in which one did */
    INCIDENT_TEXT,
};

extern const struct table_spec incident_spec;

static inline int64_t incident_start_ns(const struct row *incident)
{
    return (int64_t)incident->key.id;
}

static inline enum severity incident_severity(const struct row *incident)
{
    return severity_named(row_text(incident, INCIDENT_SEVERITY));
}

static inline struct key incident_evidence(const struct row *incident)
{
    return (struct key){row_counter(incident, INCIDENT_EVIDENCE_ID),
                        row_counter(incident, INCIDENT_EVIDENCE_GENERATION)};
}

struct incidents;

/* Only findings and events that pass `filter` count. It may be NULL, and must outlive the result.
 */
struct incidents *incidents_new(const struct schema *schema, const struct filter *filter);
void incidents_free(struct incidents *incidents);

/*
 * Takes each sample of the period, in order and unfiltered. `position` is the sample's place on a
 * timeline, and is only handed back in the table.
 */
void incidents_add(struct incidents *incidents, uint64_t position, const struct snapshot *snapshot);

/* A new table of the incidents so far, in the order of their starts. More samples may follow. */
struct table *incidents_table(const struct incidents *incidents);
