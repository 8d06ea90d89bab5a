#include "ui/state/series.h"

#include <math.h>

#include "util/clock.h"

#define MOST_SERIES 2048
#define GAP_SAMPLES 2

static void note_value(const struct history *history, struct series *series)
{
    const struct snapshot *snapshot = history->latest;
    struct row_pair pair = row_pair_find(snapshot, series->field->relation->slot, series->key);
    series->values[(history->count - 1) % HISTORY_LENGTH] =
        (float)value_or(field_value(snapshot, series->field, pair), NAN);
}

static void add_time(struct history *history, int64_t later_ns)
{
    int64_t last = history->count ? history->times_ns[(history->count - 1) % HISTORY_LENGTH] : 0;
    history->times_ns[history->count++ % HISTORY_LENGTH] =
        MIN(last + CLAMP(later_ns, 0, INT64_MAX / 4), INT64_MAX / 4);
}

static void add_gap(struct history *history, int64_t length_ns)
{
    for (int i = 0; i < GAP_SAMPLES; i++) {
        vector_each(series, &history->all)
            (*series)->values[history->count % HISTORY_LENGTH] = NAN;
        add_time(history, length_ns / GAP_SAMPLES);
    }
}

void history_add(struct history *history, struct snapshot *snapshot)
{
    struct snapshot *last = history->latest;
    bool same_sample = last && snapshot_same_sample(last, snapshot);
    if (last && !same_sample && !snapshot_follows(last, snapshot))
        add_gap(history, snapshot->wall_ns - last->wall_ns - snapshot->interval_ns);
    if (!same_sample)
        add_time(history, snapshot->interval_ns);
    history->latest = snapshot_ref(snapshot);
    snapshot_unref(last);

    /* When room runs short, what has not been asked for lately goes first. */
    uint64_t life = history->all.count > MOST_SERIES ? 2 : HISTORY_LENGTH;
    size_t kept = 0;
    vector_each(series, &history->all) {
        if (rise((*series)->asked_at, history->count) > life) {
            free(*series);
            continue;
        }
        note_value(history, *series);
        history->all.items[kept++] = *series;
    }
    history->all.count = kept;
}

void history_restart(struct history *history)
{
    size_t kept = 0;
    vector_each(series, &history->all) {
        if ((*series)->asked_at != history->count) {
            free(*series);
            continue;
        }
        (*series)->asked_at = HISTORY_LENGTH; /* so that it outlasts being filled */
        history->all.items[kept++] = *series;
    }
    history->all.count = kept;
    history->count = history->shown = 0;
    snapshot_unref(history->latest);
    history->latest = NULL;
}

void history_free(struct history *history)
{
    vector_each(series, &history->all)
        free(*series);
    vector_free(&history->all);
    snapshot_unref(history->latest);
    *history = (struct history){0};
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

const struct series *history_series(struct history *history, const struct field *field,
                                    struct key key)
{
    if (!field || !history->latest)
        return NULL;
    struct series_name name = {field, key};
    size_t low = vector_lower_bound(&history->all, &name, compare_series);
    if (low == history->all.count || compare_series(&name, &history->all.items[low]) != 0) {
        struct series *series = xcalloc(1, sizeof *series);
        series->field = field;
        series->key = key;
        array_each(value, series->values)
            *value = NAN;
        note_value(history, series);
        vector_insert(&history->all, low, series);
        history->has_blanks = true;
    }
    history->all.items[low]->asked_at = history->count;
    return history->all.items[low];
}

static bool still_kept(const struct history *history, int back)
{
    return (uint64_t)back < history->shown &&
           history->count - history->shown + (uint64_t)back < HISTORY_LENGTH;
}

static size_t slot_of(const struct history *history, int back)
{
    return (history->shown - 1 - (uint64_t)back) % HISTORY_LENGTH;
}

double history_value(const struct history *history, const struct series *series, int back)
{
    return series && still_kept(history, back) ? series->values[slot_of(history, back)] : NAN;
}

double history_span(const struct history *history, int samples, int64_t interval_ns)
{
    int kept = samples;
    while (kept > 0 && !still_kept(history, kept))
        kept--;
    int64_t measured =
        kept ? history->times_ns[slot_of(history, 0)] - history->times_ns[slot_of(history, kept)]
             : 0;
    return to_seconds(measured + (samples - kept) * interval_ns);
}
