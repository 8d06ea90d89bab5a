#include <math.h>

#include "tests/unit/unit.h"
#include "util/json_writer.h"

static void assert_written(struct json_writer *json, const char *expected)
{
    assert_string_equal(json->out->bytes, expected);
    buffer_free(json->out);
}

TEST(commas_separate_members_and_elements_at_every_depth)
{
    struct json_writer json = {&(struct buffer){0}};
    json_begin_object(&json, NULL);
    json_begin_array(&json, "empty");
    json_end_array(&json);
    json_begin_array(&json, "rows");
    json_begin_object(&json, NULL);
    json_end_object(&json);
    json_begin_object(&json, NULL);
    json_boolean(&json, "yes", true);
    json_boolean(&json, "no", false);
    json_end_object(&json);
    json_null(&json, NULL);
    json_end_array(&json);
    json_literal(&json, "last", "1.50");
    json_end_object(&json);
    assert_written(&json,
                   "{\"empty\":[],\"rows\":[{},{\"yes\":true,\"no\":false},null],\"last\":1.50}");
}

TEST(keys_and_strings_are_escaped)
{
    struct json_writer json = {&(struct buffer){0}};
    json_begin_object(&json, NULL);
    json_string(&json, "a\"b", "c\\d\n\033\177");
    json_string(&json, "", "");
    json_string(&json, "unknown", NULL);
    json_end_object(&json);
    assert_written(&json,
                   "{\"a\\\"b\":\"c\\\\d\\u000a\\u001b\\u007f\",\"\":\"\",\"unknown\":null}");
}

TEST(utf8_is_kept_and_other_bytes_are_replaced)
{
    struct json_writer json = {&(struct buffer){0}};
    json_string(&json, NULL, "é😀 \xff \xe2\x80\xa8 \xc3");
    assert_written(&json, "\"é😀 \xef\xbf\xbd \\u2028 \xef\xbf\xbd\"");
}

TEST(integers_are_exact_and_numbers_are_rounded_or_null)
{
    struct json_writer json = {&(struct buffer){0}};
    json_begin_array(&json, NULL);
    json_integer(&json, NULL, INT64_MIN);
    json_unsigned(&json, NULL, UINT64_MAX);
    json_number(&json, NULL, -1.23456, 3);
    json_number(&json, NULL, 2.5, 6);
    json_number(&json, NULL, 100, 0);
    json_number(&json, NULL, NAN, 2);
    json_number(&json, NULL, -INFINITY, 2);
    json_end_array(&json);
    assert_written(&json, "[-9223372036854775808,18446744073709551615,-1.235,2.5,100,null,null]");
}

TEST(json_lines_have_no_comma_between_them)
{
    struct json_writer json = {&(struct buffer){0}};
    for (int i = 0; i < 2; i++) {
        json_begin_object(&json, NULL);
        json_integer(&json, "n", i);
        json_end_object(&json);
        json_end_line(&json);
    }
    assert_written(&json, "{\"n\":0}\n{\"n\":1}\n");
}

TEST(a_second_writer_continues_an_array_in_another_buffer)
{
    struct json_writer first = {&(struct buffer){0}};
    json_begin_array(&first, NULL);
    json_break_line(&first);
    json_integer(&first, NULL, 1);
    assert_written(&first, "[\n1");

    struct json_writer second = {&(struct buffer){0}, .needs_comma = true};
    json_break_line(&second);
    json_integer(&second, NULL, 2);
    json_end_array(&second);
    assert_written(&second, ",\n2]");
}

RUN_TESTS(T(commas_separate_members_and_elements_at_every_depth), T(keys_and_strings_are_escaped),
          T(utf8_is_kept_and_other_bytes_are_replaced),
          T(integers_are_exact_and_numbers_are_rounded_or_null),
          T(json_lines_have_no_comma_between_them),
          T(a_second_writer_continues_an_array_in_another_buffer))
