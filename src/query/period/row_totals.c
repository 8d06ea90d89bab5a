/* Adds up the tables in which each reading has new rows: traces, events and findings. */
#include "query/aggregate.h"
#include "query/period/parts.h"

/*
 * Sorts by the table's default sort column, largest first. For events that column holds the time,
 * so the oldest events come last and are dropped first.
 */
static int compare_importance(const void *left, const void *right, void *column)
{
    const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;
    return COMPARE(row_number(b, *(int *)column), row_number(a, *(int *)column));
}

static void enforce_row_limit(struct table *table)
{
    int column = MAX(spec_column(table->spec, table->spec->order), 0);
    if (table->rows.count <= TOTAL_ROW_LIMIT)
        return;
    qsort_r(table->rows.items, table->rows.count, sizeof(void *), compare_importance, &column);
    while (table->rows.count > TOTAL_ROW_LIMIT * 9 / 10)
        row_unref(table->rows.items[--table->rows.count]);
    vector_sort(&table->rows, compare_rows);
    table_set_missing(table, WHOLE_TABLE, REASON_LIMIT,
                      "the table passed %d rows, so its %s rows are left out", TOTAL_ROW_LIMIT,
                      table->spec->columns[column].kind == KIND_AGE ? "oldest" : "smallest");
}

static void merge_rows(void *context, const struct row *before, const struct row *now)
{
    struct table *sum = context;
    if (before && now)
        aggregate_row(sum->spec, *vector_push(&sum->rows, row_copy(before)), now);
    else
        table_share_next(sum, (struct row *)(before ? before : now));
}

static struct table *add_tables(const struct table *total, const struct table *reading)
{
    struct table *sum = table_new(reading->spec, reading->time_ns, reading->uptime_ns);
    /*
     * table_diff cannot be used here: it skips a row that both tables share, and a replay shares
     * rows that are equal.
     */
    size_t old = 0, new = 0;
    while (old < total->rows.count || new < reading->rows.count) {
        const struct row *before = old < total->rows.count ? total->rows.items[old] : NULL;
        const struct row *now = new < reading->rows.count ? reading->rows.items[new] : NULL;
        int order = !before ? 1 : !now ? -1 : key_compare(before->key, now->key);
        merge_rows(sum, order <= 0 ? before : NULL, order >= 0 ? now : NULL);
        old += order <= 0;
        new += order >= 0;
    }
    enforce_row_limit(sum);
    fill_group_totals(sum);
    const struct table *const inputs[] = {reading, total};
    array_each(input, inputs)
        vector_each(missing, &(*input)->missing_reasons)
            if (*input == reading || missing->code != REASON_NOT_REQUESTED)
                table_copy_reason(sum, missing->column, missing->column, missing);
    return sum;
}

static struct table *keep_chosen_rows(const struct step *step, const struct table *reading)
{
    struct table *kept = table_new(reading->spec, reading->time_ns, reading->uptime_ns);
    struct compiled_filter compiled;
    filter_compile(&compiled, step->filter, step->sample,
                   schema_relation(step->sample->schema, reading->spec->name));
    vector_each(row, &reading->rows)
        if (filter_keeps_owner(&compiled, (struct row_pair){*row}))
            table_share_next(kept, *row);
    compiled_filter_free(&compiled);
    table_copy_missing_reasons(kept, reading);
    return kept;
}

/* A result may hold the table, and then it must not change. */
static struct table *edit_table(struct table **table)
{
    struct table *shared = *table;
    if (atomic_load(&shared->references) == 1)
        return shared;
    *table = table_new(shared->spec, shared->time_ns, shared->uptime_ns);
    vector_each(row, &shared->rows)
        table_share_next(*table, *row);
    table_copy_missing_reasons(*table, shared);
    table_unref(shared);
    return *table;
}

/* An event's key is its sample's number, which begins again in each run, so it gets a new one. */
static void append_events(struct table *total, const struct table *reading, uint64_t sample)
{
    vector_each(row, &reading->rows) {
        struct row *copy = *vector_push(&total->rows, row_copy(*row));
        if (total->spec->kind == TABLE_EVENTS)
            copy->key = (struct key){sample, (uint64_t)(row - reading->rows.items)};
    }
}

/* A finding keeps its key while it lasts, and the latest row stands for it. */
static void update_findings(struct table *total, const struct table *reading)
{
    vector_each(row, &reading->rows) {
        size_t at = table_lower_bound(total, (*row)->key);
        if (at == total->rows.count || !key_equal(total->rows.items[at]->key, (*row)->key)) {
            vector_insert(&total->rows, at, row_ref(*row));
        } else if (total->rows.items[at] != *row) {
            row_unref(total->rows.items[at]);
            total->rows.items[at] = row_ref(*row);
        }
    }
}

static void add_happenings(struct table *total, const struct table *reading, uint64_t sample)
{
    if (total->rows.count >= ENDED_ROW_LIMIT)
        table_set_missing(total, WHOLE_TABLE, REASON_LIMIT,
                          "the table passed %d rows, so the later ones are left out",
                          ENDED_ROW_LIMIT);
    else if (spec_has_findings(total->spec))
        update_findings(total, reading);
    else
        append_events(total, reading, sample);
}

void row_totals_add(struct table **total, const struct step *step, int slot)
{
    struct table *now = step->sample->now[slot];
    bool is_trace = now && now->spec->kind == TABLE_INTERVAL;
    if (!now || (*total && (is_trace ? (*total)->time_ns == now->time_ns : !now->rows.count)))
        return;
    struct table *reading = step->filter ? keep_chosen_rows(step, now) : table_ref(now);
    struct table *earlier = *total;
    if (is_trace) {
        *total = earlier ? add_tables(earlier, reading) : table_ref(reading);
        table_unref(earlier);
    } else {
        *total = earlier ? earlier : table_new(now->spec, now->time_ns, now->uptime_ns);
        add_happenings(edit_table(total), reading, step->period->samples);
    }
    table_unref(reading);
}
