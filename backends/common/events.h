/* The `events` table, to which any back end may add. */
#pragma once

#include "backends/backend.h"
#include "model/events.h"

enum event_column {
    EVENTS_WHEN,
    EVENTS_SEVERITY,
    EVENTS_KIND,
    EVENTS_SUBJECT,
    EVENTS_PID,
    EVENTS_USER,
    EVENTS_UID,
    EVENTS_CONTAINER,
    EVENTS_CGROUP,
    EVENTS_TEXT,
    EVENTS_LOGGED,
    EVENTS_TOPIC,
    EVENTS_LINES,
    EVENTS_LOGGED_NS,
    EVENTS_XID,
    EVENTS_PROBLEM,
    EVENTS_UNCOUNTED,
};

extern const struct table_spec event_spec;

struct event {
    const char *kind;
    enum severity severity;
    const char *subject;
    const char *cgroup, *container; /* where the event happened; may be NULL */
    const struct row *process;      /* the process that the event is about; may be NULL */
    int pid;                        /* in place of `process`, if that has no row */
    uint64_t xid;

    /* Only for the kind `kernel`: */
    uint64_t lines;
    int64_t logged_ns; /* wall time */
    const char *topic, *problem;
};

void sample_event(struct sample_context *ctx, struct event event, const char *format, ...)
    PRINTF_LIKE(3);
/* Whether this sample already has an event about the process. */
bool has_event_for(const struct sample_context *ctx, const struct row *process);
