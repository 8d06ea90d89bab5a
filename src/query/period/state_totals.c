/*
 * Adds up a table of things that exist. The result is two readings whose difference is the period:
 * a counter rises by the sum of its rises, and a gauge holds its mean.
 *
 * A row that has not changed is not visited. Its gauges are added for the whole time when it next
 * changes.
 */
#include "model/key_map.h"
#include "query/period/parts.h"
#include "util/clock.h"

enum treatment {
    KEEP_LATEST,
    ADD_RISES,
    TAKE_MEAN,
    TAKE_RATE_MEAN, /* the mean over the whole period: a rate is 0 while its row does not exist */
    TAKE_SUM,
    TAKE_HIGHEST
};

struct cell_total {
    union {
        struct mean gauge; /* for TAKE_SUM and TAKE_HIGHEST, `sum` is the result */
        struct {
            uint64_t risen;
            struct last_count last;
        };
    };
};

struct entry {
    struct row *row; /* the latest one */
    struct key key;  /* in the result */
    bool has_ended;
    uint64_t counted;  /* a bit for each counter whose rise is known */
    int64_t since_ns;  /* on state_totals.covered_ns: from when `row` has held */
    int64_t booted_ns; /* the wall time from which the row's ages count */
    struct cell_total cells[];
};

struct state_totals {
    const struct table_spec *spec;
    int slot;
    bool keys_restart; /* a key means another row after a reboot */
    int end_column;    /* known in the last row of something that has ended; or -1 */
    int rank_column;
    enum treatment treatments[COLUMN_LIMIT];

    struct key_map entries;
    size_t ended;
    size_t passed_limit; /* 0 unless rows were left out */
    int64_t covered_ns, booted_ns;
    struct table *latest;
    struct reading reading; /* the one being added */
};

static enum treatment treatment_of(const struct column *column)
{
    if (column->kind == KIND_RATE || column->kind == KIND_RATIO)
        return ADD_RISES;
    if (column->kind != KIND_GAUGE || column->unit == UNIT_ID || column->unit == UNIT_FLAG)
        return KEEP_LATEST;
    static const enum treatment by_declaration[] = {
        [TIME_BY_KIND] = TAKE_MEAN,      [TIME_INTEGRATED] = TAKE_RATE_MEAN,
        [TIME_CUMULATIVE] = KEEP_LATEST, [TIME_SUMMED] = TAKE_SUM,
        [TIME_HIGHEST] = TAKE_HIGHEST,
    };
    return by_declaration[column->over_time];
}

struct state_totals *state_totals_new(const struct schema *schema, int slot)
{
    const struct table_spec *spec = schema->specs.items[slot];
    const struct relation *relation =
        schema_find_relation(schema, spec->extends ? spec->extends : spec->name);
    struct state_totals *totals = xcalloc(1, sizeof *totals);
    *totals =
        (struct state_totals){spec, slot, relation && filter_can_narrow(relation),
                              spec_find_column(spec, "ended"), spec_find_column(spec, spec->order)};
    for (int i = 0; i < spec->column_count; i++)
        totals->treatments[i] = treatment_of(&spec->columns[i]);
    return totals;
}

static void entry_free(struct entry *entry)
{
    row_unref(entry->row);
    free(entry);
}

void state_totals_free(struct state_totals *totals)
{
    if (!totals)
        return;
    key_map_each(item, &totals->entries)
        entry_free(item->value);
    key_map_free(&totals->entries);
    table_unref(totals->latest);
    free(totals);
}

/* A cell's total, with the time for which the entry's latest row has held. */
static struct mean gauge_until_now(const struct state_totals *totals, const struct entry *entry,
                                   int column)
{
    struct mean mean = entry->cells[column].gauge;
    bool is_last_row = totals->end_column >= 0 && row_has(entry->row, totals->end_column);
    if (!entry->has_ended && row_has(entry->row, column) && !(is_last_row && mean.weight > 0))
        mean_add(&mean, (double)row_number(entry->row, column),
                 to_seconds(totals->covered_ns - entry->since_ns));
    return mean;
}

static void close_latest_row(const struct state_totals *totals, struct entry *entry)
{
    for (int i = 0; i < totals->spec->column_count; i++)
        if (totals->treatments[i] == TAKE_MEAN || totals->treatments[i] == TAKE_RATE_MEAN)
            entry->cells[i].gauge = gauge_until_now(totals, entry, i);
    entry->since_ns = totals->covered_ns;
}

static void add_counters_and_peaks(const struct state_totals *totals, struct entry *entry,
                                   struct row_pair pair)
{
    const struct reading *reading = &totals->reading;
    bool is_born = !pair.before && reading_has_birth(reading, pair.now);
    for (int i = 0; i < totals->spec->column_count; i++) {
        struct cell_total *cell = &entry->cells[i];
        uint64_t amount;
        if (totals->treatments[i] == TAKE_HIGHEST && row_has(pair.now, i))
            cell->gauge = (struct mean){MAX(cell->gauge.sum, (double)row_number(pair.now, i)), 1};
        if (totals->treatments[i] != ADD_RISES)
            continue;
        if (!pair.before)
            cell->last = (struct last_count){0, is_born};
        if (reading_rise(reading, pair, i, &cell->last, &amount)) {
            cell->risen += amount;
            entry->counted |= BIT(i);
        } else if (!reading->new_ns && row_has(pair.now, i)) {
            entry->counted |= BIT(i); /* if the row never changes, the counter's rise is 0 */
        }
    }
}

static struct key result_key(const struct state_totals *totals, struct key key, bool is_removal)
{
    struct period period = *totals->reading.step->period;
    period.reboots -= is_removal && totals->reading.step->after_reboot;
    return totals->keys_restart ? key_in_period(&period, key) : key;
}

/* For a row that is gone and does not say when it ended. */
static int64_t end_uptime_ns(const struct reading *reading)
{
    return (reading->step->follows && reading->now ? reading->now : reading->seen)->uptime_ns;
}

static void note_change(void *context, const struct row *seen, const struct row *now)
{
    struct state_totals *totals = context;
    struct key key = result_key(totals, now ? now->key : seen->key, !now);
    struct entry *entry = key_map_get(&totals->entries, key);
    if (entry) {
        close_latest_row(totals, entry);
        totals->ended += (size_t)(!now - entry->has_ended);
        entry->has_ended = !now;
    } else if (now) {
        entry = xcalloc(1, sizeof *entry + (size_t)now->width * sizeof entry->cells[0]);
        *entry = (struct entry){.key = key, .since_ns = totals->covered_ns};
        key_map_put(&totals->entries, key, entry);
    }
    if (entry && !now && totals->end_column >= 0 && !row_has(entry->row, totals->end_column))
        row_set(row_edit(&entry->row), totals->end_column, end_uptime_ns(&totals->reading));
    if (!now)
        return;
    add_counters_and_peaks(totals, entry,
                           (struct row_pair){now, reading_base(&totals->reading, seen, now)});
    row_ref((struct row *)now);
    row_unref(entry->row);
    entry->row = (struct row *)now;
    entry->booted_ns = totals->booted_ns;
}

/* Equal counts in two intervals are the same row, so these columns need a look at every row. */
static void add_counts(struct state_totals *totals, int column)
{
    vector_each(row, &totals->reading.now->rows) {
        struct entry *entry = key_map_get(&totals->entries, result_key(totals, (*row)->key, false));
        if (entry && row_has(*row, column))
            mean_add(&entry->cells[column].gauge, (double)row_number(*row, column), 1);
    }
}

/* The rise of the table's default sort column; if that is no counter, how late the row ended. */
static int compare_ranks(const void *left, const void *right, void *context)
{
    const struct state_totals *totals = context;
    const struct entry *a = *(struct entry *const *)left, *b = *(struct entry *const *)right;
    int column = totals->rank_column;
    return column >= 0 && totals->treatments[column] == ADD_RISES
               ? COMPARE(a->cells[column].risen, b->cells[column].risen)
               : COMPARE(a->since_ns, b->since_ns);
}

static void drop_smallest(struct state_totals *totals, size_t limit)
{
    VECTOR(struct entry *) ended = {0};
    key_map_each(item, &totals->entries)
        if (((struct entry *)item->value)->has_ended)
            vector_push(&ended, item->value);
    if (ended.count)
        qsort_r(ended.items, ended.count, sizeof(void *), compare_ranks, totals);
    for (size_t i = 0; i + limit / 2 < ended.count; i++) {
        entry_free(key_map_remove(&totals->entries, ended.items[i]->key));
        totals->ended--;
    }
    totals->passed_limit = limit;
    vector_free(&ended);
}

void state_totals_add(struct state_totals *totals, const struct step *step)
{
    const struct reading *reading = &totals->reading;
    totals->reading = reading_of(step, totals->slot);
    if (reading->now && (!totals->latest || !step->follows))
        totals->booted_ns = step->sample->wall_ns - reading->now->uptime_ns -
                            (step->sample->time_ns - reading->now->time_ns);
    reading_diff(reading, note_change, totals);
    if (!reading->now)
        return;
    for (int i = 0; i < totals->spec->column_count; i++)
        if (totals->treatments[i] == TAKE_SUM && reading->new_ns)
            add_counts(totals, i);
    totals->covered_ns = MIN(totals->covered_ns + reading->new_ns, TIME_LIMIT);
    table_unref(totals->latest);
    totals->latest = table_ref((struct table *)reading->now);
    /* An extension's rows cannot be ranked, so it keeps more of them than its table does. */
    if (totals->ended > step->ended_row_limit + (totals->spec->extends ? TOTAL_ROW_LIMIT : 0))
        drop_smallest(totals, step->ended_row_limit);
}

/* The counter keeps its latest value where it can, because KIND_TOTAL shows that. */
static void set_counter(const struct entry *entry, int column, struct row *now, struct row *before)
{
    const struct cell_total *cell = &entry->cells[column];
    if (!(entry->counted & BIT(column)))
        return;
    uint64_t end =
        MAX(row_has(now, column) ? row_counter(now, column) : cell->last.value, cell->risen);
    row_set_counter(now, column, end);
    row_set_counter(before, column, end - cell->risen);
}

static void set_gauge(const struct state_totals *totals, const struct entry *entry, int column,
                      struct row *now)
{
    enum treatment treatment = totals->treatments[column];
    bool is_mean = treatment == TAKE_MEAN || treatment == TAKE_RATE_MEAN;
    struct mean mean =
        is_mean ? gauge_until_now(totals, entry, column) : entry->cells[column].gauge;
    if (!(mean.weight > 0))
        return;
    double divisor = treatment == TAKE_MEAN ? mean.weight
                     : is_mean              ? to_seconds(totals->covered_ns)
                                            : 1;
    row_set(now, column, to_cell(mean.sum / divisor));
}

static void add_rows(const struct state_totals *totals, const struct entry *entry,
                     struct table *now, struct table *before)
{
    struct row *row = row_copy(entry->row), *base = table_add(before, entry->key);
    row->key = entry->key;
    table_take(now, row);
    for (int i = 0; i < totals->spec->column_count; i++) {
        if (totals->treatments[i] == ADD_RISES)
            set_counter(entry, i, row, base);
        else if (totals->treatments[i] != KEEP_LATEST)
            set_gauge(totals, entry, i, row);
        else if (totals->spec->columns[i].kind == KIND_AGE && row_has(row, i) && entry->has_ended)
            row_add(row, i, (uint64_t)entry->booted_ns - (uint64_t)totals->booted_ns);
    }
}

void state_totals_put(const struct state_totals *totals, struct snapshot *result)
{
    const struct table *latest = totals->latest;
    /* A table that is read less often than the period is long stays as the sample has it. */
    if (!latest || (!totals->covered_ns && !totals->ended))
        return;
    struct table *now = table_new(latest->spec, latest->time_ns, latest->uptime_ns);
    struct table *before = table_new(latest->spec, latest->time_ns - totals->covered_ns, -1);
    key_map_each(item, &totals->entries)
        add_rows(totals, item->value, now, before);
    table_seal(now);
    table_seal(before);
    if (totals->passed_limit && !totals->spec->extends)
        table_set_missing(now, WHOLE_TABLE, REASON_LIMIT,
                          "more than %zu rows have ended, so the smallest of those are left out",
                          totals->passed_limit);
    table_copy_missing_reasons(now, latest);
    snapshot_drop(result, totals->slot);
    snapshot_put(result, totals->slot, before);
    snapshot_put(result, totals->slot, now);
}
