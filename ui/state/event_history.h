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
    bool loaded;           /* in a replay: from the timeline, */
    uint64_t first, last;  /* for these positions, */
    bool at_start, at_end; /* which may be all that it has */
    uint64_t revision;     /* of the timeline then */
};

void event_history_add(struct ui *ui, uint64_t position, const struct snapshot *snapshot);
/* A copy of the snapshot shown, with the journal for its events and findings. */
struct snapshot *event_history_snapshot(struct ui *ui);
bool event_history_has_changed(const struct ui *ui);
void event_history_free(struct event_history *history);

static inline uint64_t event_history_position(struct key key)
{
    return UINT64_MAX - key.id;
}

/* The text of a sample's worst event that is more than minor and within the scope, or NULL. */
const char *worst_event_text(struct ui *ui, const struct snapshot *snapshot,
                             enum severity *severity);
/* Whether it has such an event, or a finding within the scope appears in it. */
bool has_notable_event(struct ui *ui, const struct snapshot *snapshot);
