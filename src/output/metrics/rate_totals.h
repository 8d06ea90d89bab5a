/* Keeps running totals of the TIME_INTEGRATED columns, which hold only one interval's rate. */
#pragma once

#include "model/value.h"

/* A zeroed struct is ready to use. */
struct rate_totals {
    uint64_t columns[SLOT_LIMIT];   /* a bit for each column that has a total */
    struct table *sums[SLOT_LIMIT]; /* has the same rows as the latest reading */
};

static inline void rate_totals_follow(struct rate_totals *totals, const struct field *field)
{
    totals->columns[field->slot] |= BIT(field->index);
}

void rate_totals_add(struct rate_totals *totals, const struct snapshot *snapshot);
/*
 * Returns the total, in the column's unit times seconds. It is unknown while the rate is unknown.
 */
struct value rate_total_value(const struct rate_totals *totals, const struct field *field,
                              struct key key);
void rate_totals_free(struct rate_totals *totals);

/* Returns the time that the latest reading of a table covers. */
double reading_seconds(const struct snapshot *snapshot, int slot);
