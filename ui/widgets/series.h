/* Recent values, for graphs. A series starts at its first use, and is dropped when long unused. */
#pragma once

#include "model/value.h"

#define SERIES_LENGTH 512

struct series {
    const struct field *field;
    struct key key;
    uint64_t asked_at;
    float values[SERIES_LENGTH]; /* by sample number, in a ring; NAN where unknown */
};

struct series_store {
    VECTOR(struct series *) all; /* by field and key */
    struct snapshot *latest;
    uint64_t count; /* samples added */
    uint64_t shown; /* where graphs end; below `count` while the screen is paused */
    int64_t times_ns[SERIES_LENGTH];
    bool has_blanks; /* a new series lacks the earlier samples' values */
};

/* If samples are missing before this one, the graphs get a gap. */
void series_store_add(struct series_store *store, struct snapshot *snapshot);
/* Forgets all values, and the series that are not in use. */
void series_store_restart(struct series_store *store);
void series_store_free(struct series_store *store);

/* Starts the series if it does not exist. Returns NULL for a NULL field. */
const struct series *series_get(struct series_store *store, const struct field *field,
                                struct key key);

/* The value from `back` samples before the one shown, or NAN. */
double series_value(const struct series_store *store, const struct series *series, int back);
/* The seconds that this many samples cover. Samples not yet taken count as `interval_ns` each. */
double series_span(const struct series_store *store, int samples, int64_t interval_ns);
