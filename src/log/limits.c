#include "log/limits.h"

/* Tables are not cut below these sizes. At these sizes, any sample fits in a frame. */
#define LEAST_TEXT_BYTES 32
#define LEAST_ROWS 64
/* The approximate size of a row's numbers after compression. */
#define ROW_BYTES 32

size_t rows_within(const struct table_limits *limits, const struct table *table)
{
    return limits->drops_rows ? table_lower_bound(table, limits->first_dropped) : table_size(table);
}

/* The size of one table. Each part is the larger of that part in `before` and in `now`. */
struct size_estimate {
    uint64_t total, texts[COLUMN_LIMIT];
    uint32_t longest[COLUMN_LIMIT];
    const struct table *fuller; /* the reading with more rows */
    size_t rows;
};

static void measure_reading(const struct table_limits *limits, const struct table *table,
                            struct size_estimate *size)
{
    uint64_t texts[COLUMN_LIMIT] = {0};
    size_t rows = rows_within(limits, table);
    for (size_t i = 0; i < rows; i++) {
        const struct row *row = table->rows.items[i];
        for (uint64_t rest = row->texts & row->known; rest; rest &= rest - 1) {
            int column = __builtin_ctzll(rest);
            /* The encoder does not repeat the text of the row before. */
            if (i &&
                text_equal(row->cells[column].text, row_text(table->rows.items[i - 1], column)))
                continue;
            uint32_t length = row->cells[column].text->length, most = limits->text_bytes[column];
            length = most ? MIN(length, most) : length;
            texts[column] += length;
            size->longest[column] = MAX(size->longest[column], length);
        }
    }
    for (int column = 0; column < COLUMN_LIMIT; column++)
        size->texts[column] = MAX(size->texts[column], texts[column]);
    if (rows > size->rows) {
        size->rows = rows;
        size->fuller = table;
    }
}

static struct size_estimate measure(const struct sample_limits *limits,
                                    const struct snapshot *snapshot, size_t slot)
{
    static const struct table_limits whole;
    const struct table_limits *own = limits ? &limits->tables[slot] : &whole;
    struct size_estimate size = {0};
    measure_reading(own, snapshot->now[slot], &size);
    if (!spec_is_momentary(snapshot->schema->specs.items[slot]))
        measure_reading(own, snapshot->before[slot], &size);
    size.total = size.rows * ROW_BYTES;
    array_each(bytes, size.texts)
        size.total += *bytes;
    return size;
}

uint64_t estimate_size(const struct sample_limits *limits, const struct snapshot *snapshot)
{
    uint64_t total = 0;
    for (size_t slot = 0; slot < snapshot->schema->specs.count; slot++)
        total += measure(limits, snapshot, slot).total;
    return total;
}

/* The text column to shorten next, or -1 if it is better to drop rows. */
static int column_to_cut(const struct size_estimate *size)
{
    int found = -1;
    for (int column = 0; column < COLUMN_LIMIT; column++)
        if (size->longest[column] > LEAST_TEXT_BYTES &&
            (found < 0 || size->texts[column] > size->texts[found]))
            found = column;
    /* Cutting a few long texts among very many rows would save nearly nothing. */
    bool is_small = found >= 0 && size->texts[found] < size->total / 8 && size->rows > LEAST_ROWS;
    return is_small ? -1 : found;
}

enum cut {
    CUT_NOTHING,
    CUT_TEXTS,
    CUT_ROWS
};

/*
 * In the largest table that can still be cut, halves the length of one column's texts, or else the
 * number of rows.
 */
static enum cut cut_largest_table(struct sample_limits *limits, const struct snapshot *snapshot,
                                  bool may_drop_rows)
{
    struct size_estimate largest = {0};
    struct table_limits *chosen = NULL;
    for (size_t slot = 0; slot < snapshot->schema->specs.count; slot++) {
        struct size_estimate size = measure(limits, snapshot, slot);
        if (size.total > largest.total && (size.rows > LEAST_ROWS || column_to_cut(&size) >= 0)) {
            largest = size;
            chosen = &limits->tables[slot];
        }
    }
    if (!chosen)
        return CUT_NOTHING;
    int column = column_to_cut(&largest);
    if (column >= 0) {
        uint32_t bytes = LEAST_TEXT_BYTES;
        while (bytes <= (largest.longest[column] - 1) / 2)
            bytes *= 2;
        chosen->text_bytes[column] = bytes;
        return CUT_TEXTS;
    }
    if (!may_drop_rows)
        return CUT_NOTHING;
    chosen->drops_rows = true;
    chosen->first_dropped = largest.fuller->rows.items[MAX(largest.rows / 2, LEAST_ROWS)]->key;
    return CUT_ROWS;
}

/* A call that shortens texts drops no rows, because the sample may already fit without that. */
bool tighten_limits(struct sample_limits *limits, const struct snapshot *snapshot, uint64_t size)
{
    enum cut first = cut_largest_table(limits, snapshot, true);
    while (estimate_size(limits, snapshot) > size &&
           cut_largest_table(limits, snapshot, first == CUT_ROWS) != CUT_NOTHING)
        continue;
    return first != CUT_NOTHING;
}

void describe_table_limits(const struct table_limits *limits, const struct table_spec *spec,
                           struct buffer *out)
{
    size_t start = out->length;
    for (int column = 0; column < spec->column_count; column++)
        if (limits->text_bytes[column])
            buffer_printf(out, "%s%s is cut to %u bytes", out->length > start ? ", " : "",
                          spec->columns[column].name, limits->text_bytes[column]);
    if (limits->drops_rows)
        buffer_printf(out, "%ssome rows are left out", out->length > start ? ", " : "");
}

void describe_limits(const struct sample_limits *limits, const struct schema *schema,
                     struct buffer *out)
{
    struct buffer cuts = {0};
    size_t start = out->length;
    for (size_t slot = 0; slot < schema->specs.count; slot++) {
        buffer_clear(&cuts);
        describe_table_limits(&limits->tables[slot], schema->specs.items[slot], &cuts);
        if (cuts.length)
            buffer_printf(out, "%sin %s, %s", out->length > start ? "; " : "",
                          schema->specs.items[slot]->name, cuts.bytes);
    }
    buffer_free(&cuts);
}
