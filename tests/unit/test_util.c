#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <unistd.h>

#include "tests/unit/unit.h"
#include "util/clock.h"
#include "util/dynlib.h"
#include "util/file.h"
#include "util/parse.h"
#include "util/suggest.h"
#include "util/time_parse.h"
#include "util/unicode.h"
#include "util/units.h"

TEST(sizes_round_up_into_the_next_unit)
{
    char out[NUMBER_SIZE];
    assert_string_equal(format_bytes(out, 0), "0");
    assert_string_equal(format_bytes(out, 999), "999");
    assert_string_equal(format_bytes(out, 1000), "1.0K");
    assert_string_equal(format_bytes(out, 99.96 * 1024), "100K");
    assert_string_equal(format_bytes(out, 1023.9 * 1024), "1.0M");
    assert_string_equal(format_bytes(out, 38.1 * 0x1p30), "38.1G");
    assert_string_equal(format_count(out, 9999), "9999");
    assert_string_equal(format_count(out, 12345), "12.3k");
    assert_string_equal(format_grouped(out, 1234567), "1,234,567");
}

TEST(short_forms_never_outgrow_their_columns)
{
    char out[NUMBER_SIZE];
    double value = 1e-7;
    for (int step = 0; step < 58000; step++) {
        value *= 1.001;
        assert_in_range(strlen(format_bytes(out, value)), 1, 5);
        assert_in_range(strlen(format_count(out, value)), 1, 5);
        assert_in_range(strlen(format_duration(out, value)), 1, 6);
    }
}

TEST(exact_numbers_read_back)
{
    char out[NUMBER_SIZE];
    uint64_t seed = 1;
    assert_string_equal(format_exact(out, 100, 2), "100");
    assert_string_equal(format_exact(out, 99.999, 2), "100");
    assert_string_equal(format_exact(out, -0.001, 2), "0");
    assert_string_equal(format_exact(out, 0.000125, 6), "0.000125");
    assert_string_equal(format_exact(out, 0x1p52 + 1, 2), "4503599627370497");
    for (int i = 0; i < 10000; i++) {
        double value =
            ((double)random_below(&seed, 1 << 30) - (1 << 29)) / (1 + random_below(&seed, 5000));
        double error = strtod(format_exact(out, value, 2), NULL) - value;
        assert_true(error <= 0.00501 && error >= -0.00501);
    }
}

TEST(durations_both_ways)
{
    char out[NUMBER_SIZE];
    int64_t ns;
    assert_string_equal(format_duration(out, 0.00008), "80us");
    assert_string_equal(format_duration(out, 59.97), "1m00s");
    assert_string_equal(format_duration(out, 3 * 3600 + 12 * 60), "3h12m");
    assert_true(parse_duration("1h 30M", &ns) && ns == 5400 * SECOND);
    assert_true(parse_duration(".02", &ns) && ns == 20 * MILLISECOND);
    assert_true(parse_duration("250ms", &ns) && ns == 250 * MILLISECOND);
    const char *const bad[] = {
        "",      "s",        "-1",  "1x",        "1h30", "1e9", "0,5", "99999999999999999999",
        "1mont", "2 weekly", "6mb", "1 day ago", "300y"};
    array_each(text, bad)
        assert_false(parse_duration(*text, &ns));
}

TEST(units_of_time_are_read_as_people_write_them)
{
    static const struct {
        const char *text;
        int64_t ns;
    } cases[] = {
        {"6m", 360 * SECOND},
        {"6 minutes", 360 * SECOND},
        {"12hours", DAY / 2},
        {"30days", 30 * DAY},
        {"2w", 14 * DAY},
        {"2 weeks", 14 * DAY},
        {"6mo", 180 * DAY},
        {"6Months", 180 * DAY},
        {"1y", 365 * DAY},
        {"1 day 12 hrs ", DAY * 3 / 2},
        {"1mo1m1ms", 30 * DAY + 60001 * MILLISECOND},
    };
    array_each(each, cases) {
        int64_t ns = 0;
        assert_true(parse_duration(each->text, &ns));
        assert_int_equal(ns, each->ns);
    }
}

TEST(times_are_utc_with_milliseconds)
{
    char out[TIME_TEXT_SIZE];
    assert_string_equal(format_utc(out, 1772421247 * SECOND + 7999999), "2026-03-02T03:14:07.007Z");
}

TEST(scanning_refuses_overflow_and_matches_whole_keys)
{
    uint64_t value;
    const char *text = "18446744073709551615 18446744073709551616";
    assert_true(scan_u64(&text, &value) && value == UINT64_MAX);
    assert_false(scan_u64(&text, &value));
    assert_true(keyed_u64("SwapCached: 1 kB\nCached:\t2 kB\n", "Cached:", &value) && value == 2);
    assert_false(keyed_u64("Cached:\n3\n", "Cached:", &value));
}

TEST(a_failed_read_of_a_line_or_number_gives_its_cause)
{
    char line[16];
    int64_t value = 0;
    assert_int_equal(file_read_first_line(AT_FDCWD, "/proc/self/absent", line, sizeof line),
                     -ENOENT);
    assert_int_equal(file_read_first_line(AT_FDCWD, "/dev/null", line, sizeof line), -ENODATA);
    assert_int_equal(file_read_integer(AT_FDCWD, "/proc/self/comm", &value), -EINVAL);
    assert_int_equal(file_read_integer(AT_FDCWD, "/proc/sys/kernel/pid_max", &value), 0);
    assert_true(value > getpid());
}

TEST(long_text_is_cut_between_characters)
{
    const char *text = "aé漢🚀z";
    const size_t kept_for_size[] = {0, 0, 1, 1, 3, 3, 3, 6, 6, 6, 6, 10, 11};
    for (size_t size = 1; size < COUNT_OF(kept_for_size); size++) {
        char formatted[16], word[16];
        const char *cursor = text;
        assert_int_equal(strlen(format_into(formatted, size, "%s", text)), kept_for_size[size]);
        assert_true(starts_with(text, formatted));
        assert_true(scan_word(&cursor, word, size));
        assert_string_equal(word, formatted);
    }
    char whole[8];
    assert_string_equal(FORMAT(whole, "%s", "a\xe6\xbc"), "a\xe6\xbc");
}

TEST(any_bytes_become_safe_characters)
{
    uint64_t seed = 2;
    struct buffer safe = {0};
    assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
    assert_int_equal(display_width("漢e\u0301🚀", false), 5);
    assert_int_equal(display_width("\xed\xa0\x80", false), 3);
    for (int round = 0; round < 20000; round++) {
        char bytes[9] = "";
        for (int i = 0; i < 8; i++)
            bytes[i] = (char)(random_below(&seed, 2) ? 0x80 + random_below(&seed, 64)
                                                     : 1 + random_below(&seed, 255));
        buffer_clear(&safe);
        add_displayable(&safe, bytes, false);
        assert_int_equal(display_width(safe.bytes, false), display_width(bytes, false));
        for (const char *at = safe.bytes; *at;) {
            uint32_t code = utf8_next(&at);
            assert_true(code != NOT_UTF8 && !is_unsafe(code));
        }
    }
    buffer_free(&safe);
}

TEST(only_close_names_are_suggested)
{
    struct suggestion close = {.typed = "Colums"}, far = {.typed = "banana"};
    const char *const names[] = {"count", "columns", "config"};
    array_each(name, names) {
        suggestion_offer(&close, *name);
        suggestion_offer(&far, *name);
    }
    assert_string_equal(close.name, "columns");
    assert_null(far.name);
}

TEST(sizes_are_read_as_people_write_them)
{
    uint64_t bytes;
    assert_true(parse_size("500", &bytes) && bytes == 500);
    assert_true(parse_size("64k", &bytes) && bytes == 65536);
    assert_true(parse_size(" 1.5 GiB ", &bytes) && bytes == UINT64_C(3) << 29);
    assert_true(parse_size("2mb", &bytes) && bytes == 2 << 20);
    static const char *const bad[] = {"", "M", "-1M", "1X", "1Mi", "1M1", "99999999999T"};
    array_each(text, bad)
        assert_false(parse_size(*text, &bytes));
}

TEST(times_are_read_against_a_recording)
{
    /* From 22:00 on 1 March 2026 to 08:00 on the 4th, an hour east of Greenwich. */
    const int64_t hour = 3600 * SECOND, midnight = INT64_C(1772406000) * SECOND;
    const struct time_context context = {midnight - 2 * hour, midnight + 56 * hour,
                                         midnight + 56 * hour, midnight, midnight + hour};
    const struct {
        const char *text;
        int64_t after_midnight;
    } cases[] = {
        {"03:00", 51 * hour},
        {" 3:30:00.25 ", 51 * hour + hour / 2 + SECOND / 4},
        {"09:00", 33 * hour}, /* the recording ends before 09:00 on its last day */
        {"03:00Z", 52 * hour},
        {"2026-03-02", 0},
        {"2026-03-02 03:00", 3 * hour},
        {"2026-03-02T03:00:00.000Z", 4 * hour},
        {"2026-03-02t03:00:00 -0230", 6 * hour + hour / 2},
        {"-1h30m", -hour - hour / 2},
        {"+60", hour + 60 * SECOND},
        {"@1772406001", SECOND},
    };
    static const char *const bad[] = {"",           "3",           "24:00",     "03:60",
                                      "2026-02-30", "2026-03-02T", "-",         "13:00 pm",
                                      "tomorrow",   "@",           "9999-01-01"};
    struct buffer problem = {0};
    int64_t wall_ns;
    setenv("TZ", "CET-1", 1);
    tzset();
    array_each(each, cases) {
        assert_true(parse_time(each->text, &context, &wall_ns, &problem));
        assert_int_equal(wall_ns - midnight, each->after_midnight);
    }
    array_each(text, bad)
        assert_false(parse_time(*text, &context, &wall_ns, &problem));
    buffer_free(&problem);
}

TEST(a_missing_library_or_function_is_named)
{
    double (*root)(double) = NULL, (*absent)(double) = NULL;
    const struct dynlib_symbol symbols[] = {{"sqrt", &root}, {"no_such_function", &absent}};
    struct buffer problem = {0};
    assert_true(dynlib_load("libm.so.6", symbols, 1, &problem));
    assert_true(root(9) == 3);
    assert_false(dynlib_load("libm.so.6", symbols, 2, &problem));
    assert_non_null(strstr(problem.bytes, "no_such_function"));
    assert_false(dynlib_load("libno-such-library.so", symbols, 1, &problem));
    assert_non_null(strstr(problem.bytes, "libno-such-library.so"));
    assert_false(dynlib_load_partial("libno-such-library.so", symbols, 1, NULL));
    buffer_free(&problem);
}

TEST(a_partial_load_binds_the_first_name_that_exists)
{
    double (*root)(double) = NULL, (*absent)(double) = NULL;
    const struct dynlib_symbol symbols[] = {
        {"sqrt_v2", &root}, {"sqrt", &root}, {"cbrt", &root}, {"no_such_function", &absent}};
    assert_true(dynlib_load_partial("libm.so.6", symbols, COUNT_OF(symbols), NULL));
    assert_true(root(64) == 8);
    assert_null(absent);
}

RUN_TESTS(T(a_missing_library_or_function_is_named),
          T(a_partial_load_binds_the_first_name_that_exists),
          T(sizes_are_read_as_people_write_them), T(times_are_read_against_a_recording),
          T(sizes_round_up_into_the_next_unit), T(short_forms_never_outgrow_their_columns),
          T(exact_numbers_read_back), T(durations_both_ways),
          T(units_of_time_are_read_as_people_write_them), T(times_are_utc_with_milliseconds),
          T(scanning_refuses_overflow_and_matches_whole_keys), T(any_bytes_become_safe_characters),
          T(long_text_is_cut_between_characters),
          T(a_failed_read_of_a_line_or_number_gives_its_cause), T(only_close_names_are_suggested))
