#include "ui/widgets/zoomed_series.h"

#include <math.h>

/* A point's number is its time divided by this, so a point stays in place when the span moves. */
static int64_t step_ns(const struct series_store *store)
{
    return MAX(store->span_ns / ZOOMED_POINTS, 1);
}

static uint64_t point_at(const struct series_store *store, int64_t wall_ns)
{
    return (uint64_t)(MAX(wall_ns, 0) / step_ns(store));
}

static bool shows_peaks(const struct series *series)
{
    const struct column *column = series->field->column;
    return column->unit == UNIT_BYTES && column->kind == KIND_GAUGE &&
           column->over_time != TIME_INTEGRATED;
}

void zoomed_store_reset(struct series_store *store, int64_t span_ns, int64_t end_ns)
{
    store->span_ns = span_ns;
    store->count = 0;
    store->open_point = UINT64_MAX;
    zoomed_store_advance(store, end_ns);
}

void zoomed_store_advance(struct series_store *store, int64_t end_ns)
{
    uint64_t count = MAX(point_at(store, end_ns) + 1, store->count);
    for (uint64_t point = MAX(store->count, rise(SERIES_LENGTH, count)); point < count; point++)
        vector_each(series, &store->all)
            (*series)->values[point % SERIES_LENGTH] = NAN;
    store->count = store->shown = count;
}

int64_t zoomed_store_start_ns(const struct series_store *store)
{
    return (int64_t)rise(ZOOMED_POINTS, store->count) * step_ns(store);
}

int64_t zoomed_store_end_ns(const struct series_store *store)
{
    return (int64_t)store->count * step_ns(store) - 1;
}

static void add_value(struct series *series, double value, bool is_new_point)
{
    if (is_new_point)
        series->sum = series->samples = 0;
    if (isnan(value))
        return;
    series->sum = shows_peaks(series) ? fmax(series->sum, value) : series->sum + value;
    series->samples = shows_peaks(series) ? 1 : series->samples + 1;
}

void zoomed_store_add(struct series_store *store, const struct snapshot *snapshot)
{
    uint64_t last = point_at(store, snapshot->wall_ns);
    uint64_t first = MIN(point_at(store, snapshot->wall_ns - snapshot->interval_ns) + 1, last);
    first = MAX(first, rise(ZOOMED_POINTS, store->count));
    vector_each(each, &store->all) {
        struct series *series = *each;
        struct row_pair pair = row_pair_find(snapshot, series->field->relation->slot, series->key);
        add_value(series, value_or(field_value(snapshot, series->field, pair), NAN),
                  last != store->open_point);
        for (uint64_t point = first; series->samples > 0 && point <= last && point < store->count;
             point++)
            series->values[point % SERIES_LENGTH] = (float)(series->sum / series->samples);
    }
    store->open_point = last;
}

void zoomed_store_set_cursor(struct series_store *store, int64_t wall_ns)
{
    store->cursor_back = (int)MIN(rise(point_at(store, wall_ns) + 1, store->count), ZOOMED_POINTS);
}

void zoomed_store_begin_drawing(struct series_store *store)
{
    vector_each(series, &store->all)
        (*series)->asked_at = 0;
}

void zoomed_store_drop_unused(struct series_store *store)
{
    size_t kept = 0;
    vector_each(series, &store->all) {
        if ((*series)->asked_at)
            store->all.items[kept++] = *series;
        else
            free(*series);
    }
    store->all.count = kept;
}

double zoomed_value(const struct series_store *store, const struct series *series, int back,
                    int parts)
{
    int first = back * ZOOMED_POINTS / parts, end = (back + 1) * ZOOMED_POINTS / parts, known = 0;
    double sum = 0, peak = NAN;
    for (int point = first; point < MAX(end, first + 1); point++) {
        double value = series_value(store, series, point);
        sum += isnan(value) ? 0 : value;
        known += !isnan(value);
        peak = fmax(peak, value);
    }
    return !known || shows_peaks(series) ? peak : sum / known;
}
