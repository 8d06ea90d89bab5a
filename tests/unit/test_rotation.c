/* A recorder runs for simulated months in a real folder, and its wall clock is sometimes wrong. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "log/file_writer.h"
#include "tests/unit/unit.h"
#include "util/file.h"

#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define YEAR (365 * DAY)

static const struct column columns[] = {{"size", "SIZE", KIND_GAUGE}};
static const struct table_spec things = {"things", COLUMNS(columns)};

static struct {
    char folder[64], path[96];
    struct schema *schema;
    struct log_file file;
    int64_t true_ns, error_ns; /* the wall clock shows their sum */
} run;

static void start(const char *keep)
{
    struct rotation rotation = {0};
    struct buffer problem = {0};
    assert_true(rotation_parse_keep(&rotation, keep, &problem));
    assert_true(log_file_open(&run.file, run.path, rotation, &(struct filter){0}, &problem));
}

/* The kernel stamps the file by the real clock, so this gives it the simulated time. */
static void stop(void)
{
    struct timespec now = to_timespec(run.true_ns + run.error_ns);
    assert_true(log_file_finish(&run.file, &(struct buffer){0}));
    assert_int_equal(futimens(run.file.fd, (struct timespec[]){now, now}), 0);
    log_file_close(&run.file);
}

static void record(int64_t length_ns, int64_t interval_ns)
{
    for (; length_ns > 0; length_ns -= interval_ns) {
        struct snapshot *snapshot = snapshot_new(run.schema);
        snapshot->time_ns = run.true_ns += interval_ns;
        snapshot->wall_ns = run.true_ns + run.error_ns;
        assert_true(log_file_add(&run.file, snapshot, &(struct buffer){0}));
        snapshot_unref(snapshot);
    }
}

static void record_days(int days)
{
    record(days * DAY, 12 * HOUR);
}

static bool has_file(int number)
{
    char name[128];
    return file_exists(AT_FDCWD, FORMAT(name, "%s.%06d", run.path, number));
}

/* The rotated files, which must have consecutive numbers. */
static struct range {
    int first, count;
} kept(void)
{
    int_vector numbers = {0};
    assert_int_equal(directory_numbers(AT_FDCWD, run.folder, "log.", &numbers), 0);
    struct range range = {numbers.count ? numbers.items[0] : 0, (int)numbers.count};
    for (int i = 0; i < range.count; i++)
        assert_int_equal(numbers.items[i], range.first + i);
    vector_free(&numbers);
    return range;
}

/* Leaves a recorder running with --keep 30d and 20 days of files, at 06:00. */
static int set_up(void **unused)
{
    FORMAT(run.folder, "/tmp/hwtop-rotation-XXXXXX");
    assert_non_null(mkdtemp(run.folder));
    FORMAT(run.path, "%s/log", run.folder);
    run.schema = schema_new((const struct table_spec *[]){&things}, 1);
    run.true_ns = clock_ns(CLOCK_REALTIME) / DAY * DAY + DAY + 6 * HOUR;
    run.error_ns = 0;
    start("30d");
    record_days(20);
    assert_int_equal(kept().count, 20);
    return 0;
}

static void remove_file(void *context, const char *name, unsigned char type)
{
    char path[PATH_MAX];
    unlink(FORMAT(path, "%s/%s", run.folder, name));
}

static int tear_down(void **unused)
{
    log_file_close(&run.file);
    schema_free(run.schema);
    assert_int_equal(directory_visit(AT_FDCWD, run.folder, remove_file, NULL), 0);
    return rmdir(run.folder);
}

/* No file has gone early, and the files of the wrong time go about when their neighbours do. */
static void check_recovery(void)
{
    record_days(5);
    assert_int_equal(kept().first, 1);
    int last = kept().count;
    record_days(32);
    assert_in_range(kept().first, last + 1, last + 3);
    assert_int_equal(kept().count, 30);
}

TEST(a_right_clock_keeps_exactly_the_time)
{
    record_days(25);
    assert_int_equal(kept().first, 16);
    assert_int_equal(kept().count, 30);
}

TEST(a_clock_that_is_ahead_twice_deletes_nothing)
{
    for (int time = 0; time < 2; time++) {
        run.error_ns = YEAR;
        record(22 * HOUR, 2 * HOUR); /* over midnight, so that a file is stamped by it */
        run.error_ns = 0;
        record(26 * HOUR, 2 * HOUR);
    }
    check_recovery();
}

TEST(a_clock_that_is_ahead_over_several_starts_deletes_nothing)
{
    for (int time = 0; time < 3; time++) {
        stop();
        run.error_ns = YEAR;
        start("30d");
        record(7 * HOUR, HOUR);
    }
    stop();
    run.error_ns = 0;
    start("30d");
    check_recovery();
}

TEST(a_clock_that_is_behind_deletes_nothing)
{
    run.error_ns = -20 * YEAR;
    record_days(2);
    run.error_ns = 0;
    check_recovery();
}

TEST(after_a_year_off_the_old_files_go_within_two_days)
{
    stop();
    run.true_ns += YEAR;
    start("30d");
    record(23 * HOUR, HOUR);
    assert_int_equal(kept().first, 1);
    record(25 * HOUR, HOUR);
    assert_int_equal(kept().first, 22);
}

TEST(short_weekly_runs_delete_old_files_too)
{
    for (int week = 0; week < 10; week++) {
        stop();
        run.true_ns += 7 * DAY;
        start("30d");
        record(MINUTE, MINUTE);
    }
    assert_int_equal(kept().count, 5);
}

TEST(a_bare_m_is_minutes_and_warns_a_minute_before_it_deletes)
{
    stop();
    start("6m");
    assert_int_equal(run.file.notices.count, 1);
    assert_non_null(strstr(run.file.notices.items[0], "6 minutes, not months"));
    record(MINUTE, 10 * SECOND);
    assert_true(has_file(1));
    record(10 * SECOND, 10 * SECOND);
    assert_false(has_file(19));
    record(20 * MINUTE, 10 * SECOND);
    assert_int_equal(kept().count, 4);

    const char *const clear[] = {"6min", "6mo", "6Months", "1h30m", "6"};
    array_each(keep, clear) {
        stop();
        start(*keep);
        assert_int_equal(run.file.notices.count, 0);
    }
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

RUN_TESTS(IN_FOLDER(a_right_clock_keeps_exactly_the_time),
          IN_FOLDER(a_clock_that_is_ahead_twice_deletes_nothing),
          IN_FOLDER(a_clock_that_is_ahead_over_several_starts_deletes_nothing),
          IN_FOLDER(a_clock_that_is_behind_deletes_nothing),
          IN_FOLDER(after_a_year_off_the_old_files_go_within_two_days),
          IN_FOLDER(short_weekly_runs_delete_old_files_too),
          IN_FOLDER(a_bare_m_is_minutes_and_warns_a_minute_before_it_deletes))
