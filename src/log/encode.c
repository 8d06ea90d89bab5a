#include "log/encode.h"

#include "log/codec.h"
#include "log/wire.h"

#define CUT_MARK "..."

struct encoder {
    struct buffer *out;
    int64_t time_ns, uptime_ns; /* of the last encoded table */
    uint64_t segment_text;
    bool too_large;
    const struct table_limits *limits; /* of the table being written */
};

static bool same_missing_reasons(const struct table *a, const struct table *b)
{
    if ((a ? a->missing_reasons.count : 0) != b->missing_reasons.count)
        return false;
    for (size_t i = 0; i < b->missing_reasons.count; i++)
        if (a->missing_reasons.items[i].column != b->missing_reasons.items[i].column ||
            !text_equal(a->missing_reasons.items[i].sentence, b->missing_reasons.items[i].sentence))
            return false;
    return true;
}

/* Filtering makes a new table for each sample even if nothing changed, so pointers may differ. */
static bool same_reading(const struct table *a, const struct table *b)
{
    if (a == b || !a || !b)
        return a == b;
    return a->time_ns == b->time_ns && a->uptime_ns == b->uptime_ns &&
           a->rows.count == b->rows.count && same_missing_reasons(a, b) &&
           (!a->rows.count ||
            memcmp(a->rows.items, b->rows.items, a->rows.count * vector_item_size(&a->rows)) == 0);
}

static uint64_t cells_to_set(const struct row *base, const struct row *row)
{
    uint64_t cells = row->known & ~base->known;
    for (uint64_t rest = row->known & base->known; rest; rest &= rest - 1) {
        int i = __builtin_ctzll(rest);
        if (row->cells[i].number != base->cells[i].number && !row_cell_equal(base, row, i))
            cells |= BIT(i);
    }
    return cells;
}

/* A text longer than `most` bytes is cut between two UTF-8 characters, and ends in CUT_MARK. */
static void put_text(struct buffer *out, const char *text, size_t most)
{
    if (!most || strnlen(text, most + 1) <= most) {
        put_string(out, text);
        return;
    }
    size_t length = most - strlen(CUT_MARK);
    for (int back = 0; back < 3 && ((unsigned char)text[length] & 0xc0) == 0x80; back++)
        length--;
    put_unsigned(out, length + strlen(CUT_MARK));
    buffer_add(out, text, length);
    buffer_add_string(out, CUT_MARK);
}

static void count_text(struct encoder *encoder, const struct row *row)
{
    for (uint64_t rest = row->texts; rest; rest &= rest - 1) {
        int column = __builtin_ctzll(rest);
        uint32_t length = row->cells[column].text->length,
                 most = encoder->limits->text_bytes[column];
        encoder->segment_text += most ? MIN(length, most) : length;
    }
    encoder->too_large |= encoder->segment_text > SAMPLE_TEXT_LIMIT;
}

static void put_cells(struct encoder *encoder, const struct row *base, const struct row *row,
                      uint64_t cells)
{
    struct buffer *out = encoder->out;
    put_unsigned(out, cells);
    put_unsigned(out, base->known & ~row->known);
    for (; cells; cells &= cells - 1) {
        int i = __builtin_ctzll(cells);
        const struct text *text = row_text(row, i);
        if (text)
            put_text(out, text->bytes, encoder->limits->text_bytes[i]);
        else
            put_difference(out, row_counter(base, i), row_counter(row, i));
    }
    encoder->too_large |= out->length > UNCOMPRESSED_SIZE_LIMIT;
}

static void put_row_operation(struct buffer *out, size_t *kept, enum row_operation operation)
{
    put_unsigned(out, *kept << 2 | operation);
    *kept = 0;
}

/*
 * An inserted row is stored as changes to the previous inserted row, because neighbouring rows have
 * many values in common.
 */
static void put_rows(struct encoder *encoder, const struct table *base, const struct table *table)
{
    static const struct row blank;
    struct buffer *out = encoder->out;
    const struct row *inserted = &blank;
    size_t earlier = 0, later = 0, kept = 0;
    size_t old_count = base ? rows_within(encoder->limits, base) : 0;
    size_t new_count = rows_within(encoder->limits, table);
    encoder->too_large |= new_count > TABLE_ROW_LIMIT;
    while ((earlier < old_count || later < new_count) && !encoder->too_large) {
        const struct row *old = earlier < old_count ? base->rows.items[earlier] : NULL;
        const struct row *new = later < new_count ? table->rows.items[later] : NULL;
        if (old == new) {
            size_t run = table_shared_run(base, earlier, table, later);
            earlier += run;
            later += run;
            kept += run;
            continue;
        }
        int order = !old ? 1 : !new ? -1 : key_compare(old->key, new->key);
        uint64_t cells = order == 0 ? cells_to_set(old, new) : 0;
        earlier += order <= 0;
        later += order >= 0;
        if (order < 0) {
            put_row_operation(out, &kept, REMOVE_ROW);
        } else if (order > 0) {
            put_row_operation(out, &kept, INSERT_ROW);
            put_difference(out, inserted->key.id, new->key.id);
            put_difference(out, inserted->key.generation, new->key.generation);
            put_cells(encoder, inserted, new, cells_to_set(inserted, new));
            count_text(encoder, new);
            inserted = new;
        } else if (cells || old->known != new->known) {
            put_row_operation(out, &kept, CHANGE_ROW);
            put_cells(encoder, old, new, cells);
            if (cells & new->texts)
                count_text(encoder, new);
        } else {
            kept++;
        }
    }
    put_unsigned(out, KEEP_THE_REST);
}

/*
 * A table has only one reason for the whole table. If the table is cut to fit, the description of
 * the cut is joined to that reason.
 */
static void put_missing_reasons(struct encoder *encoder, const struct table *base,
                                const struct table *table)
{
    struct buffer *out = encoder->out, cuts = {0};
    bool is_same = same_missing_reasons(base, table);
    if (!base || !is_same)
        describe_table_limits(encoder->limits, table->spec, &cuts);
    if (is_same && !cuts.length) {
        put_unsigned(out, 0);
        return;
    }
    const char *general = table_reason_sentence(table, WHOLE_TABLE);
    put_unsigned(out, table->missing_reasons.count + 1 + (cuts.length && !general));
    vector_each(missing, &table->missing_reasons) {
        if (cuts.length && missing->column == WHOLE_TABLE)
            continue;
        put_unsigned(out, (uint64_t)(missing->column - WHOLE_TABLE));
        put_string(out, missing->sentence->bytes);
    }
    if (cuts.length) {
        char *reason = xformat("the sample was too large to keep whole: %s%s%s", cuts.bytes,
                               general ? "; " : "", general ? general : "");
        put_unsigned(out, 0);
        put_string(out, reason);
        free(reason);
    }
    buffer_free(&cuts);
}

static void put_reading(struct encoder *encoder, const struct table *base,
                        const struct table *table)
{
    struct buffer *out = encoder->out;
    put_difference(out, (uint64_t)encoder->time_ns, (uint64_t)table->time_ns);
    put_difference(out, (uint64_t)encoder->uptime_ns, (uint64_t)table->uptime_ns);
    encoder->time_ns = table->time_ns;
    encoder->uptime_ns = table->uptime_ns;
    put_missing_reasons(encoder, base, table);
    put_rows(encoder, base, table);
}

static void put_slot(struct encoder *encoder, const struct snapshot *previous,
                     const struct snapshot *snapshot, size_t slot)
{
    const struct table *old_now = previous->now[slot], *now = snapshot->now[slot];
    const struct table *old_before = previous->before[slot], *before = snapshot->before[slot];
    bool same_before = same_reading(before, old_before), same_now = same_reading(now, old_now);
    if (same_before && same_now)
        return;
    enum origin of_now = !now ? FROM_NOWHERE : same_now ? FROM_OLD_NOW : FROM_CHANGES;
    enum origin of_before = !before                         ? FROM_NOWHERE
                            : same_before                   ? FROM_OLD_BEFORE
                            : same_reading(before, old_now) ? FROM_OLD_NOW
                                                            : FROM_CHANGES;
    put_unsigned(encoder->out, slot + 1);
    put_unsigned(encoder->out, of_before << 2 | of_now);
    if (of_before == FROM_CHANGES)
        put_reading(encoder, old_now, before);
    if (of_now == FROM_CHANGES)
        put_reading(encoder, of_before == FROM_CHANGES ? before : old_now, now);
}

bool encode_sample(const struct snapshot *previous, const struct snapshot *snapshot,
                   const struct sample_limits *limits, uint64_t *segment_text, struct buffer *out)
{
    static struct table *no_tables[SLOT_LIMIT];
    static const struct snapshot nothing = {.now = no_tables, .before = no_tables};
    static const struct table_limits whole;
    const struct table_spec *const *specs = snapshot->schema->specs.items;
    size_t count = snapshot->schema->specs.count;
    struct encoder encoder = {out, snapshot->time_ns, snapshot->time_ns,
                              previous ? *segment_text : 0};
    put_unsigned(out, snapshot->sequence);
    put_unsigned(out, (uint64_t)snapshot->time_ns);
    put_unsigned(out, (uint64_t)snapshot->interval_ns);
    if (!previous)
        put_string(out, text_or(snapshot->boot_id, NULL));

    for (size_t slot = 0; slot < count; slot++) {
        encoder.limits = limits ? &limits->tables[slot] : &whole;
        if (spec_is_momentary(specs[slot]) && snapshot->now[slot]) {
            put_unsigned(out, slot + 1);
            put_reading(&encoder, NULL, snapshot->now[slot]);
        }
    }
    put_unsigned(out, 0);
    for (size_t slot = 0; slot < count; slot++) {
        encoder.limits = limits ? &limits->tables[slot] : &whole;
        if (!spec_is_momentary(specs[slot]))
            put_slot(&encoder, previous ? previous : &nothing, snapshot, slot);
    }
    put_unsigned(out, 0);
    *segment_text = encoder.segment_text;
    return !encoder.too_large;
}
