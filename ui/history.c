#include "ui/history.h"

#include <math.h>

#include "util/clock.h"

#define MOST_SERIES 2048

static void note_value(const struct history *history, struct series *series)
{
    const struct snapshot *snapshot = history->latest;
    struct record record = record_find(snapshot, series->field->relation->slot, series->key);
    series->values[(history->count - 1) % HISTORY_LENGTH] =
        (float)value_or(field_value(snapshot, series->field, record), NAN);
}

void history_add(struct history *history, struct snapshot *snapshot)
{
    bool same_sample = history->latest && history->latest->sequence == snapshot->sequence;
    snapshot_unref(history->latest);
    history->latest = snapshot_ref(snapshot);
    if (!same_sample)
        history->times_ns[history->count++ % HISTORY_LENGTH] = snapshot->time_ns;

    /* When room runs short, what has not been asked for lately goes first. */
    uint64_t life = history->all.count > MOST_SERIES ? 2 : HISTORY_LENGTH;
    size_t kept = 0;
    vector_each(series, &history->all) {
        if (history->count - (*series)->asked_at > life) {
            free(*series);
            continue;
        }
        note_value(history, *series);
        history->all.items[kept++] = *series;
    }
    history->all.count = kept;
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
