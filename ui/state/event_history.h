/* The events of many samples, as one table with the newest first. */
#pragma once

#include "model/timeline.h"
#include "ui/state/finding_history.h"

#define JOURNAL_LIMIT 2000

struct ui;

struct journal {
    VECTOR(struct row *) rows; /* oldest first */
    struct casebook casebook;
    bool changed;
    bool gathered;         /* in a replay: from the timeline, */
    uint64_t first, last;  /* for these positions, */
    bool at_start, at_end; /* which may be all that it has */
    uint64_t revision;     /* of the timeline then */
};

void journal_add(struct ui *ui, uint64_t position, const struct snapshot *snapshot);
/* A copy of the snapshot shown, with the journal for its events and findings. */
struct snapshot *journal_snapshot(struct ui *ui);
bool journal_has_changed(const struct ui *ui);
void journal_free(struct journal *journal);

static inline uint64_t journal_position(struct key key)
{
    return UINT64_MAX - key.id;
}

/* The text of a sample's worst event that is more than minor and within the scope, or NULL. */
const char *headline(struct ui *ui, const struct snapshot *snapshot, enum severity *severity);
/* Whether it has such an event, or a finding within the scope appears in it. */
bool is_worth_a_stop(struct ui *ui, const struct snapshot *snapshot);
