/* Running totals of the columns that hold only one interval's rate, as the PMU's do. */
#pragma once

#include "model/value.h"

/* A zeroed one has seen nothing. */
struct rate_totals {
    uint64_t columns[SLOT_LIMIT];   /* a bit for each that is followed */
    struct table *sums[SLOT_LIMIT]; /* with the keys of the latest reading */
};

static inline void rate_totals_follow(struct rate_totals *totals, const struct field *field)
{
    totals->columns[field->slot] |= BIT(field->index);
}

void rate_totals_add(struct rate_totals *totals, const struct snapshot *snapshot);
/* In the column's unit times seconds. Unknown while the rate is. */
struct value rate_total_value(const struct rate_totals *totals, const struct field *field,
                              struct key key);
void rate_totals_free(struct rate_totals *totals);

/* How long the latest reading of a table covers. */
double reading_seconds(const struct snapshot *snapshot, int slot);
