/* Every consumer of a column's `aggregate` obeys AGG_SUM, AGG_MIN and AGG_MAX. */
#include "output/metrics/metrics.h"
#include "query/aggregate.h"
#include "tests/unit/unit.h"
#include "util/clock.h"

enum {
    PPID,
    NAME,
    COMMAND,
    STATE,
    KERNEL_THREAD,
    CPU,
    RSS,
    SCORE,
    NICE,
    FAULTS
};

static const struct column columns[] = {
    [PPID] = {"ppid", "PPID", KIND_GAUGE, UNIT_ID},
    [NAME] = {"name", "NAME", KIND_TEXT},
    [COMMAND] = {"command", "COMMAND", KIND_TEXT},
    [STATE] = {"state", "S", KIND_TEXT},
    [KERNEL_THREAD] = {"kernel_thread", "K", KIND_GAUGE, UNIT_FLAG},
    [CPU] = {"cpu_percent", "CPU", KIND_RATE, UNIT_PERCENT, "CPU", .aggregate = AGG_SUM},
    [RSS] = {"rss_bytes", "RSS", KIND_GAUGE, UNIT_BYTES, "RSS", .aggregate = AGG_SUM},
    [SCORE] = {"oom_score", "OOM", KIND_GAUGE, UNIT_COUNT, "Score", .aggregate = AGG_MAX},
    [NICE] = {"nice", "NI", KIND_GAUGE, UNIT_COUNT, "Nice", .aggregate = AGG_MIN},
    [FAULTS] = {"faults_per_second", "F", KIND_RATE, UNIT_COUNT, "Faults", .aggregate = AGG_MAX},
};
static const struct table_spec spec = {"processes", COLUMNS(columns), .parent = "ppid",
                                       .starts_at_zero = true};

static struct schema *schema;
static struct snapshot *snapshot;
static struct table *processes;
static struct view view;

static void start_sample(int64_t seconds)
{
    processes = table_new(&spec, seconds * SECOND, -1);
    snapshot_put(snapshot, 0, processes);
}

static struct row *add_process(uint64_t pid, int ppid, const char *name, int score, int nice)
{
    struct row *row = table_add(processes, (struct key){pid});
    row_set(row, PPID, ppid);
    row_set_string(row, NAME, name);
    row_set_string(row, STATE, "S");
    row_set(row, RSS, 100);
    row_set(row, SCORE, score);
    row_set(row, NICE, nice);
    row_set(row, FAULTS, (int64_t)pid * 5);
    return row;
}

/* The tree is 1 > {2, 3} and 4 > 5. By oom_score, 1 has the larger sum and 4 the larger maximum. */
static int set_up(void **unused)
{
    schema = schema_new((const struct table_spec *[]){&spec}, 1);
    snapshot = snapshot_new(schema);
    start_sample(0);
    start_sample(2);
    add_process(1, 0, "web", 500, 5);
    add_process(2, 1, "web", 600, 3);
    add_process(3, 1, "web", 400, 4);
    add_process(4, 0, "db", -20, 19);
    add_process(5, 4, "db", 700, -10);
    return 0;
}

static int tear_down(void **unused)
{
    view_free(&view);
    snapshot_unref(snapshot);
    schema_free(schema);
    return 0;
}

static const struct field *field(int column)
{
    return schema_field(schema, "processes", columns[column].name);
}

static void assert_line(size_t line, int column, double expected)
{
    struct value value = view_value(&view, line, field(column));
    assert_true(value.known && !value.partial);
    assert_true(value.number == expected);
}

static void group_by_name(int sort_column)
{
    view_build(&view, snapshot,
               &(struct query){field(NAME)->relation, .order = {field(sort_column)},
                               .group_by = field(NAME)});
}

TEST(a_group_shows_and_sorts_by_each_aggregate)
{
    group_by_name(SCORE);
    assert_line(0, RSS, 200);
    assert_line(0, SCORE, 700);
    assert_line(0, NICE, -10);
    assert_line(1, RSS, 300);
    assert_line(1, SCORE, 600);
    assert_line(1, NICE, 3);
    assert_line(1, FAULTS, 7.5);
}

TEST(an_unknown_term_makes_a_maximum_partial_and_a_minimum_unknown)
{
    row_unset(processes->rows.items[1], SCORE);
    row_unset(processes->rows.items[1], NICE);
    group_by_name(RSS);
    struct value score = view_value(&view, 0, field(SCORE));
    assert_true(score.known && score.partial && score.number == 500);
    assert_false(view_value(&view, 0, field(NICE)).known);
}

TEST(subtrees_show_and_sort_by_each_aggregate)
{
    struct key roots[] = {{1}, {4}};
    struct query query = {field(NAME)->relation, .order = {field(SCORE)}, .tree = true,
                          .collapsed = &(key_vector){roots, COUNT_OF(roots)}};
    view_build(&view, snapshot, &query);
    assert_int_equal(view.lines.count, 2);
    assert_int_equal(view_key(&view, 0).id, 4);
    assert_line(0, SCORE, 700);
    assert_line(1, SCORE, 600);

    query.order.field = field(NICE);
    view_build(&view, snapshot, &query);
    assert_int_equal(view_key(&view, 0).id, 1);
    assert_line(0, NICE, 3);
    assert_line(1, NICE, -10);
}

TEST(rows_with_one_key_are_merged_without_rounding)
{
    row_set(add_process(1, 0, "web", 450, 2), RSS, INT64_MAX - 101);
    row_unset(add_process(1, 0, "web", 900, 0), NICE);
    table_total(processes);
    const struct row *merged = processes->rows.items[0];
    assert_int_equal(processes->rows.count, 5);
    assert_true(row_counter(merged, RSS) == (uint64_t)INT64_MAX + 99);
    assert_int_equal(row_number(merged, SCORE), 900);
    assert_int_equal(row_number(merged, NICE), 2);
}

/* Adds the current sample to `metrics`, and returns the text of /metrics. */
static char *scrape(struct metrics *metrics)
{
    struct buffer out = {0};
    metrics_add(metrics, snapshot);
    expose_metrics(&(struct exposition){&out}, metrics, snapshot);
    return out.bytes;
}

TEST(each_program_is_served_with_each_aggregate)
{
    struct printer printer = {.sections = {&(struct section){field(NAME)->relation}, 1}};
    struct metrics *metrics = metrics_new(schema, &printer, &(struct metric_options){0}, 10);
    char *text = scrape(metrics);
    assert_non_null(strstr(text, "hwtop_program_rss_bytes{program=\"web\"} 300\n"));
    assert_non_null(strstr(text, "# TYPE hwtop_program_oom_score gauge\n"));
    assert_non_null(strstr(text, "hwtop_program_oom_score{program=\"web\"} 600\n"));
    assert_non_null(strstr(text, "hwtop_program_nice{program=\"web\"} 3\n"));
    assert_non_null(strstr(text, "hwtop_program_nice{program=\"db\"} -10\n"));
    assert_non_null(strstr(text, "# TYPE hwtop_program_faults_per_second gauge\n"));
    assert_non_null(strstr(text, "hwtop_program_faults_per_second{program=\"web\"} 7.5\n"));
    free(text);

    /* The maximum falls again, and ignores a process that has exited. An unknown term hides it. */
    start_sample(4);
    add_process(1, 0, "web", -5, 5);
    row_set_string(add_process(2, 1, "web", 600, 3), STATE, "X");
    row_unset(add_process(4, 0, "db", 0, 19), SCORE);
    add_process(5, 4, "db", 700, -10);
    text = scrape(metrics);
    assert_non_null(strstr(text, "hwtop_program_oom_score{program=\"web\"} -5\n"));
    assert_null(strstr(text, "hwtop_program_oom_score{program=\"db\"}"));
    free(text);
    metrics_free(metrics);
}

#define WITH_PROCESSES(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

RUN_TESTS(WITH_PROCESSES(a_group_shows_and_sorts_by_each_aggregate),
          WITH_PROCESSES(an_unknown_term_makes_a_maximum_partial_and_a_minimum_unknown),
          WITH_PROCESSES(subtrees_show_and_sort_by_each_aggregate),
          WITH_PROCESSES(rows_with_one_key_are_merged_without_rounding),
          WITH_PROCESSES(each_program_is_served_with_each_aggregate))
