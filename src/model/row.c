#include "model/row.h"

static size_t row_size(int width)
{
    return sizeof(struct row) + (size_t)width * sizeof(union cell);
}

struct row *row_new(const struct table_spec *spec, struct key key)
{
    struct row *row = xcalloc(1, row_size(spec->column_count));
    atomic_init(&row->references, 1);
    row->width = spec->column_count;
    row->key = key;
    return row;
}

struct row *row_copy(const struct row *row)
{
    struct row *copy = xresize(NULL, 1, row_size(row->width));
    atomic_init(&copy->references, 1);
    copy->width = row->width;
    copy->key = row->key;
    copy->known = row->known;
    copy->texts = row->texts;
    memcpy(copy->cells, row->cells, (size_t)row->width * sizeof(union cell));
    for (uint64_t rest = row->texts; rest; rest &= rest - 1)
        text_ref(row->cells[__builtin_ctzll(rest)].text);
    return copy;
}

void row_unref(struct row *row)
{
    if (!row || atomic_fetch_sub_explicit(&row->references, 1, memory_order_acq_rel) != 1)
        return;
    for (uint64_t rest = row->texts; rest; rest &= rest - 1)
        text_unref(row->cells[__builtin_ctzll(rest)].text);
    free(row);
}

struct row *row_edit(struct row **row)
{
    if (atomic_load_explicit(&(*row)->references, memory_order_acquire) > 1) {
        struct row *shared = *row;
        *row = row_copy(shared);
        row_unref(shared);
    }
    return *row;
}

bool row_cell_equal(const struct row *a, const struct row *b, int column)
{
    if (row_has(a, column) != row_has(b, column))
        return false;
    if (a->texts & BIT(column))
        return text_equal(row_text(a, column), row_text(b, column));
    return row_number(a, column) == row_number(b, column);
}

void row_unset(struct row *row, int column)
{
    text_unref(row_text(row, column));
    row->known &= ~BIT(column);
    row->texts &= ~BIT(column);
}

void row_set_text(struct row *row, int column, struct text *text)
{
    text_ref(text);
    row_unset(row, column);
    if (!text)
        return;
    row->cells[column].text = text;
    row->known |= BIT(column);
    row->texts |= BIT(column);
}

void row_set_string(struct row *row, int column, const char *string)
{
    if (string && text_is(row_text(row, column), string, strlen(string)))
        return;
    struct text *text = string ? text_from(string) : NULL;
    row_set_text(row, column, text);
    text_unref(text);
}

void row_copy_cell(struct row *row, int column, const struct row *from, int from_column)
{
    if (!row_has(from, from_column) || row_text(from, from_column))
        row_set_text(row, column, row_text(from, from_column));
    else
        row_set(row, column, row_number(from, from_column));
}
