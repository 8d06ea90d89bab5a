/* What the rest of hwtop knows of the `events` table. */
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

/* As in the `severity` column. */
const char *severity_name(enum severity severity);
enum severity severity_named(const struct text *name);

enum severity event_severity(const struct snapshot *snapshot, struct record event);
/* Of its events, and of the findings that appeared or ended in it. */
enum severity worst_event(const struct snapshot *snapshot);
