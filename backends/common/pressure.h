/* Pressure stall information, which has one format for the machine and for a cgroup. */
#pragma once

#include "model/column.h"

/* A percentage of the interval, from a counter of microseconds. */
#define PRESSURE_COLUMN(name, header, help, source, rank)                 \
    {                                                                     \
        name, header, KIND_RATE, UNIT_PERCENT, help, source,              \
            .scale = 1e-4, .flags = COLUMN_SATURATION, .priority = (rank) \
    }

/* The total on the line that starts with `kind`: "some" or "full". */
bool parse_pressure(const char *text, const char *kind, uint64_t *microseconds);
