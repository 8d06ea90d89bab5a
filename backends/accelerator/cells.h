/* Setters for numbers that may be UNKNOWN. Such a number leaves the cell unknown. */
#pragma once

#include <math.h>

#include "backends/accelerator/columns.h"

static inline void set_if_known(struct row *row, int column, int64_t number)
{
    if (number >= 0)
        row_set(row, column, number);
}

static inline void set_percent(struct row *row, int column, double percent)
{
    if (percent >= 0)
        row_set(row, column, llround(percent / PERCENT_STEP));
}
