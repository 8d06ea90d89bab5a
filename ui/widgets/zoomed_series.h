/*
 * A series store whose points are equal parts of a span of time, and not samples. Every graph then
 * shows that whole span, whatever its width.
 */
#pragma once

#include "ui/widgets/series.h"

#define ZOOMED_POINTS 480

/* Forgets all values. The store then covers the span that ends at `end_ns`, in wall time. */
void zoomed_store_reset(struct series_store *store, int64_t span_ns, int64_t end_ns);
/* Moves the span forward, and keeps the values that are still in it. */
void zoomed_store_advance(struct series_store *store, int64_t end_ns);
int64_t zoomed_store_start_ns(const struct series_store *store);
int64_t zoomed_store_end_ns(const struct series_store *store);

/* Takes samples in order. A point is the peak of an amount of memory, and the mean of all else. */
void zoomed_store_add(struct series_store *store, const struct snapshot *snapshot);
/* Marks the point of this time, unless that is the newest point. */
void zoomed_store_set_cursor(struct series_store *store, int64_t wall_ns);
/* Drops the series that nothing has asked for since zoomed_store_begin_drawing(). */
void zoomed_store_drop_unused(struct series_store *store);
void zoomed_store_begin_drawing(struct series_store *store);

/* The value of one of `parts` equal parts of the span, counted back from its end; or NAN. */
double zoomed_value(const struct series_store *store, const struct series *series, int back,
                    int parts);
