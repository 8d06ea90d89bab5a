/*
 * Spreads periodic work over the samples: each id is due once in each round. A hash of the id
 * decides when, so no id is skipped when other ids are added or removed.
 */
#pragma once

#include "util/clock.h"

struct round_robin {
    uint32_t first, width;
};

/* Makes the next ids due: as large a share of all ids as `elapsed_ns` is of `round_ns`. */
static inline void round_robin_advance(struct round_robin *round, int64_t elapsed_ns,
                                       int64_t round_ns)
{
    round->first += round->width;
    round->width = (uint32_t)(MIN(to_seconds(elapsed_ns) / to_seconds(round_ns), 1) * UINT32_MAX);
}

static inline bool round_robin_due(const struct round_robin *round, uint32_t id)
{
    return id * UINT32_C(0x9e3779b9) - round->first < round->width;
}
