/* Recent values, for graphs. A series starts at its first use, and is dropped when long unused. */
#pragma once

#include "model/value.h"

#define SERIES_LENGTH 512

struct series {
    const struct field *field;
    struct key key;
    uint64_t asked_at;
    bool lacks_past; /* its row is older than the series */
    bool is_being_filled;
    double sum, samples;         /* in a zoomed store, of the point that is being filled */
    float values[SERIES_LENGTH]; /* by sample number, in a ring; NAN where unknown */
};

struct series_store {
    VECTOR(struct series *) all; /* by field and key */
    struct snapshot *latest;
    uint64_t count; /* samples added */
    uint64_t shown; /* where graphs end; below `count` while the screen is paused */
    int length;     /* how many samples every graph shows, whatever its width */
    int64_t times_ns[SERIES_LENGTH];
    int64_t taken_ns[SERIES_LENGTH]; /* each sample's own monotonic time; -1 in a gap */
    bool has_blanks;                 /* a new series lacks the earlier samples' values */
    bool wants_past;                 /* such a series has been drawn */

    /* For a zoomed store; see zoomed_series.h. */
    int64_t span_ns; /* 0 in a store that is not zoomed */
    uint64_t open_point;
    int cursor_back; /* the point of the sample shown, counted back from the newest */
    double unread;   /* the fraction of the span that has not been read yet */
};

/* If samples are missing before this one, the graphs get a gap. */
void series_store_add(struct series_store *store, struct snapshot *snapshot);
/* Gives an earlier sample's values to the series that lack their past. */
void series_store_fill(struct series_store *store, const struct snapshot *snapshot);
void series_store_end_fill(struct series_store *store);
/* Forgets all values, and the series that are not in use. */
void series_store_restart(struct series_store *store);
void series_store_free(struct series_store *store);

/* Starts the series if it does not exist. Returns NULL for a NULL field. */
const struct series *series_get(struct series_store *store, const struct field *field,
                                struct key key);
/* The same, for a series that is about to be drawn: if it lacks its past, the store asks for it. */
const struct series *series_to_draw(struct series_store *store, const struct field *field,
                                    struct key key);

/* The value from `back` samples before the one shown, or NAN. */
double series_value(const struct series_store *store, const struct series *series, int back);
/* The mean of one of `parts` equal parts of the store's `length`, counted back; or NAN. */
double series_part(const struct series_store *store, const struct series *series, int back,
                   int parts);
/* The seconds that a graph covers. Samples not yet taken count as `interval_ns` each. */
double series_span(const struct series_store *store, int64_t interval_ns);
