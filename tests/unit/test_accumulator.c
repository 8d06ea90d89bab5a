/* Tests the accumulator in made-up time, against sums that the tests keep themselves. */
#include "../standins/stage.h"
#include "query/period/accumulator.h"
#include "unit.h"

#define MIB 1048576.0
#define assert_near(actual, expected) check_near(actual, expected, __LINE__)

static struct stage stage;
static struct accumulator *accumulator;
static struct snapshot *result;

static void check_near(double actual, double expected, int line)
{
    if (!(fabs(actual - expected) <= 1e-6 * fabs(expected)))
        fail_msg("line %d: %f is not %f", line, actual, expected);
}

static struct actor actor(const char *table, uint64_t id)
{
    return (struct actor){&stage, table, id};
}

static void run(int seconds)
{
    while (seconds--) {
        stage_step(&stage, SECOND);
        accumulator_add(accumulator, stage.now);
    }
}

static int set_up(void **unused)
{
    stage_open(&stage);
    struct accumulator_config config = {.slots = relation_slots(stage.schema, "processes"),
                                        BIT(GROUPINGS) - 1};
    slots_add_all(&config.slots, relation_slots(stage.schema, "machine"));
    accumulator = accumulator_new(stage.schema, config);
    result = NULL;
    return 0;
}

static int tear_down(void **unused)
{
    snapshot_unref(result);
    accumulator_free(accumulator);
    stage_close(&stage);
    return 0;
}

static void add_up(enum grouping grouping)
{
    snapshot_unref(result);
    result = accumulator_result(accumulator, grouping);
}

static double figure(const char *table, struct key key, const char *column)
{
    const struct field *field = schema_field(stage.schema, table, column);
    return value_or(field_value(result, field, row_pair_find(result, field->relation->slot, key)),
                    NAN);
}

static double usage(const char *name, const char *column)
{
    return figure("usage", (struct key){hash_string(name)}, column);
}

static double usage_total(const char *column)
{
    double total = 0;
    vector_each(row, &snapshot_table(result, "usage")->rows)
        add_known(&total, figure("usage", (*row)->key, column));
    return total;
}

/* A process that starts in the next sample. */
static struct actor start(int pid, const char *user)
{
    struct actor made = SET(actor("processes", (uint64_t)pid), "pid", (double)pid, "age_seconds",
                            (double)stage.now->time_ns + 5e8, "cpu_percent", 0.0, "rss_bytes", MIB);
    stage_name(stage_name(made, "state", "S"), "user", user);
    return stage_name(made, "title", user);
}

static struct actor container(uint64_t inode, const char *name)
{
    struct actor made = SET(actor("cgroups", inode), "age_seconds", (double)stage.now->time_ns);
    return stage_name(made, "container", name);
}

/* Rates need a reading from before the period. */
static void begin_period(void)
{
    start(1, "root");
    stage_step(&stage, SECOND);
}

TEST(every_grouping_has_the_totals_of_random_processes)
{
    static const char *const users[] = {"ada", "bob", "cy"};
    struct {
        int pid;
        double percent, rss;
    } slots[12] = {0};
    double seconds[COUNT_OF(users)] = {0}, peaks[COUNT_OF(users)] = {0}, all = 0;
    uint64_t seed = 20;
    int next_pid = 100;
    begin_period();
    for (int second = 0; second < 200; second++) {
        double memory[COUNT_OF(users)] = {0};
        for (size_t i = 0; i < COUNT_OF(slots); i++) {
            uint32_t choice = random_below(&seed, 10);
            if (choice == 0) {
                stage_remove(actor("processes", (uint64_t)slots[i].pid));
                slots[i].pid = 0;
            } else if (choice < 4) {
                if (!slots[i].pid)
                    start(slots[i].pid = next_pid++, users[i % 3]);
                slots[i].percent = choice == 1 ? 0 : random_below(&seed, 400);
                slots[i].rss = MIB * (1 + random_below(&seed, 100));
                SET(actor("processes", (uint64_t)slots[i].pid), "cpu_percent", slots[i].percent,
                    "rss_bytes", slots[i].rss);
            }
            seconds[i % 3] += slots[i].pid ? slots[i].percent / 100 : 0;
            memory[i % 3] += slots[i].pid ? slots[i].rss : 0;
        }
        for (size_t i = 0; i < COUNT_OF(users); i++)
            peaks[i] = fmax(peaks[i], memory[i]);
        run(1);
    }
    add_up(BY_USERS);
    for (size_t i = 0; i < COUNT_OF(users); i++) {
        assert_near(usage(users[i], "cpu_seconds"), seconds[i]);
        assert_near(usage(users[i], "peak_memory_bytes"), peaks[i]);
        all += seconds[i];
    }
    for (enum grouping grouping = 0; grouping < GROUPINGS; grouping++) {
        add_up(grouping);
        assert_near(usage_total("cpu_seconds"), all);
        assert_near(usage_total("processes"), next_pid - 100 + 1);
    }
    double percent = 0;
    vector_each(row, &snapshot_table(result, "processes")->rows)
        percent += figure("processes", (*row)->key, "cpu_percent");
    assert_near(percent / 100 * 200, all);
}

TEST(a_container_that_restarts_is_one_row_with_its_use_against_its_limits)
{
    SET(container(5, "other"), "cpu_percent", 0.0);
    begin_period();
    for (uint64_t inode = 10; inode < 13; inode++) {
        SET(container(inode, "etl"), "cpu_percent", 150.0, "cpu_limit_percent", 200.0,
            "memory_bytes", (double)inode * 10 * MIB, "memory_limit_bytes", 480 * MIB);
        run(10);
        stage_remove(actor("cgroups", inode));
        run(5);
    }
    add_up(BY_CONTAINERS);
    assert_near(usage("etl", "cpu_seconds"), 45);
    assert_near(usage("etl", "active_seconds"), 30);
    assert_near(usage("etl", "cpu_of_limit_percent"), 75);
    assert_near(usage("etl", "mean_memory_bytes"), 110 * MIB);
    assert_near(usage("etl", "peak_memory_of_limit_percent"), 25);
}

TEST(loopback_traffic_of_a_containers_processes_is_not_its_traffic)
{
    SET(container(10, "etl"), "cpu_percent", 1.0, "transmit_bytes_per_second", 0.0);
    struct actor talker = SET(start(50, "ada"), "transmit_bytes_per_second", 500.0);
    stage_name(stage_name(talker, "container", "etl"), "cgroup_paths", "/etl");
    begin_period();
    run(10);
    add_up(BY_CONTAINERS);
    assert_near(usage("etl", "processes"), 1);
    assert_near(usage("etl", "sent_bytes"), 0);
    add_up(BY_USERS);
    assert_near(usage("ada", "sent_bytes"), 5000);
}

TEST(a_mark_from_before_the_period_is_not_its_peak)
{
    struct actor old = SET(start(50, "ada"), "peak_rss_bytes", 900 * MIB);
    stage_step(&stage, 10 * SECOND);
    begin_period();
    run(3);
    add_up(BY_USERS);
    assert_near(usage("ada", "peak_memory_bytes"), MIB);
    assert_near(usage("ada", "peak_memory_sampled"), 1);

    SET(old, "peak_rss_bytes", 950 * MIB);
    run(3);
    add_up(BY_USERS);
    assert_near(usage("ada", "peak_memory_bytes"), 950 * MIB);
    assert_near(usage("ada", "peak_memory_sampled"), 0);
}

TEST(a_gap_counts_for_nothing)
{
    struct actor busy = SET(start(50, "ada"), "cpu_percent", 100.0);
    struct actor machine =
        SET(actor("system", 0), "cpu_count", 2.0, "memory_used_bytes", 100 * MIB);
    begin_period();
    run(10);
    SET(busy, "cpu_percent", 300.0);
    SET(machine, "memory_used_bytes", 400 * MIB);
    stage_step(&stage, 100 * SECOND);
    run(5);
    add_up(BY_USERS);
    assert_near(usage("ada", "cpu_seconds"), 25);
    assert_near(figure("machine", (struct key){0}, "mean_memory_bytes"), 200 * MIB);
    assert_int_equal(accumulator_period(accumulator)->gaps, 1);
    assert_near(accumulator_period(accumulator)->clock, 115);
}

TEST(a_pid_after_a_reboot_is_another_process)
{
    SET(start(50, "ada"), "cpu_percent", 100.0);
    begin_period();
    run(10);
    stage_step(&stage, 100 * SECOND);
    stage_step(&stage, SECOND);
    text_assign(&stage.now->boot_id, "second boot");
    run(5);
    add_up(BY_PROCESSES);
    assert_int_equal(table_size(snapshot_table(result, "usage")), 4);
    assert_near(figure("usage", (struct key){50}, "cpu_seconds"), 10);
    assert_near(usage_total("cpu_seconds"), 15);
}

TEST(very_many_ended_processes_keep_their_total_in_bounded_rows)
{
    const int batch = 40, batches = 300;
    begin_period();
    for (int turn = 0, pid = 100; turn < batches; turn++, pid += batch) {
        for (int i = 0; i < batch; i++)
            SET(start(pid + i, "ada"), "cpu_percent", pid + i == 100 ? 90.0 : 1.0);
        run(1);
        for (int i = 0; i < batch; i++)
            stage_remove(actor("processes", (uint64_t)pid + (uint64_t)i));
    }
    add_up(BY_PROCESSES);
    assert_in_range(table_size(snapshot_table(result, "usage")), 1, ENDED_ROW_LIMIT);
    assert_in_range(table_size(snapshot_table(result, "processes")), 1, ENDED_ROW_LIMIT);
    assert_near(usage_total("cpu_seconds"), (batch * batches + 89) / 100.0);
    assert_near(figure("usage", (struct key){100}, "cpu_seconds"), 0.9);
    assert_true(usage(OTHERS_NAME, "cpu_seconds") > 0);
}

TEST(traffic_that_was_collected_for_a_part_of_the_period_has_no_total)
{
    int slot = schema_field(stage.schema, "processes", "transmit_bytes_per_second")->slot;
    SET(start(100, "ada"), "transmit_bytes_per_second", 1000.0);
    begin_period();
    run(10);
    add_up(BY_USERS);
    assert_near(usage("ada", "sent_bytes"), 10000);

    stage_step(&stage, SECOND);
    snapshot_drop(stage.now, slot);
    accumulator_add(accumulator, stage.now);
    add_up(BY_USERS);
    assert_true(isnan(usage("ada", "sent_bytes")));
}

#define STAGED(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

RUN_TESTS(STAGED(every_grouping_has_the_totals_of_random_processes),
          STAGED(a_container_that_restarts_is_one_row_with_its_use_against_its_limits),
          STAGED(loopback_traffic_of_a_containers_processes_is_not_its_traffic),
          STAGED(a_mark_from_before_the_period_is_not_its_peak), STAGED(a_gap_counts_for_nothing),
          STAGED(traffic_that_was_collected_for_a_part_of_the_period_has_no_total),
          STAGED(a_pid_after_a_reboot_is_another_process),
          STAGED(very_many_ended_processes_keep_their_total_in_bounded_rows))
