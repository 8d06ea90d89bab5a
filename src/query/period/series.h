/* One figure over a period: its mean, its peak, and a fixed number of points to draw. */
#pragma once

#include <math.h>

#include "util/base.h"

/* In this file, NAN means unknown. */

struct mean {
    double sum, weight;
};

static inline void mean_add(struct mean *mean, double value, double weight)
{
    if (isnan(value) || !(weight > 0))
        return;
    mean->sum += value * weight;
    mean->weight += weight;
}

static inline double mean_of(struct mean mean)
{
    return mean.weight > 0 ? mean.sum / mean.weight : NAN;
}

/* Adds to a sum that stays unknown until it has a known term. */
static inline void add_known(double *sum, double term)
{
    if (!isnan(term))
        *sum = isnan(*sum) ? term : *sum + term;
}

#define PERIOD_POINTS 512

/* Point i covers the period's clock from i to i + 1 times `point_seconds`. */
struct period_series {
    double latest, peak;
    int64_t peak_ns;       /* wall time */
    struct mean over_time; /* weighted by seconds; for a rate, its sum is the total */
    double point_seconds;
    struct mean points[PERIOD_POINTS]; /* a weight of 0 is a gap */
    float peaks[PERIOD_POINTS];
};

void period_series_init(struct period_series *series);
/* Adds a value that covers the `seconds` up to `clock`. With 0 seconds, it does nothing. */
void period_series_add(struct period_series *series, double value, double seconds, double clock,
                       int64_t wall_ns);

static inline double period_series_total(const struct period_series *series)
{
    return series->over_time.weight > 0 ? series->over_time.sum : NAN;
}
