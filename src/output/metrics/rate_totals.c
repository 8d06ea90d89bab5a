#include "output/metrics/rate_totals.h"

#include "util/clock.h"

/*
 * The cells hold doubles, because a large machine's instruction count would overflow 64 bits in
 * days.
 */
union sum {
    int64_t cell;
    double number;
};

double reading_seconds(const struct snapshot *snapshot, int slot)
{
    const struct table *now = snapshot->now[slot], *before = snapshot->before[slot];
    return to_seconds(now && before ? now->time_ns - before->time_ns : snapshot->interval_ns);
}

static struct table *add_reading(const struct table *sums, const struct table *rates,
                                 uint64_t columns, double seconds)
{
    struct table *next = table_new(rates->spec, rates->time_ns, rates->uptime_ns);
    vector_each(rate, &rates->rows) {
        const struct row *earlier = table_find(sums, (*rate)->key);
        struct row *row = earlier ? row_copy(earlier) : row_new(rates->spec, (*rate)->key);
        /* While the rate is unknown, the total is hidden but stays in its cell. */
        row->known = (*rate)->known & columns;
        for (uint64_t rest = row->known; rest; rest &= rest - 1) {
            int column = __builtin_ctzll(rest);
            union sum sum = {row->cells[column].number};
            sum.number += (double)row_number(*rate, column) * seconds;
            row_set(row, column, sum.cell);
        }
        table_take(next, row);
    }
    return next;
}

void rate_totals_add(struct rate_totals *totals, const struct snapshot *snapshot)
{
    for (int slot = 0; slot < snapshot->slot_count; slot++) {
        struct table *sums = totals->sums[slot], *rates = snapshot->now[slot];
        if (!totals->columns[slot] || !rates || (sums && sums->time_ns == rates->time_ns))
            continue;
        totals->sums[slot] =
            add_reading(sums, rates, totals->columns[slot], reading_seconds(snapshot, slot));
        table_unref(sums);
    }
}

struct value rate_total_value(const struct rate_totals *totals, const struct field *field,
                              struct key key)
{
    const struct row *row = table_find(totals->sums[field->slot], key);
    if (!row || !row_has(row, field->index))
        return (struct value){0};
    union sum sum = {row_number(row, field->index)};
    double scale = field->column->scale;
    return (struct value){.known = true, .number = sum.number * (scale != 0 ? scale : 1)};
}

void rate_totals_free(struct rate_totals *totals)
{
    array_each(sums, totals->sums)
        table_unref(*sums);
}
