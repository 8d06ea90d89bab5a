/* The kernel here sends one version of its exit records. These are the others. */
#include <linux/taskstats.h>

#include "backends/process/taskstats.h"
#include "tests/unit/unit.h"
#include "util/clock.h"

#if TASKSTATS_VERSION >= 12 && TASKSTATS_VERSION != 15
#define PLACE(field) offsetof(struct taskstats, field)

static struct buffer record_of_version(uint16_t version)
{
    struct taskstats stats = {.version = version,
                              .ac_exitcode = 139,
                              .ac_flag = 0x20,
                              .ac_nice = (uint8_t)-5,
                              .cpu_count = 1,
                              .cpu_delay_total = 11,
                              .cpu_run_virtual_total = 22,
                              .ac_comm = "cc1",
                              .ac_uid = 1000,
                              .ac_pid = 43,
                              .ac_ppid = 41,
                              .ac_etime = 1000000,
                              .ac_minflt = 33,
                              .ac_majflt = 44,
                              .read_bytes = 55,
                              .write_bytes = 66,
                              .ac_tgid = 42,
                              .ac_tgetime = 3000000};
    const size_t delays[] = {PLACE(cpu_delay_total),       PLACE(blkio_delay_total),
                             PLACE(swapin_delay_total),    PLACE(freepages_delay_total),
                             PLACE(thrashing_delay_total), PLACE(compact_delay_total)};
    struct buffer bytes = {0};
    for (size_t at = 0; at < (version < 12 ? PLACE(ac_tgid) : sizeof stats); at += 8) {
        buffer_add(&bytes, (const char *)&stats + at, 8);
        array_each(delay, delays)
            buffer_repeat(&bytes, 'x', version == 15 && *delay == at ? 16 : 0);
    }
    buffer_repeat(&bytes, 'x', version > 15 ? 200 : 0);
    return bytes;
}

TEST(every_version_is_read_at_its_own_offsets)
{
    for (uint16_t version = 8; version <= 18; version++) {
        struct buffer bytes = record_of_version(version);
        struct exit_record record;
        assert_true(parse_taskstats(bytes.bytes, bytes.length, 10 * SECOND, &record));
        assert_int_equal(record.pid, version >= 12 ? 42 : 0);
        assert_int_equal(record.is_last, version >= 12);
        assert_int_equal(record.start_ns, (version >= 12 ? 7 : 9) * SECOND);
        assert_true(record.tid == 43 && record.ppid == 41 && record.uid == 1000);
        assert_true(record.status == 139 && record.nice == -5);
        assert_string_equal(record.name, "cc1");
        struct exit_usage usage = {22, 11, 55, 66, 33, 44};
        assert_memory_equal(&record.usage, &usage, sizeof usage);
        assert_false(parse_taskstats(bytes.bytes, 200, 10 * SECOND, &record));
        buffer_free(&bytes);
    }
}
#else
TEST(every_version_is_read_at_its_own_offsets)
{
    print_message("# needs the kernel headers of Linux 5.19 or later, but not 6.14\n");
    skip();
}
#endif

RUN_TESTS(T(every_version_is_read_at_its_own_offsets))
