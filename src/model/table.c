#include "model/table.h"

/* Rows are scattered over the heap and usually not cached, so prefetch this many rows ahead. */
#define PREFETCH_DISTANCE 16

struct table *table_new(const struct table_spec *spec, int64_t time_ns, int64_t uptime_ns)
{
    struct table *table = xcalloc(1, sizeof *table);
    atomic_init(&table->references, 1);
    table->spec = spec;
    table->time_ns = time_ns;
    table->uptime_ns = uptime_ns;
    return table;
}

struct table *table_ref(struct table *table)
{
    if (table)
        atomic_fetch_add_explicit(&table->references, 1, memory_order_relaxed);
    return table;
}

void table_unref(struct table *table)
{
    if (!table || atomic_fetch_sub_explicit(&table->references, 1, memory_order_acq_rel) != 1)
        return;
    for (size_t i = 0; i < table->rows.count; i++) {
        if (i + PREFETCH_DISTANCE < table->rows.count)
            __builtin_prefetch(table->rows.items[i + PREFETCH_DISTANCE], 1);
        row_unref(table->rows.items[i]);
    }
    vector_each(missing, &table->missing_reasons) {
        text_unref(missing->sentence);
        text_unref(missing->fix);
    }
    vector_free(&table->rows);
    vector_free(&table->missing_reasons);
    free(table);
}

void table_take(struct table *table, struct row *row)
{
    size_t count = table->rows.count;
    if (count && key_compare(table->rows.items[count - 1]->key, row->key) >= 0)
        table->disordered = true;
    vector_push(&table->rows, row);
}

struct row *table_add(struct table *table, struct key key)
{
    struct row *row = row_new(table->spec, key);
    table_take(table, row);
    return row;
}

void table_share(struct table *table, struct row *row)
{
    table_take(table, row_ref(row));
}

static const struct missing_reason *own_reason(const struct table *table, int column)
{
    vector_each(missing, &table->missing_reasons)
        if (missing->column == column)
            return missing;
    return NULL;
}

void table_copy_reason(struct table *table, int first, int last,
                       const struct missing_reason *reason)
{
    if (!reason)
        return;
    struct missing_reason copy = *reason; /* `reason` may point into the vector that grows */
    for (int column = first; column <= last; column++)
        if (!own_reason(table, column))
            vector_push(&table->missing_reasons,
                        (struct missing_reason){column, copy.code, text_ref(copy.sentence),
                                                text_ref(copy.fix)});
}

void table_set_reason(struct table *table, int first, int last, const struct reason *reason)
{
    if (!reason || reason->code == REASON_NONE || (first == last && own_reason(table, first)))
        return;
    struct missing_reason shared = {first, reason->code, text_from(reason->sentence),
                                    *reason->fix ? text_from(reason->fix) : NULL};
    table_copy_reason(table, first, last, &shared);
    text_unref(shared.sentence);
    text_unref(shared.fix);
}

void table_set_missing(struct table *table, int column, enum reason_code code, const char *format,
                       ...)
{
    if (own_reason(table, column))
        return;
    char sentence[SENTENCE_SIZE];
    FORMAT_ARGUMENTS(sentence, format);
    vector_push(&table->missing_reasons,
                (struct missing_reason){column, code, text_from(sentence)});
}

void table_prepend_reason(struct table *table, enum reason_code code, const char *sentence)
{
    char both[2 * SENTENCE_SIZE];
    vector_each(missing, &table->missing_reasons)
        if (missing->column == WHOLE_TABLE)
            text_assign(&missing->sentence,
                        FORMAT(both, "%s; %s", sentence, missing->sentence->bytes));
    table_set_missing(table, WHOLE_TABLE, code, "%s", sentence);
}

void table_copy_missing_reasons(struct table *table, const struct table *from)
{
    vector_each(missing, &from->missing_reasons)
        vector_push(&table->missing_reasons,
                    (struct missing_reason){missing->column, missing->code,
                                            text_ref(missing->sentence), text_ref(missing->fix)});
}

const struct missing_reason *table_reason(const struct table *table, int column)
{
    const struct missing_reason *own = own_reason(table, column);
    return own ? own : own_reason(table, WHOLE_TABLE);
}

const char *table_reason_sentence(const struct table *table, int column)
{
    const struct missing_reason *reason = table_reason(table, column);
    return reason ? reason->sentence->bytes : NULL;
}

int compare_rows(const void *a, const void *b)
{
    return key_compare((*(struct row *const *)a)->key, (*(struct row *const *)b)->key);
}

void table_seal(struct table *table)
{
    if (!table->disordered)
        return;
    vector_sort(&table->rows, compare_rows);
    size_t kept = 0;
    vector_each(row, &table->rows) {
        if (kept && key_equal(table->rows.items[kept - 1]->key, (*row)->key))
            row_unref(*row);
        else
            table->rows.items[kept++] = *row;
    }
    table->rows.count = kept;
    table->disordered = false;
}

static int compare_key_to_row(const void *key, const void *row)
{
    return key_compare(*(const struct key *)key, (*(struct row *const *)row)->key);
}

size_t table_lower_bound(const struct table *table, struct key key)
{
    return table ? vector_lower_bound(&table->rows, &key, compare_key_to_row) : 0;
}

static struct row *first_from(const struct table *table, struct key key)
{
    size_t at = table_lower_bound(table, key);
    return at < table_size(table) ? table->rows.items[at] : NULL;
}

struct row *table_find(const struct table *table, struct key key)
{
    struct row *row = first_from(table, key);
    return row && key_equal(row->key, key) ? row : NULL;
}

struct row *table_find_id(const struct table *table, uint64_t id)
{
    struct row *row = first_from(table, (struct key){id, 0});
    return row && row->key.id == id ? row : NULL;
}

size_t table_shared_run(const struct table *a, size_t in_a, const struct table *b, size_t in_b)
{
    const size_t stride = 8;
    size_t most = MIN(table_size(a) - in_a, table_size(b) - in_b), run = 0;
    if (!most)
        return 0;
    struct row *const *left = a->rows.items + in_a, *const *right = b->rows.items + in_b;
    while (run + stride <= most && memcmp(left + run, right + run, stride * sizeof(void *)) == 0)
        run += stride;
    while (run < most && left[run] == right[run])
        run++;
    return run;
}

void table_diff(const struct table *before, const struct table *now, row_visitor *visit,
                void *context)
{
    size_t earlier = 0, later = 0, earlier_count = table_size(before),
           later_count = table_size(now);
    while (earlier < earlier_count || later < later_count) {
        const struct row *old = earlier < earlier_count ? before->rows.items[earlier] : NULL;
        const struct row *new = later < later_count ? now->rows.items[later] : NULL;
        if (old == new) {
            size_t run = table_shared_run(before, earlier, now, later);
            earlier += run;
            later += run;
            continue;
        }
        int order = !old ? 1 : !new ? -1 : key_compare(old->key, new->key);
        visit(context, order <= 0 ? old : NULL, order >= 0 ? new : NULL);
        earlier += order <= 0;
        later += order >= 0;
    }
}
