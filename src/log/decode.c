#include "log/codec.h"
#include "log/wire.h"

struct decoding {
    struct decoder *decoder;
    struct cursor in;
    int64_t time_ns, uptime_ns; /* of the last decoded table */
    const struct stored_table *stored;
};

void decoder_reset(struct decoder *decoder, const struct stored_schema *stored_schema)
{
    array_each(readings, decoder->tables) {
        table_unref(readings->now);
        table_unref(readings->before);
        table_unref(readings->recycled);
    }
    text_unref(decoder->boot_id);
    vector_free(&decoder->new_rows);
    *decoder = (struct decoder){stored_schema};
}

static uint64_t text_in_row(const struct row *row)
{
    uint64_t bytes = 0;
    for (uint64_t rest = row->texts; rest; rest &= rest - 1)
        bytes += row->cells[__builtin_ctzll(rest)].text->length;
    return bytes;
}

static uint64_t text_in_table(const struct table *table)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < table_size(table); i++)
        bytes += text_in_row(table->rows.items[i]);
    return bytes;
}

bool decoder_text_exceeds(const struct decoder *decoder, uint64_t limit)
{
    const struct readings *tables = decoder->tables;
    size_t count = decoder->stored_schema->tables.count;
    uint64_t rows = 0, bytes = 0;
    for (size_t i = 0; i < count; i++)
        rows += MAX(table_size(tables[i].now), table_size(tables[i].before));
    /* A seek must not visit every row of every sample. */
    if (!rows || decoder->most_row_text <= limit / rows)
        return false;
    for (size_t i = 0; i < count; i++) {
        uint64_t now = text_in_table(tables[i].now), before = text_in_table(tables[i].before);
        bytes += MAX(now, before);
    }
    return bytes > limit;
}

static void get_cells(struct decoding *decoding, struct row *row)
{
    const struct stored_table *stored = decoding->stored;
    struct cursor *in = &decoding->in;
    uint64_t set = get_unsigned(in), unset = get_unsigned(in);
    if (!require(in, !((set | unset) & ~stored->cells)))
        return;
    bool sets_text = set & stored->texts;
    for (; unset; unset &= unset - 1)
        if (stored->column_map[__builtin_ctzll(unset)] >= 0)
            row_unset(row, stored->column_map[__builtin_ctzll(unset)]);
    for (; set; set &= set - 1) {
        int column = __builtin_ctzll(set), place = stored->column_map[column];
        if (stored->texts & BIT(column)) {
            struct text *text = get_text(in);
            if (place >= 0)
                row_set_text(row, place, text);
            text_unref(text);
        } else if (place >= 0) {
            row_set_counter(row, place, get_difference(in, row_counter(row, place)));
        } else {
            get_unsigned(in);
        }
    }
    if (sets_text)
        decoding->decoder->most_row_text = MAX(decoding->decoder->most_row_text, text_in_row(row));
}

static void keep_rows(struct table *table, const struct table *base, size_t *from, size_t count)
{
    size_t at = table->rows.count;
    if (!count)
        return;
    vector_resize(&table->rows, at + count);
    memcpy(table->rows.items + at, base->rows.items + *from, count * vector_item_size(&base->rows));
    *from += count;
}

static struct row *add_new_row(struct decoding *decoding, struct table *table, struct row *row)
{
    struct decoder *decoder = decoding->decoder;
    require(&decoding->in, ++decoder->rows_made <= decoder->row_limit || !decoder->row_limit);
    vector_push(&decoder->new_rows, row);
    return *vector_push(&table->rows, row);
}

/*
 * The table gets no references here. It borrows each row from `base` or from the decoder's
 * `new_rows`, until own_rows is called.
 */
static void get_rows(struct decoding *decoding, const struct table *base, struct table *table)
{
    struct cursor *in = &decoding->in;
    struct row *inserted = NULL;
    size_t from = 0, count = table_size(base);
    vector_reserve(&table->rows, count);
    for (uint64_t code; (code = get_unsigned(in)) != KEEP_THE_REST;) {
        enum row_operation operation = code & 3;
        uint64_t kept = code >> 2, used = kept + (operation != INSERT_ROW);
        if (!require(in, operation != KEEP_THE_REST && used <= count - from))
            return;
        keep_rows(table, base, &from, kept);
        if (operation == REMOVE_ROW) {
            from++;
        } else if (operation == CHANGE_ROW) {
            get_cells(decoding, add_new_row(decoding, table, row_copy(base->rows.items[from++])));
        } else if (require(in, table->rows.count < TABLE_ROW_LIMIT)) {
            const struct row *last =
                table->rows.count ? table->rows.items[table->rows.count - 1] : NULL;
            inserted =
                add_new_row(decoding, table,
                            inserted ? row_copy(inserted) : row_new(table->spec, (struct key){0}));
            inserted->key.id = get_difference(in, inserted->key.id);
            inserted->key.generation = get_difference(in, inserted->key.generation);
            get_cells(decoding, inserted);
            require(in, !last || key_compare(last->key, inserted->key) < 0);
            require(in,
                    from == count || key_compare(inserted->key, base->rows.items[from]->key) < 0);
        }
    }
    if (require(in, table->rows.count + count - from <= TABLE_ROW_LIMIT))
        keep_rows(table, base, &from, count - from);
}

static void move_reference(void *context, const struct row *from, const struct row *to)
{
    if (to)
        row_ref((struct row *)to);
    row_unref((struct row *)from);
}

/*
 * Gives the table a reference to each of its rows. Taking and later dropping 10,000 references for
 * each sample would be most of the cost of a seek. An old table that nobody uses any more holds
 * nearly the same rows, so its references are reused and only the differences are counted.
 */
static void own_rows(struct decoder *decoder, struct table *table, struct table **recycled)
{
    bool inherits = *recycled && atomic_load(&(*recycled)->references) == 1;
    table_diff(inherits ? *recycled : NULL, table, move_reference, NULL);
    if (inherits)
        (*recycled)->rows.count = 0;
    table_unref(*recycled);
    *recycled = NULL;
    vector_each(row, &decoder->new_rows)
        row_unref(*row);
    decoder->new_rows.count = 0;
}

static void get_missing_reasons(struct decoding *decoding, const struct table *base,
                                struct table *table)
{
    const struct stored_table *stored = decoding->stored;
    uint64_t code = get_up_to(&decoding->in, COLUMN_LIMIT + 2);
    if (!code && base) {
        table_copy_missing_reasons(table, base);
        return;
    }
    for (; code > 1; code--) {
        int column = (int)get_up_to(&decoding->in, (uint64_t)stored->spec.column_count) - 1;
        struct text *reason = get_text(&decoding->in);
        if (column == WHOLE_TABLE || stored->column_map[column] >= 0)
            table_set_missing(table, column == WHOLE_TABLE ? column : stored->column_map[column],
                              REASON_RECORDED, "%s", reason->bytes);
        text_unref(reason);
    }
    for (uint64_t rest = stored->absent_cells; rest; rest &= rest - 1)
        table_set_missing(table, __builtin_ctzll(rest), REASON_RECORDED, "not in this recording");
}

static int64_t get_time(struct cursor *in, int64_t base)
{
    int64_t time = (int64_t)get_difference(in, (uint64_t)base);
    return require(in, time >= -1 && time <= TIME_LIMIT) ? time : 0;
}

static struct table *get_reading(struct decoding *decoding, const struct table *base,
                                 struct readings *readings)
{
    decoding->time_ns = get_time(&decoding->in, decoding->time_ns);
    decoding->uptime_ns = get_time(&decoding->in, decoding->uptime_ns);
    struct table *table =
        table_new(decoding->stored->target, decoding->time_ns, decoding->uptime_ns);
    get_missing_reasons(decoding, base, table);
    get_rows(decoding, base, table);
    if (decoding->in.failed)
        table->rows.count = 0;
    /*
     * A reason's code is not stored. A trace's table with a reason and no rows was not being
     * traced, and totals must not keep that reason once the trace runs.
     */
    if (spec_is_trace(table->spec) && !table->rows.count)
        vector_each(missing, &table->missing_reasons)
            missing->code = REASON_NOT_REQUESTED;
    own_rows(decoding->decoder, table, &readings->recycled);
    return table;
}

/* Reads which table comes next in the list. Returns NULL at the end of the list. */
static struct readings *next_slot(struct decoding *decoding, bool momentary)
{
    const struct stored_schema *stored_schema = decoding->decoder->stored_schema;
    uint64_t number = get_up_to(&decoding->in, stored_schema->tables.count);
    if (!number)
        return NULL;
    decoding->stored = stored_schema->tables.items[number - 1];
    return require(&decoding->in, spec_is_momentary(&decoding->stored->spec) == momentary)
               ? &decoding->decoder->tables[number - 1]
               : NULL;
}

/* Takes over the references to `before` and `now`. */
static void replace_readings(struct readings *readings, struct table *before, struct table *now)
{
    table_unref(readings->recycled);
    table_unref(readings->now);
    *readings = (struct readings){now, before, .recycled = readings->before};
}

static struct table *get_from(struct decoding *decoding, struct readings *readings,
                              enum origin origin, const struct table *base)
{
    if (origin == FROM_CHANGES)
        return get_reading(decoding, base, readings);
    return table_ref(origin == FROM_OLD_NOW      ? readings->now
                     : origin == FROM_OLD_BEFORE ? readings->before
                                                 : NULL);
}

static void get_slot(struct decoding *decoding, struct readings *readings)
{
    unsigned origins = (unsigned)get_up_to(&decoding->in, 15);
    struct table *before = get_from(decoding, readings, origins >> 2, readings->now);
    struct table *now = get_from(decoding, readings, origins & 3,
                                 origins >> 2 == FROM_CHANGES ? before : readings->now);
    replace_readings(readings, before, now);
}

static struct decoding get_event_tables(struct decoder *decoder, const struct frame *frame,
                                        const struct buffer *payload)
{
    struct decoding decoding = {decoder, cursor_over(payload)};
    decoder->rows_made = 0;
    decoder->wall_ns = frame->time_ns;
    decoder->sequence = get_unsigned(&decoding.in);
    decoder->time_ns = (int64_t)get_up_to(&decoding.in, TIME_LIMIT);
    decoder->interval_ns = (int64_t)get_up_to(&decoding.in, TIME_LIMIT);
    decoding.time_ns = decoding.uptime_ns = decoder->time_ns;
    if (frame->kind == FRAME_KEY) {
        struct text *boot_id = get_text(&decoding.in);
        text_assign(&decoder->boot_id, boot_id->length ? boot_id->bytes : NULL);
        text_unref(boot_id);
    }
    for (size_t i = 0; i < decoder->stored_schema->tables.count; i++)
        if (spec_is_momentary(&decoder->stored_schema->tables.items[i]->spec))
            replace_readings(&decoder->tables[i], table_ref(decoder->tables[i].now), NULL);
    for (struct readings *readings; (readings = next_slot(&decoding, true));)
        if (require(&decoding.in, !readings->now))
            readings->now = get_reading(&decoding, NULL, readings);
    return decoding;
}

bool decode_event_tables(struct decoder *decoder, const struct frame *frame,
                         const struct buffer *payload)
{
    return !get_event_tables(decoder, frame, payload).in.failed &&
           !decoder_text_exceeds(decoder, SAMPLE_TEXT_LIMIT);
}

bool decode_sample(struct decoder *decoder, const struct frame *frame, const struct buffer *payload)
{
    struct decoding decoding = get_event_tables(decoder, frame, payload);
    const struct readings *last = NULL;
    for (struct readings *readings; (readings = next_slot(&decoding, false)); last = readings)
        if (require(&decoding.in, !last || readings > last))
            get_slot(&decoding, readings);
    return !decoding.in.failed && !decoder_text_exceeds(decoder, SAMPLE_TEXT_LIMIT);
}

struct snapshot *decoder_snapshot(const struct decoder *decoder)
{
    const struct stored_schema *stored_schema = decoder->stored_schema;
    struct snapshot *snapshot = snapshot_new(stored_schema->schema);
    snapshot->sequence = decoder->sequence;
    snapshot->wall_ns = decoder->wall_ns;
    snapshot->time_ns = decoder->time_ns;
    snapshot->interval_ns = decoder->interval_ns;
    snapshot->boot_id = text_ref(decoder->boot_id);
    for (size_t i = 0; i < stored_schema->tables.count; i++) {
        int slot = stored_schema->tables.items[i]->slot;
        if (slot < 0 || snapshot->now[slot] || !decoder->tables[i].now)
            continue;
        snapshot->now[slot] = table_ref(decoder->tables[i].now);
        snapshot->before[slot] = table_ref(decoder->tables[i].before);
    }
    return snapshot;
}
