#include "query/period/series.h"

void period_series_init(struct period_series *series)
{
    *series = (struct period_series){.latest = NAN, .peak = NAN, .point_seconds = 0.02};
}

/* Merges the points in pairs, so that they cover twice the time. */
static void widen_points(struct period_series *series)
{
    for (size_t to = 0; to < PERIOD_POINTS; to++) {
        struct mean both = {0};
        float high = 0;
        for (size_t from = 2 * to; from < MIN(2 * to + 2, PERIOD_POINTS); from++) {
            both.sum += series->points[from].sum;
            both.weight += series->points[from].weight;
            high = MAX(high, series->peaks[from]);
        }
        series->points[to] = both;
        series->peaks[to] = high;
    }
    series->point_seconds *= 2;
}

void period_series_add(struct period_series *series, double value, double seconds, double clock,
                       int64_t wall_ns)
{
    if (!(seconds > 0))
        return;
    series->latest = value;
    if (isnan(value))
        return;
    if (!(value <= series->peak)) {
        series->peak = value;
        series->peak_ns = wall_ns;
    }
    mean_add(&series->over_time, value, seconds);
    while (clock > series->point_seconds * PERIOD_POINTS)
        widen_points(series);
    double from = MAX(clock - seconds, 0) / series->point_seconds;
    double to = clock / series->point_seconds;
    for (size_t i = (size_t)from; i < PERIOD_POINTS && (double)i < to; i++) {
        double overlap = MIN(to, (double)i + 1) - MAX(from, (double)i);
        mean_add(&series->points[i], value, overlap * series->point_seconds);
        series->peaks[i] = MAX(series->peaks[i], (float)value);
    }
}
