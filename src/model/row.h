/*
 * A row of raw cells. A row is immutable once it is in a table. Every later table in which it has
 * not changed shares it, so comparing two pointers shows whether the row has changed.
 */
#pragma once

#include "model/column.h"
#include "util/shared_string.h"

/* A row's identity, such as a pid and its start time. A reused id has another generation. */
struct key {
    uint64_t id, generation;
};

static inline int key_compare(struct key a, struct key b)
{
    return a.id != b.id ? COMPARE(a.id, b.id) : COMPARE(a.generation, b.generation);
}

/* For sorting and searching items that start with a key. */
static inline int compare_keys(const void *a, const void *b)
{
    return key_compare(*(const struct key *)a, *(const struct key *)b);
}

static inline bool key_equal(struct key a, struct key b)
{
    return a.id == b.id && a.generation == b.generation;
}

union cell {
    int64_t number;
    struct text *text;
};

struct row {
    atomic_uint references;
    int width;
    struct key key;
    uint64_t known; /* a bit for each cell that has a value: unknown is not zero */
    uint64_t texts; /* a bit for each cell that holds a text */
    union cell cells[];
};

struct row *row_new(const struct table_spec *spec, struct key key);
struct row *row_copy(const struct row *row);
void row_unref(struct row *row);

static inline struct row *row_ref(struct row *row)
{
    atomic_fetch_add_explicit(&row->references, 1, memory_order_relaxed);
    return row;
}

/* Makes `*row` safe to change, by copying it if any table holds it. */
struct row *row_edit(struct row **row);

bool row_cell_equal(const struct row *a, const struct row *b, int column);

static inline bool row_has(const struct row *row, int column)
{
    return row->known & BIT(column);
}

/* Zero if unknown. */
static inline int64_t row_number(const struct row *row, int column)
{
    return row_has(row, column) ? row->cells[column].number : 0;
}

static inline uint64_t row_counter(const struct row *row, int column)
{
    return (uint64_t)row_number(row, column);
}

/* NULL if unknown. */
static inline struct text *row_text(const struct row *row, int column)
{
    return row->texts & BIT(column) ? row->cells[column].text : NULL;
}

static inline const char *row_string(const struct row *row, int column)
{
    return text_or(row_text(row, column), "");
}

static inline void row_set(struct row *row, int column, int64_t number)
{
    row->cells[column].number = number;
    row->known |= BIT(column);
}

static inline void row_set_counter(struct row *row, int column, uint64_t counter)
{
    row_set(row, column, (int64_t)counter);
}

static inline void row_add(struct row *row, int column, uint64_t amount)
{
    row_set_counter(row, column, row_counter(row, column) + amount);
}

/* NULL makes the cell unknown. The row takes its own reference to a text, and copies a string. */
void row_set_text(struct row *row, int column, struct text *text);
void row_set_string(struct row *row, int column, const char *string);
void row_unset(struct row *row, int column);
void row_copy_cell(struct row *row, int column, const struct row *from, int from_column);
