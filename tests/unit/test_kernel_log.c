/* The records and the patterns of the kernel's log. */
#include <fcntl.h>

#include "backends/kernel_log/patterns.h"
#include "backends/kernel_log/record.h"
#include "util/clock.h"
#include "util/file.h"

#include "unit.h"

typedef void example_fn(void *context, const char *message, const char *meaning);

static void each_example(example_fn *check, void *context)
{
    struct buffer text = {0};
    assert_true(file_read_all(AT_FDCWD, "tests/unit/kernel_log_lines.txt", &text, 1 << 20) >= 0);
    for (char *rest = text.bytes, *line; (line = strsep(&rest, "\n"));) {
        char *bar = strstr(line, " | ");
        if (!bar || *line == '#')
            continue;
        *bar = '\0';
        check(context, line, bar + 3);
    }
    buffer_free(&text);
}

static const char *meaning_of(const char *text)
{
    static const char *const effects[] = {
        [IS_HARMLESS] = "harmless", [ENDS_FAULTS] = "ends", [PLACES_VICTIM] = "places"};
    static char meaning[1024];
    struct log_message message;
    if (!log_message_parse(text, &message))
        return "unknown";
    if (message.pattern->effect != IS_PROBLEM)
        return effects[message.pattern->effect];
    return FORMAT(meaning, "%s %s %s%s %d %s", log_topic_name(message.pattern->topic),
                  severity_name(message.severity), message.device, message.name, message.pid,
                  message.problem);
}

static void check_meaning(void *is_used, const char *text, const char *meaning)
{
    struct log_message message;
    assert_string_equal(meaning_of(text), meaning);
    if (log_message_parse(text, &message))
        ((bool *)is_used)[message.pattern - log_patterns] = true;
}

TEST(each_example_has_its_meaning_and_each_pattern_has_an_example)
{
    bool *is_used = xcalloc(log_pattern_count, sizeof *is_used);
    each_example(check_meaning, is_used);
    for (size_t i = 0; i < log_pattern_count; i++)
        if (!is_used[i])
            fail_msg("no example matches %s", log_patterns[i].text);
    free(is_used);
}

/* The start of the text is a task's name, and its rest is the name of the task's file. */
static void try_to_forge(const char *text)
{
    static const char *const between[] = {
        "[77]: segfault at 0 ip 1 sp 2 error 4 in ",
        "[77]: unhandled exception: DABT (lower EL), ESR 0x92000046, level 2 fault in ",
        "[77]: segfault (11) at 0 nip 1 lr 2 code 1 in ",
        " invoked oom-killer: gfp_mask=0xcc0(GFP_KERNEL), order=0, ",
        ": page allocation failure: order:4, mode:0x40cc0(GFP_KERNEL), nodemask=(null),cpuset=",
    };
    char forged[1024];
    array_each(middle, between) {
        for (int length = 0; length <= TASK_NAME_LIMIT; length++) {
            for (const char *rest = text; *rest; rest++) {
                const char *result =
                    meaning_of(FORMAT(forged, "%.*s%s%s", length, text, *middle, rest));
                if (!equals(result, "unknown") && !equals(result, "harmless") &&
                    !strstr(result, " 77 had a segfault"))
                    fail_msg("%s is taken for: %s", forged, result);
                rest += strcspn(rest + 1, " "); /* on to the next word */
            }
        }
    }
}

/* The shortest text that the pattern matches, of which a name can hold the largest part. */
static void write_shortest(const char *pattern, struct buffer *out)
{
    buffer_clear(out);
    for (const char *at = pattern; *at; at = *at == '{' ? strchr(at, '}') + 1 : at + 1)
        if (*at != '{')
            buffer_add_char(out, *at);
        else if (!starts_with(at, "{*}") && !starts_with(at, "{prose}") &&
                 !starts_with(at, "{name}"))
            buffer_repeat(out, '1',
                          starts_with(at, "{pci}") || starts_with(at, "{bus}") ? 5
                          : starts_with(at, "{mc}")                            ? 3
                                                                               : 1);
}

TEST(no_name_of_a_task_or_file_forges_a_message)
{
    struct buffer shortest = {0};
    for (size_t i = 0; i < log_pattern_count; i++) {
        write_shortest(log_patterns[i].text, &shortest);
        assert_string_not_equal(meaning_of(shortest.bytes), "unknown");
        try_to_forge(shortest.bytes);
    }
    buffer_free(&shortest);
}

TEST(a_name_cannot_blame_another_process)
{
    assert_string_equal(
        meaning_of("INFO: task a:1 blocked for:77 blocked for more than 9 seconds."),
        "hung_task warning a:1 blocked for 77 has been blocked for more than 9 seconds");
    assert_string_equal(meaning_of("[1]: segfault a[77]: segfault at 0 ip 1 sp 2 error 4"),
                        "crash critical [1]: segfault a 77 had a segfault");
    assert_string_equal(
        meaning_of("traps: [1] general pro[77] trap divide error ip:1 sp:2 error:0"),
        "crash critical [1] general pro 77 divided by zero");
}

TEST(only_whole_messages_of_facility_0_are_the_kernels)
{
    static const char *const others[] = {"8,1,1,-;x", "30,1,1,-;x", "4,1,1,c;x", "4,1,1,+;x"};
    static const char *const no_records[] = {"",
                                             " DEVICE=b8:0",
                                             " 3,1,1,-;x",
                                             "3,1,1,-",
                                             "3,1;x",
                                             "-3,1,1,-;x",
                                             "3,1,99999999999999999,-;x"};
    struct log_record record;
    array_each(line, others)
        assert_true(log_record_parse(*line, &record) && !record.is_kernel_message);
    array_each(line, no_records)
        assert_false(log_record_parse(*line, &record));
    assert_true(log_record_parse("3,812,1500000,-,caller=T7;a;b\\x0a\\x5cx41\\x", &record));
    assert_true(record.is_kernel_message);
    assert_int_equal(record.sequence, 812);
    assert_int_equal(record.time_ns, 1500 * MILLISECOND);
    assert_string_equal(record.text, "a;b\n\\x41\\x");
}

RUN_TESTS(T(each_example_has_its_meaning_and_each_pattern_has_an_example),
          T(no_name_of_a_task_or_file_forges_a_message), T(a_name_cannot_blame_another_process),
          T(only_whole_messages_of_facility_0_are_the_kernels))
