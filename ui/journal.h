/* The events of many samples, as one table with the newest first. */
#pragma once

#include "model/timeline.h"

#define JOURNAL_LIMIT 2000

struct ui;

struct journal {
    VECTOR(struct row *) rows; /* oldest first */
    bool changed;
    bool gathered;         /* in a replay: from the timeline, */
    uint64_t first, last;  /* for these positions, */
    bool at_start, at_end; /* which may be all that it has */
};

void journal_add(struct ui *ui, uint64_t position, const struct snapshot *snapshot);
/* A copy of the snapshot shown, with the journal for its events. */
struct snapshot *journal_snapshot(struct ui *ui);
void journal_free(struct journal *journal);

static inline uint64_t journal_position(struct key key)
{
    return UINT64_MAX - key.id;
}

/* The text of a sample's worst event that is more than minor and within the scope, or NULL. */
const char *headline(struct ui *ui, const struct snapshot *snapshot, enum severity *severity);
