/* Running totals of the columns that hold only one interval's rate, as the PMU's do. */
#pragma once

#include "model/value.h"

/* A zeroed one has seen nothing. */
struct integrals {
    uint64_t columns[SLOT_LIMIT];   /* a bit for each that is followed */
    struct table *sums[SLOT_LIMIT]; /* with the keys of the latest reading */
};

static inline void integrals_follow(struct integrals *integrals, const struct field *field)
{
    integrals->columns[field->slot] |= BIT(field->index);
}

void integrals_add(struct integrals *integrals, const struct snapshot *snapshot);
/* In the column's unit times seconds. Unknown while the rate is. */
struct value integral_value(const struct integrals *integrals, const struct field *field,
                            struct key key);
void integrals_free(struct integrals *integrals);

/* How long the latest reading of a table covers. */
double reading_seconds(const struct snapshot *snapshot, int slot);
