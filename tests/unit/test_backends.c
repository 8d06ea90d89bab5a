#include "backends/accelerator/clients/fdinfo.h"
#include "backends/accelerator/rows.h"
#include "backends/backend.h"
#include "backends/common/links.h"
#include "backends/common/mounts.h"
#include "backends/common/procfs.h"
#include "tests/unit/unit.h"

#define STAT_TAIL                                                                                  \
    "S 7 8 9 0 -1 4194560 11 12 13 14 15 16 17 18 -21 -5 3 0 22 23 24 18446744073709551615 1 1 0 " \
    "0 0 0 0 0 0 0 0 0 17 39 0 0\n"

TEST(stat_is_right_whatever_the_name)
{
    uint64_t seed = 6;
    for (int round = 0; round < 5000; round++) {
        static const char alphabet[] = "() \nRS1-\xff";
        char name[16] = "", line[256];
        struct task_stat stat;
        for (uint32_t i = 0, length = random_below(&seed, 16); i < length; i++)
            name[i] = alphabet[random_below(&seed, sizeof alphabet - 1)];
        assert_true(parse_stat(FORMAT(line, "42 (%s) " STAT_TAIL, name), &stat));
        assert_string_equal(stat.name, name);
        assert_true(stat.state == 'S' && stat.ppid == 7 && stat.nice == -5 && stat.threads == 3);
        assert_true(stat.cpu_ticks == 31 && stat.reaped_cpu_ticks == 35 && stat.start_ticks == 22);
        assert_true(stat.priority == -21 && stat.rss_pages == 24 && stat.last_cpu == 39);
    }
}

TEST(a_cut_stat_line_is_refused_until_it_reaches_rss)
{
    const char *whole = "42 (name) " STAT_TAIL;
    size_t enough = (size_t)(strstr(whole, " 24 ") - whole) + 2;
    for (size_t length = 0; length <= strlen(whole); length++) {
        char *cut = xformat("%.*s", (int)length, whole);
        struct task_stat stat;
        assert_int_equal(parse_stat(cut, &stat), length >= enough);
        free(cut);
    }
}

TEST(mountinfo_with_escapes_tags_and_rubbish)
{
    char text[] =
        "nonsense\n1 0 8:1\n"
        "36 35 98:2 /sub /mnt/a\\040b ro,noatime shared:1 master:2 - ext4 /dev/a rw,x=1\n";
    char *cursor = text;
    struct mount mount;
    assert_true(mount_next(&cursor, &mount));
    assert_string_equal(mount.point, "/mnt/a b");
    assert_string_equal(mount.root, "/sub");
    assert_string_equal(mount.type, "ext4");
    assert_true(has_option(mount.mount_options, "ro") && !has_option(mount.mount_options, "atime"));
    assert_false(mount_next(&cursor, &mount));
}

TEST(a_card_below_a_paravirtual_one_is_not_counted_twice)
{
    struct link links[] = {
        {1, .kind = "loopback"},  {2, .kind = "device"}, {3, 2, .kind = "device"},
        {4, 5, .kind = "device"}, {5, .kind = "bond"},   {6, .kind = "veth", .exit = EXIT_PEER},
    };
    links_choose_total(&(link_vector){links, COUNT_OF(links), 0}, false);
    array_each(link, links)
        assert_int_equal(link->in_total, link->index == 2 || link->index == 4);
}

TEST(an_infiniband_partition_counts_beside_its_port_also_in_a_bond)
{
    struct link links[] = {
        {1, .kind = "device"},
        {2, .kind = "ipoib", .lower = 1},
        {3, 4, .kind = "ipoib", .lower = 1},
        {4, .kind = "bond"},
    };
    links_choose_total(&(link_vector){links, COUNT_OF(links), 0}, false);
    array_each(link, links)
        assert_int_equal(link->in_total, link->index != 4);
}

TEST(bus_ids_go_there_and_back)
{
    uint64_t seed = 9, parsed;
    for (int round = 0; round < 2000; round++) {
        char text[BUS_ID_SIZE];
        uint64_t address =
            (uint64_t)random_below(&seed, 0x20000) << 16 | random_below(&seed, 0x10000);
        assert_true(parse_bus_id(format_bus_id(text, address), sizeof text, &parsed));
        assert_int_equal(parsed, address);
    }
    assert_true(parse_bus_id("00000000:AF:00.1", 32, &parsed) && parsed == 0xaf01);
    assert_false(parse_bus_id("0000:af:00.1", 11, &parsed) || parse_bus_id("af:00.1", 32, &parsed));
}

TEST(fdinfo_cut_anywhere_or_with_too_many_engines)
{
    struct buffer whole = {0};
    struct drm_usage usage;
    buffer_add_string(&whole, "drm-client-id: 4\ndrm-total-cycles-rcs:\t90\ndrm-cycles-rcs:\t30\n"
                              "drm-resident-vram0:\t18446744073709551615 MiB\n"
                              "drm-total-vram0:\t3 MiB\ndrm-total-gtt:\t5 KiB\n");
    for (int engine = 0; engine < 2 * MAX_ENGINES; engine++)
        buffer_printf(&whole, "drm-engine-%d-with-a-name-that-is-far-too-long:\t7 ns\n", engine);
    for (size_t length = 0; length <= whole.length; length++) {
        char *cut = xformat("%.*s", (int)length, whole.bytes);
        assert_int_equal(parse_fdinfo(cut, &usage), length >= strlen("drm-client-id: 4"));
        free(cut);
    }
    assert_true(usage.engine_count == MAX_ENGINES && usage.memory_bytes == 3 << 20);
    assert_true(usage.engines[0].busy == 30 && usage.engines[0].elapsed == 90);
    buffer_free(&whole);
}

TEST(an_unchanged_card_keeps_its_row)
{
    struct schema *schema = backends_schema();
    struct sample_context ctx = {.root = &(struct sysroot){0}, .snapshot = snapshot_new(schema)};
    struct card card = {.bus_id = "0000:01:00.0", .driver = "amdgpu", .present = true},
                *all = &card;
    struct cards cards = {.all = {&all, 1}};
    for (int round = 0; round < 3; round++) {
        reading_put(&card.sysfs.reading, CARD_BUSY, round < 2 ? 10 : 20);
        fill_card_tables(&cards, &(struct holders){0}, &ctx);
        assert_int_equal(table_find_id(sample_latest(&ctx, &card_spec), 0) ==
                             table_find_id(sample_earlier(&ctx, &card_spec), 0),
                         round == 1);
    }
    snapshot_unref(ctx.snapshot);
    schema_free(schema);
}

static const char *unit_suffix(const struct column *column)
{
    static const char *const suffixes[] = {
        [UNIT_PERCENT] = "_percent", [UNIT_BYTES] = "_bytes", [UNIT_SECONDS] = "_seconds",
        [UNIT_CELSIUS] = "_celsius", [UNIT_HERTZ] = "_hertz", [UNIT_BITS] = "_bits_per_second",
        [UNIT_WATTS] = "_watts",
    };
    /* A PMU's figures are gauges that the back end has already scaled to a second. */
    if ((column_is_rate(column) || ends_with(column->name, "_per_second")) &&
        column->unit == UNIT_BYTES)
        return "_bytes_per_second";
    if (column_is_rate(column) && column->unit == UNIT_COUNT)
        return "_per_second";
    return suffixes[column->unit] ? suffixes[column->unit] : "";
}

static void check_field(const struct field *field)
{
    const struct column *column = field->column;
    assert_ptr_equal(relation_field(field->relation, column->name), field);
    if (field_is_internal(field))
        return;
    if (!ends_with(column->name, unit_suffix(column)))
        fail_msg("%s does not end in its unit", column->name);
    assert_int_equal(strspn(column->name, "abcdefghijklmnopqrstuvwxyz0123456789_"),
                     strlen(column->name));
    assert_true(column->header && column->help && column->source);
    assert_true(!column->after || relation_field(field->relation, column->after));
    if (equals(column->name, "command") && column->metric.use != METRIC_SECRET)
        fail_msg("the exporter would serve the command lines of %s", field->relation->spec->name);
    array_each(name, column->ranks_with)
        assert_true(!*name || relation_field(field->relation, *name));
}

TEST(every_column_is_well_declared)
{
    struct schema *schema = backends_schema();
    vector_each(relation, &schema->relations) {
        const struct table_spec *spec = relation->spec;
        assert_non_null(spec->help);
        const char *const named[] = {spec->order, spec->parent, spec->birth,
                                     spec->path,  spec->bar,    spec->ties};
        assert_true(!spec->printed_with || schema_relation(schema, spec->printed_with));
        array_each(name, spec->metrics.labels)
            assert_true(!*name || relation_field(relation, *name));
        array_each(name, named)
            assert_true(!*name || relation_field(relation, *name));
        vector_each(field, &relation->fields)
            check_field(field);
    }
    schema_free(schema);
}

RUN_TESTS(T(stat_is_right_whatever_the_name), T(a_cut_stat_line_is_refused_until_it_reaches_rss),
          T(mountinfo_with_escapes_tags_and_rubbish),
          T(a_card_below_a_paravirtual_one_is_not_counted_twice),
          T(an_infiniband_partition_counts_beside_its_port_also_in_a_bond),
          T(bus_ids_go_there_and_back), T(fdinfo_cut_anywhere_or_with_too_many_engines),
          T(an_unchanged_card_keeps_its_row), T(every_column_is_well_declared))
