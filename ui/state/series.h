/* Recent values, for graphs. A series is kept from when it is first asked for until long unused. */
#pragma once

#include "model/value.h"

#define HISTORY_LENGTH 512

struct series {
    const struct field *field;
    struct key key;
    uint64_t asked_at;
    float values[HISTORY_LENGTH]; /* by sample number, in a ring; NAN where unknown */
};

struct history {
    VECTOR(struct series *) all; /* by field and key */
    struct snapshot *latest;
    uint64_t count; /* samples added */
    uint64_t shown; /* graphs end here, which is earlier while the screen is paused */
    int64_t times_ns[HISTORY_LENGTH];
    bool has_blanks; /* a series was begun that has no past, until someone gives it one */
};

/* A sample that does not follow the last is set off from it by a gap. */
void history_add(struct history *history, struct snapshot *snapshot);
/* Forgets all values, and the series that are not in use. */
void history_restart(struct history *history);
void history_free(struct history *history);

/* NULL for a NULL field. */
const struct series *history_series(struct history *history, const struct field *field,
                                    struct key key);

/* The value so many samples before the one shown, or NAN. */
double history_value(const struct history *history, const struct series *series, int back);
/* The time that this many samples cover; those still to come are taken to last `interval_ns`. */
double history_span(const struct history *history, int samples, int64_t interval_ns);
