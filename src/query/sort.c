#include "query/sort.h"

bool order_descends(const struct sort_order *order)
{
    const struct column *column = order->field ? order->field->column : NULL;
    bool quantity = column && column->kind != KIND_TEXT && column->unit != UNIT_ID;
    return quantity != order->reversed;
}

static int compare_entries(const void *left, const void *right, void *descending)
{
    const struct sort_entry *a = left, *b = right;
    if (a->known != b->known)
        return a->known ? -1 : 1;
    int order = a->text && b->text ? strverscmp(a->text->bytes, b->text->bytes)
                                   : COMPARE(a->number, b->number);
    if (order == 0 && a->tie && b->tie && !text_equal(a->tie, b->tie))
        return strverscmp(a->tie->bytes, b->tie->bytes);
    if (order == 0)
        return COMPARE(a->index, b->index);
    return *(bool *)descending ? -order : order;
}

static bool is_zero(const struct sort_entry *entry)
{
    return entry->known && !entry->text && !entry->tie && entry->number == 0;
}

/*
 * Nearly every rate is zero, and those entries are already in order, so only the others are sorted.
 */
void sort_entries(sort_vector *entries, bool descending)
{
    sort_vector others = {0};
    size_t zeros = 0;
    vector_each(entry, entries) {
        if (is_zero(entry))
            entries->items[zeros++] = *entry;
        else
            vector_push(&others, *entry);
    }
    if (!others.count)
        return;
    qsort_r(others.items, others.count, sizeof *others.items, compare_entries, &descending);

    const struct sort_entry zero = {.known = true};
    size_t ahead = 0;
    while (ahead < others.count && compare_entries(&others.items[ahead], &zero, &descending) < 0)
        ahead++;
    struct sort_entry *out = entries->items;
    memmove(out + ahead, out, zeros * sizeof *out);
    memcpy(out, others.items, ahead * sizeof *out);
    memcpy(out + ahead + zeros, others.items + ahead, (others.count - ahead) * sizeof *out);
    vector_free(&others);
}
