#include "ui/widgets/series.h"

#include <math.h>

#include "util/clock.h"

#define MOST_SERIES 2048
#define GAP_SAMPLES 2

static struct row_pair pair_of(const struct series *series, const struct snapshot *snapshot)
{
    return row_pair_find(snapshot, series->field->relation->slot, series->key);
}

static float value_in(const struct series *series, const struct snapshot *snapshot)
{
    return (float)value_or(field_value(snapshot, series->field, pair_of(series, snapshot)), NAN);
}

static void note_value(const struct series_store *store, struct series *series)
{
    series->values[(store->count - 1) % SERIES_LENGTH] = value_in(series, store->latest);
}

static void add_time(struct series_store *store, int64_t later_ns)
{
    int64_t last = store->count ? store->times_ns[(store->count - 1) % SERIES_LENGTH] : 0;
    store->times_ns[store->count++ % SERIES_LENGTH] =
        MIN(last + CLAMP(later_ns, 0, INT64_MAX / 4), INT64_MAX / 4);
}

static void add_gap(struct series_store *store, int64_t length_ns)
{
    for (int i = 0; i < GAP_SAMPLES; i++) {
        vector_each(series, &store->all)
            (*series)->values[store->count % SERIES_LENGTH] = NAN;
        store->taken_ns[store->count % SERIES_LENGTH] = -1;
        add_time(store, length_ns / GAP_SAMPLES);
    }
}

void series_store_add(struct series_store *store, struct snapshot *snapshot)
{
    struct snapshot *last = store->latest;
    bool same_sample = last && snapshot_same_sample(last, snapshot);
    if (last && !same_sample && !snapshot_follows(last, snapshot))
        add_gap(store, snapshot->wall_ns - last->wall_ns - snapshot->interval_ns);
    if (!same_sample)
        add_time(store, snapshot->interval_ns);
    store->taken_ns[(store->count - 1) % SERIES_LENGTH] = snapshot->time_ns;
    store->latest = snapshot_ref(snapshot);
    snapshot_unref(last);

    /* When there are too many series, drop those that the last two samples did not use. */
    uint64_t max_age = store->all.count > MOST_SERIES ? 2 : SERIES_LENGTH;
    size_t kept = 0;
    vector_each(series, &store->all) {
        if (rise((*series)->asked_at, store->count) > max_age) {
            free(*series);
            continue;
        }
        note_value(store, *series);
        store->all.items[kept++] = *series;
    }
    store->all.count = kept;
}

void series_store_fill(struct series_store *store, const struct snapshot *snapshot)
{
    for (size_t slot = 0; slot < MIN(store->count, SERIES_LENGTH); slot++) {
        if (store->taken_ns[slot] != snapshot->time_ns)
            continue;
        vector_each(series, &store->all)
            if ((*series)->lacks_past && isnan((*series)->values[slot]))
                (*series)->values[slot] = value_in(*series, snapshot);
    }
}

void series_store_end_fill(struct series_store *store)
{
    vector_each(series, &store->all)
        (*series)->lacks_past = (*series)->is_being_filled = false;
}

void series_store_restart(struct series_store *store)
{
    size_t kept = 0;
    vector_each(series, &store->all) {
        if ((*series)->asked_at != store->count) {
            free(*series);
            continue;
        }
        (*series)->lacks_past = false;
        (*series)->asked_at = SERIES_LENGTH; /* so that it does not expire while it is refilled */
        store->all.items[kept++] = *series;
    }
    store->all.count = kept;
    store->count = store->shown = 0;
    snapshot_unref(store->latest);
    store->latest = NULL;
}

void series_store_free(struct series_store *store)
{
    vector_each(series, &store->all)
        free(*series);
    vector_free(&store->all);
    snapshot_unref(store->latest);
    *store = (struct series_store){0};
}

struct series_name {
    const struct field *field;
    struct key key;
};

static int compare_series(const void *wanted, const void *item)
{
    const struct series_name *name = wanted;
    const struct series *series = *(struct series *const *)item;
    return name->field != series->field ? COMPARE((uintptr_t)name->field, (uintptr_t)series->field)
                                        : key_compare(name->key, series->key);
}

static struct series *find_or_start(struct series_store *store, const struct field *field,
                                    struct key key)
{
    if (!field || !(store->latest || store->span_ns))
        return NULL;
    struct series_name name = {field, key};
    size_t low = vector_lower_bound(&store->all, &name, compare_series);
    if (low == store->all.count || compare_series(&name, &store->all.items[low]) != 0) {
        struct series *series = xcalloc(1, sizeof *series);
        series->field = field;
        series->key = key;
        array_each(value, series->values)
            *value = NAN;
        if (store->latest) {
            note_value(store, series);
            series->lacks_past = store->count > 2 && pair_of(series, store->latest).before;
        }
        vector_insert(&store->all, low, series);
        store->has_blanks = true;
    }
    store->all.items[low]->asked_at = store->count;
    return store->all.items[low];
}

const struct series *series_get(struct series_store *store, const struct field *field,
                                struct key key)
{
    return find_or_start(store, field, key);
}

const struct series *series_to_draw(struct series_store *store, const struct field *field,
                                    struct key key)
{
    struct series *series = find_or_start(store, field, key);
    if (series && series->lacks_past && !series->is_being_filled)
        series->is_being_filled = store->wants_past = true;
    return series;
}

static bool still_kept(const struct series_store *store, int back)
{
    return (uint64_t)back < store->shown &&
           store->count - store->shown + (uint64_t)back < SERIES_LENGTH;
}

static size_t slot_of(const struct series_store *store, int back)
{
    return (store->shown - 1 - (uint64_t)back) % SERIES_LENGTH;
}

double series_value(const struct series_store *store, const struct series *series, int back)
{
    return series && still_kept(store, back) ? series->values[slot_of(store, back)] : NAN;
}

/* Parts are counted from the first sample, so that a graph keeps its shape while it moves. */
double series_part(const struct series_store *store, const struct series *series, int back,
                   int parts)
{
    int64_t shown = (int64_t)store->shown, length = MAX(store->length, 1);
    int64_t part = (shown * parts - 1) / length - back, first = part * length / parts;
    int64_t end = MIN(MAX((part + 1) * length / parts, first + 1), shown);
    double sum = 0, known = 0;
    for (int64_t sample = first; part >= 0 && sample < end; sample++) {
        double value = series_value(store, series, (int)(shown - 1 - sample));
        sum += isnan(value) ? 0 : value;
        known += !isnan(value);
    }
    return known > 0 ? sum / known : NAN;
}

double series_span(const struct series_store *store, int64_t interval_ns)
{
    int samples = store->length;
    if (store->span_ns)
        return to_seconds(store->span_ns);
    int kept = samples;
    while (kept > 0 && !still_kept(store, kept))
        kept--;
    int64_t measured =
        kept ? store->times_ns[slot_of(store, 0)] - store->times_ns[slot_of(store, kept)] : 0;
    int64_t span_ns = measured + (samples - kept) * interval_ns, usual_ns = samples * interval_ns;
    /* Samples are never quite on time, and "2m" says more than "119s". */
    return to_seconds(llabs(span_ns - usual_ns) < usual_ns / 30 ? usual_ns : span_ns);
}
