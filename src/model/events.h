/* The kinds and severities of the rows in the `events` table. */
#pragma once

#include "model/value.h"

/* Recordings store these numbers. */
enum severity {
    SEVERITY_NONE,
    SEVERITY_MINOR, /* listed, but not worth a message or a stop on the timeline */
    SEVERITY_NOTICE,
    SEVERITY_WARNING,
    SEVERITY_CRITICAL,
};

/* A kind of event, and the range of severities that it can have. */
struct event_kind {
    const char *name;
    enum severity least, most;
    bool has_only_names; /* its subject and text quote no path, so --redact keeps them */
    /* If not NULL, the text about one process is this, its title, " (PID)", and then only names. */
    const char *before_title;
};

/* Every kind that a back end reports. The exporter starts a counter at 0 for each. */
extern const struct event_kind event_kinds[];
extern const size_t event_kind_count;

/* The names that the `severity` column uses. An unknown name gives SEVERITY_NOTICE. */
const char *severity_name(enum severity severity);
enum severity severity_named(const struct text *name);

enum severity event_severity(const struct snapshot *snapshot, struct row_pair event);
