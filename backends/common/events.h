/* The `events` table, to which any back end may add. */
#pragma once

#include "backends/backend.h"
#include "model/events.h"

struct event {
    const char *kind;
    enum severity severity;
    const char *subject;
    const char *cgroup, *container; /* where the event happened; may be NULL */
    const struct row *process;      /* the process that the event is about; may be NULL */
};

void sample_event(struct sample_context *ctx, struct event event, const char *format, ...)
    PRINTF_LIKE(3);
/* Whether this sample already has an event about the process. */
bool has_event_for(const struct sample_context *ctx, const struct row *process);
