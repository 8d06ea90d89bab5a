/* Samples that are too large for a frame or for the rewind buffer are cut, and say so. */
#include "log/rewind.h"
#include "tests/unit/unit.h"

enum {
    PID,
    CGROUP,
    COMMAND
};

static const struct column columns[] = {
    {"pid", "PID", KIND_GAUGE}, {"cgroup", "CGROUP", KIND_TEXT}, {"command", "COMMAND", KIND_TEXT}};
static const struct table_spec things = {"things", COLUMNS(columns)};
static const char cgroup[] = "/a/path/that/is/longer/than/the/shortest/cut/and/must/stay/whole";
static const struct filter everything;

static struct schema *new_schema(void)
{
    return schema_new((const struct table_spec *[]){&things}, 1);
}

static void add_rows(struct table *table, size_t count, size_t command_bytes, uint64_t *seed)
{
    char *command = xcalloc(command_bytes + 1, 1);
    uint64_t id = table->rows.count ? table->rows.items[table->rows.count - 1]->key.id : 0;
    while (count--) {
        struct row *row = table_add(table, (struct key){++id});
        row_set(row, PID, random_below(seed, 1 << 30));
        for (size_t i = 0; i < command_bytes; i++)
            command[i] = (char)(1 + random_below(seed, 255));
        if (command_bytes) {
            row_set_string(row, CGROUP, cgroup);
            row_set_string(row, COMMAND, command);
        }
    }
    free(command);
}

/* Advances to a sample without the first `ended` rows, for the caller to add to. */
static struct table *advance(struct snapshot **snapshot, size_t ended)
{
    struct snapshot *next = snapshot_copy(*snapshot);
    next->sequence++;
    next->interval_ns = SECOND;
    next->wall_ns = next->time_ns += SECOND;
    struct table *table = table_new(&things, next->time_ns, 0);
    for (size_t i = ended; i < table_size(next->now[0]); i++)
        table_share(table, next->now[0]->rows.items[i]);
    snapshot_put(next, 0, table);
    snapshot_unref(*snapshot);
    *snapshot = next;
    return table;
}

static bool take(void *context, uint64_t position, struct snapshot *snapshot)
{
    *(struct snapshot **)context = snapshot_ref(snapshot);
    return false;
}

/* Adds the sample and reads it back: what is there must be right. Returns the table as read. */
static struct table *round_trip(struct rewind *rewind, const struct snapshot *snapshot)
{
    struct timeline *timeline = &rewind->log->timeline;
    struct snapshot *read = NULL;
    rewind_add(rewind, snapshot);
    assert_false(rewind->too_small);
    timeline->read(timeline, log_time_range(timeline).last, take, &read);
    assert_non_null(read);
    assert_int_equal(read->sequence, snapshot->sequence);
    struct table *table = table_ref(read->now[0]);
    snapshot_unref(read);

    bool is_whole = table->rows.count == snapshot->now[0]->rows.count;
    for (size_t i = 0; i < table->rows.count; i++) {
        const struct row *row = table->rows.items[i], *original = snapshot->now[0]->rows.items[i];
        const char *command = row_string(row, COMMAND);
        assert_true(key_equal(row->key, original->key));
        assert_int_equal(row_number(row, PID), row_number(original, PID));
        if (equals(command, row_string(original, COMMAND)))
            continue;
        is_whole = false;
        assert_true(ends_with(command, "..."));
        assert_int_equal(memcmp(command, row_string(original, COMMAND), strlen(command) - 3), 0);
    }
    assert_true(is_whole || table_reason_sentence(table, WHOLE_TABLE));
    return table;
}

/* A buffer of 1 GiB leaves only the limits of the format, which are those of a file. */
TEST(thirty_thousand_random_commands_are_cut_until_they_end)
{
    const uint64_t sizes[] = {UINT64_C(1) << 30, UINT64_C(8) << 20};
    struct schema *schema = new_schema();
    struct snapshot *crowded = snapshot_new(schema);
    uint64_t seed = 1;
    add_rows(advance(&crowded, 0), 30000, 4096, &seed);
    array_each(size, sizes) {
        struct snapshot *snapshot = snapshot_ref(crowded);
        struct rewind rewind;
        rewind_init(&rewind, schema, &everything, *size);
        for (int sample = 0; sample < 3; sample++) {
            struct table *table = round_trip(&rewind, snapshot);
            assert_int_equal(table->rows.count, 30000);
            assert_string_equal(row_string(table->rows.items[0], CGROUP), cgroup);
            assert_non_null(strstr(table_reason_sentence(table, WHOLE_TABLE), "command is cut to"));
            table_unref(table);
            add_rows(advance(&snapshot, 10), 10, 4096, &seed);
        }
        assert_int_equal(rewind.writer.segment.count, 3);

        advance(&snapshot, 29990);
        advance(&snapshot, 0);
        struct table *table = round_trip(&rewind, snapshot);
        assert_null(table_reason_sentence(table, WHOLE_TABLE));
        table_unref(table);
        snapshot_unref(snapshot);
        rewind_free(&rewind);
    }
    snapshot_unref(crowded);
    schema_free(schema);
}

TEST(rows_beyond_what_a_reader_accepts_are_left_out)
{
    struct schema *schema = new_schema();
    struct snapshot *snapshot = snapshot_new(schema);
    struct rewind rewind;
    rewind_init(&rewind, schema, &everything, UINT64_C(1) << 30);
    add_rows(advance(&snapshot, 0), TABLE_ROW_LIMIT + 1, 0, &(uint64_t){1});
    table_set_missing(snapshot->now[0], WHOLE_TABLE, REASON_UNREADABLE, "its own reason");
    struct table *table = round_trip(&rewind, snapshot);
    assert_in_range(table->rows.count, TABLE_ROW_LIMIT / 2, TABLE_ROW_LIMIT);
    assert_string_equal(
        table_reason_sentence(table, WHOLE_TABLE),
        "the sample was too large to keep whole: some rows are left out; its own reason");
    table_unref(table);
    snapshot_unref(snapshot);
    rewind_free(&rewind);
    schema_free(schema);
}

TEST(text_that_rows_repeat_is_cut_to_what_a_reader_accepts)
{
    const size_t length = 1 << 20, half = SAMPLE_TEXT_LIMIT / length / 2 + 1;
    struct schema *schema = new_schema();
    struct snapshot *snapshot = snapshot_new(schema), *read = NULL;
    struct rewind rewind;
    char *bytes = memset(xcalloc(length, 1), 'x', length);
    struct text *command = text_new(bytes, length);
    rewind_init(&rewind, schema, &everything, UINT64_C(1) << 30);
    struct timeline *timeline = &rewind.log->timeline;
    for (uint64_t sample = 0; sample < 2; sample++) {
        struct table *table = advance(&snapshot, 0);
        for (size_t i = 0; i < half; i++)
            row_set_text(table_add(table, (struct key){table->rows.count}), COMMAND, command);
        rewind_add(&rewind, snapshot);
        timeline->read(timeline, sample, take, &read);
        assert_non_null(read);
        assert_int_equal(table_size(read->now[0]), table->rows.count);
        assert_int_equal(table_reason(read->now[0], WHOLE_TABLE) != NULL, sample);
        snapshot_unref(read);
        read = NULL;
    }
    text_unref(command);
    free(bytes);
    snapshot_unref(snapshot);
    rewind_free(&rewind);
    schema_free(schema);
}

TEST(no_history_ends_a_small_rewind_buffer)
{
    struct schema *schema = new_schema();
    for (uint64_t start = 1; start <= 10; start++) {
        struct snapshot *snapshot = snapshot_new(schema);
        struct rewind rewind;
        uint64_t seed = start;
        rewind_init(&rewind, schema, &everything, 16 << 10);
        for (int sample = 0; sample < 40; sample++) {
            uint32_t rows = (uint32_t)table_size(snapshot->now[0]);
            struct table *table = advance(&snapshot, random_below(&seed, rows + 1));
            size_t added = random_below(&seed, 1U << random_below(&seed, 12));
            add_rows(table, added, random_below(&seed, 1U << random_below(&seed, 10)), &seed);
            if (!random_below(&seed, 3))
                table_set_missing(table, (int)random_below(&seed, 2) * 2 - 1, REASON_UNREADABLE,
                                  "a reason");
            table_unref(round_trip(&rewind, snapshot));
        }
        snapshot_unref(snapshot);
        rewind_free(&rewind);
    }
    schema_free(schema);
}

RUN_TESTS(T(thirty_thousand_random_commands_are_cut_until_they_end),
          T(rows_beyond_what_a_reader_accepts_are_left_out),
          T(text_that_rows_repeat_is_cut_to_what_a_reader_accepts),
          T(no_history_ends_a_small_rewind_buffer))
