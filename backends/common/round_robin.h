/*
 * Taking things in turn, a share in each pass. Turns go by a hash, so none is skipped when others
 * come and go.
 */
#pragma once

#include "util/clock.h"

struct round_robin {
    uint32_t first, width;
};

/* Moves on by the share of a whole round that has elapsed. */
static inline void round_robin_advance(struct round_robin *turns, int64_t elapsed_ns,
                                       int64_t round_ns)
{
    turns->first += turns->width;
    turns->width = (uint32_t)(MIN(to_seconds(elapsed_ns) / to_seconds(round_ns), 1) * UINT32_MAX);
}

static inline bool round_robin_due(const struct round_robin *turns, uint32_t id)
{
    return id * UINT32_C(0x9e3779b9) - turns->first < turns->width;
}
