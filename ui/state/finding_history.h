/* The findings of many samples, each once, with its start and end. */
#pragma once

#include "model/snapshot.h"

#define FINDING_HISTORY_LIMIT 1000

/* A finding of the sample shown has at least this rank. Any other has its start time in ms. */
#define RANK_OF_CURRENT (INT64_C(1) << 50)

struct finding_entry {
    struct key key;
    uint64_t position;
    struct row *row;
    int64_t end_ns; /* 0 until its end has been seen */
};

struct finding_history {
    VECTOR(struct finding_entry) entries; /* by key */
};

/* Adds the findings that began or ended in a sample. Samples may come in any order. */
void finding_history_add(struct finding_history *history, uint64_t position,
                         const struct snapshot *snapshot);
/* Makes a `findings` table: first the findings of the sample shown, then the rest, newest first. */
struct table *finding_history_table(const struct finding_history *history,
                                    const struct snapshot *shown);
/* The position of the sample where a finding began or, if that was not seen, where it ended. */
uint64_t finding_history_position(const struct finding_history *history, struct key key);
void finding_history_free(struct finding_history *history);
