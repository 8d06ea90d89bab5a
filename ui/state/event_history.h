/* The events of many samples, as one table with the newest first. */
#pragma once

#include "model/timeline.h"
#include "ui/state/finding_history.h"

#define EVENT_HISTORY_LIMIT 2000

struct ui;

struct event_history {
    VECTOR(struct row *) rows; /* oldest first */
    struct finding_history findings;
    bool changed;
    bool loaded;           /* in a replay: the rows have been read from the timeline */
    uint64_t first, last;  /* the positions that have been read */
    bool at_start, at_end; /* whether those are the ends of the timeline */
    uint64_t revision;     /* the timeline's revision when they were read */
};

void event_history_add(struct ui *ui, uint64_t position, const struct snapshot *snapshot);
/* A copy of the snapshot shown, whose events and findings are those of the whole history. */
struct snapshot *event_history_snapshot(struct ui *ui);
bool event_history_has_changed(const struct ui *ui);
void event_history_free(struct event_history *history);

static inline uint64_t event_history_position(struct key key)
{
    return UINT64_MAX - key.id;
}

/* The text of the sample's worst event in the screen's scope, or NULL. Minor events are ignored. */
const char *worst_event_text(struct ui *ui, const struct snapshot *snapshot,
                             enum severity *severity);
