#include "model/request.h"
#include "output/printer.h"
#include "query/view.h"
#include "tests/unit/unit.h"
#include "util/clock.h"

enum {
    ID,
    PARENT,
    WORK,
    NARROW,
    SIZE,
    START,
    GROUP
};

static const struct column columns[] = {
    [ID] = {"id", "ID", KIND_GAUGE, UNIT_ID},
    [PARENT] = {"parent", "PARENT", KIND_GAUGE, UNIT_ID},
    [WORK] = {"work", "WORK", KIND_RATE, .aggregate = AGG_SUM},
    [NARROW] = {"narrow", "NARROW", KIND_RATE, .flags = COLUMN_WRAPS},
    [SIZE] = {"size", "SIZE", KIND_GAUGE, .aggregate = AGG_SUM},
    [START] = {"age", "AGE", KIND_AGE, UNIT_SECONDS},
    [GROUP] = {"group", "GROUP", KIND_TEXT, .flags = COLUMN_SEARCHED},
};
static const struct column extra_columns[] = {{"extra", "EXTRA", KIND_RATE}};
static const struct table_spec spec = {"things", COLUMNS(columns), .birth = "age",
                                       .parent = "parent"};
static const struct table_spec extra_spec = {"extras", COLUMNS(extra_columns), .extends = "things"};

static struct schema *schema;
static struct snapshot *snapshot;
static struct view view;

static int set_up(void **unused)
{
    schema = schema_new((const struct table_spec *[]){&spec, &extra_spec}, 2);
    snapshot = snapshot_new(schema);
    return 0;
}

static int tear_down(void **unused)
{
    view_free(&view);
    snapshot_unref(snapshot);
    schema_free(schema);
    return 0;
}

static struct table *reading(int slot, int64_t seconds)
{
    struct table *table =
        table_new(schema->specs.items[slot], seconds * SECOND, (100 + seconds) * SECOND);
    snapshot_put(snapshot, slot, table);
    return table;
}

static const struct field *field(const char *name)
{
    return schema_field(schema, "things", name);
}

static struct value value_of(uint64_t id, const char *name)
{
    return field_value(snapshot, field(name), row_pair_find_id(snapshot, 0, id));
}

static struct value rate_between(int column, uint64_t before, uint64_t now)
{
    row_set_counter(table_add(reading(0, 0), (struct key){1, 0}), column, before);
    row_set_counter(table_add(reading(0, 2), (struct key){1, 0}), column, now);
    return value_of(1, columns[column].name);
}

static void assert_value(struct value value, double expected)
{
    assert_true(value.known);
    assert_true(value.number == expected);
}

TEST(a_first_sample_has_no_rate)
{
    row_set(table_add(reading(0, 0), (struct key){1, 0}), WORK, 500);
    assert_false(value_of(1, "work").known);
    assert_false(value_of(1, "size").known);
}

TEST(counters_have_64_bits_and_a_fall_is_a_reset)
{
    assert_value(rate_between(WORK, UINT64_MAX - 10, UINT64_MAX), 5);
    assert_value(rate_between(WORK, INT64_MAX, (uint64_t)INT64_MAX + 4), 2);
    assert_false(rate_between(WORK, 100, 99).known);
    assert_false(rate_between(WORK, UINT32_MAX - 1, 2).known);
}

TEST(a_32_bit_counter_may_wrap_but_can_still_be_reset)
{
    assert_value(rate_between(NARROW, UINT32_MAX - 1, 2), 2);
    assert_false(rate_between(NARROW, 1000000, 2).known);
}

TEST(the_wall_clock_plays_no_part_in_rates)
{
    snapshot->wall_ns = -3600 * SECOND;
    assert_value(rate_between(WORK, 10, 30), 10);
}

TEST(a_reused_id_counts_from_its_own_start)
{
    row_set(table_add(reading(0, 0), (struct key){1, 5}), WORK, 1000);
    struct row *row = table_add(reading(0, 2), (struct key){1, 6});
    row_set(row, WORK, 2000);
    row_set(row, START, 101 * SECOND);
    assert_value(value_of(1, "work"), 1000);
    assert_value(value_of(1, "age"), 1);
    row_set(row, START, 50 * SECOND);
    assert_false(value_of(1, "work").known);
}

TEST(an_extension_has_its_own_time)
{
    row_set(table_add(reading(1, 0), (struct key){1, 0}), 0, 0);
    row_set(table_add(reading(1, 10), (struct key){1, 0}), 0, 100);
    rate_between(WORK, 0, 0);
    assert_value(value_of(1, "extra"), 10);
}

TEST(editing_a_shared_row_leaves_the_tables_alone)
{
    struct row *row = row_new(&spec, (struct key){1, 0});
    row_set_string(row, GROUP, "old");
    table_share(reading(0, 0), row);
    row_set_string(row_edit(&row), GROUP, "new");
    assert_string_equal(value_of(1, "group").text->bytes, "old");
    row_unref(row);
}

/* Parents are drawn at random, so there are missing ones, cycles and self-parents. */
static uint32_t fill_at_random(uint64_t *seed)
{
    uint32_t count = 1 + random_below(seed, 80);
    struct table *table = reading(0, 0);
    for (uint32_t id = count; id > 0; id--) {
        struct row *row = table_add(table, (struct key){id, 0});
        row_set(row, PARENT, random_below(seed, count + 3));
        row_set_string(row, GROUP, (char[]){(char)('a' + random_below(seed, 4)), '\0'});
        if (random_below(seed, 8))
            row_set(row, SIZE, random_below(seed, 2) ? 0 : (int64_t)random_below(seed, 9) - 3);
    }
    table_seal(table);
    return count;
}

TEST(sorting_is_total_and_puts_unknowns_last)
{
    uint64_t seed = 3;
    for (int round = 0; round < 300; round++) {
        uint32_t count = fill_at_random(&seed);
        bool reversed = round % 2;
        view_build(&view, snapshot,
                   &(struct query){field("size")->relation, .order = {field("size"), reversed}});
        assert_int_equal(view.lines.count, count);
        for (size_t i = 1; i < count; i++) {
            struct value a = view_value(&view, i - 1, field("size")),
                         b = view_value(&view, i, field("size"));
            assert_true(a.known >= b.known);
            if (a.known == b.known && a.number == b.number)
                assert_true(view_key(&view, i - 1).id < view_key(&view, i).id);
            else if (b.known)
                assert_int_equal(a.number < b.number, reversed);
        }
    }
}

TEST(each_row_is_in_the_tree_once_below_its_parent)
{
    uint64_t seed = 4;
    for (int round = 0; round < 500; round++) {
        uint32_t count = fill_at_random(&seed);
        view_build(
            &view, snapshot,
            &(struct query){field("size")->relation, .order = {field("size")}, .tree = true});
        assert_int_equal(view.lines.count, count);
        uint64_t path[128];
        bool seen[128] = {false};
        for (size_t i = 0; i < count; i++) {
            const struct line *line = &view.lines.items[i];
            uint64_t id = path[line->depth] = view_key(&view, i).id;
            assert_false(seen[id]);
            seen[id] = true;
            if (line->depth)
                assert_value(value_of(id, "parent"), (double)path[line->depth - 1]);
            size_t end = i + 1;
            while (end < count && view.lines.items[end].depth > line->depth)
                end++;
            assert_int_equal(line->count, end - i);
        }
    }
}

TEST(a_very_deep_chain_needs_no_stack_and_collapses_to_its_total)
{
    const uint32_t depth = 100000;
    struct table *table = reading(0, 0);
    for (uint32_t id = 1; id <= depth; id++) {
        struct row *row = table_add(table, (struct key){id, 0});
        row_set(row, PARENT, id + 1);
        row_set(row, SIZE, 2);
    }
    key_vector collapsed = {&(struct key){depth - 1, 0}, 1, 1};
    view_build(&view, snapshot,
               &(struct query){field("size")->relation, .tree = true, .collapsed = &collapsed});
    assert_int_equal(view.lines.count, 2);
    assert_value(view_value(&view, 0, field("size")), 2);
    assert_value(view_value(&view, 1, field("size")), 2 * (depth - 1));
}

TEST(groups_add_up_and_say_when_a_part_is_unknown)
{
    uint64_t seed = 5;
    for (int round = 0; round < 200; round++) {
        uint32_t count = fill_at_random(&seed);
        view_build(&view, snapshot,
                   &(struct query){field("size")->relation, .group_by = field("group")});
        for (size_t line = 0; line < view.lines.count; line++) {
            struct value expected = {0}, total = view_value(&view, line, field("size"));
            for (uint32_t id = 1; id <= count; id++) {
                if (!text_equal(value_of(id, "group").text,
                                view_value(&view, line, field("group")).text))
                    continue;
                expected.number += value_of(id, "size").number;
                expected.partial |= !value_of(id, "size").known;
            }
            assert_true(total.number == expected.number && total.partial == expected.partial);
        }
    }
}

static void a_schema_can_have_the_most_tables(void **unused)
{
    static struct table_spec specs[SLOT_LIMIT];
    const struct table_spec *listed[SLOT_LIMIT];
    for (int slot = 0; slot < SLOT_LIMIT; slot++) {
        specs[slot] = (struct table_spec){"many", COLUMNS(columns), .on_request = slot % 3 != 0};
        listed[slot] = &specs[slot];
    }
    struct schema *large = schema_new(listed, SLOT_LIMIT);
    struct request recorded = {.slots = recorded_slots(large)}, more = recorded;
    struct snapshot *sample = snapshot_new(large);
    int expected = 0;
    slots_each(slot, &recorded.slots) {
        assert_int_equal(slot, expected);
        snapshot_put(sample, slot, table_new(&specs[slot], slot, 0));
        expected += 3;
    }
    assert_true(expected >= SLOT_LIMIT);
    assert_false(request_asks_more(&more, &recorded));
    slots_add(&more.slots, 200);
    assert_true(request_asks_more(&more, &recorded));

    struct snapshot *copy = snapshot_copy(sample);
    assert_int_equal(copy->now[255]->time_ns, 255);
    snapshot_unref(copy);
    snapshot_unref(sample);
    schema_free(large);
}

static void a_new_column_goes_last_in_csv_wherever_the_screen_shows_it(void **unused)
{
    static const struct column own[] = {
        {"first", "FIRST"},
        {"newest", "NEWEST", .added = 2},
        {"command", "COMMAND", KIND_TEXT, .flags = COLUMN_LONG},
    };
    static const struct column more[] = {{"newer", "NEWER", .added = 1}, {"second", "SECOND"}};
    static const struct table_spec base = {"base", COLUMNS(own)};
    static const struct table_spec extension = {"extension", COLUMNS(more), .extends = "base"};
    struct schema *grown = schema_new((const struct table_spec *[]){&base, &extension}, 2);
    struct snapshot *empty = snapshot_new(grown);
    struct buffer out = {0};
    struct filter everything = {0};
    struct printer printer;
    assert_true(printer_init(&printer, grown, &(struct print_choice){FORMAT_CSV, "base"},
                             &everything, &out));
    printer_print(&printer, empty, &out);
    assert_string_equal(out.bytes, "time,first,second,command,newer,newest\n");
    printer_free(&printer);
    buffer_free(&out);
    snapshot_unref(empty);
    schema_free(grown);
}

#undef T
#define T(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

RUN_TESTS(T(a_first_sample_has_no_rate), T(counters_have_64_bits_and_a_fall_is_a_reset),
          T(a_32_bit_counter_may_wrap_but_can_still_be_reset),
          T(the_wall_clock_plays_no_part_in_rates), T(a_reused_id_counts_from_its_own_start),
          T(an_extension_has_its_own_time), T(editing_a_shared_row_leaves_the_tables_alone),
          T(sorting_is_total_and_puts_unknowns_last),
          T(each_row_is_in_the_tree_once_below_its_parent),
          T(a_very_deep_chain_needs_no_stack_and_collapses_to_its_total),
          T(groups_add_up_and_say_when_a_part_is_unknown), T(a_schema_can_have_the_most_tables),
          T(a_new_column_goes_last_in_csv_wherever_the_screen_shows_it))
