/* Scaling for multiplexing, with counts that a test cannot get from a real machine. */
#include "backends/pmu/counter_group.h"
#include "tests/unit/unit.h"
#include "util/clock.h"
#include "util/old_linux.h"

static struct pmu_event event;
static const event_group group = {&event, 1};

static struct group_instance make_instance(int cpu_or_tid, uint64_t enabled_ms, uint64_t running_ms,
                                           uint64_t count)
{
    struct raw_counts delta = {1, enabled_ms * MILLISECOND, running_ms * MILLISECOND, {count}};
    return (struct group_instance){cpu_or_tid, .socket = cpu_or_tid / 2, .delta = delta,
                                   .has_delta = true};
}

static struct group_sum sum_of(enum target_kind kind, struct group_instance *instances,
                               size_t count, struct cpu_subset subset)
{
    return counter_group_sum(
        &(struct counter_group){&group, kind, {instances, count}, .span_ns = SECOND}, subset);
}

#define SUM(kind, instances, ...) \
    sum_of(kind, instances, COUNT_OF(instances), (struct cpu_subset){__VA_ARGS__})

/* Only the headers of Linux 5.13 and later have a name for the bit to compare with. */
TEST(inherit_thread_is_set_where_the_kernel_expects_it)
{
#ifdef PERF_ATTR_SIZE_VER7
    const struct perf_event_attr without = {.inherit = 1, .build_id = 1, .remove_on_exec = 1};
    struct perf_event_attr with = without, attr = without;
    with.inherit_thread = 1;
    perf_set_inherit_thread(&attr, true);
    assert_memory_equal(&attr, &with, sizeof attr);
    perf_set_inherit_thread(&attr, false);
    assert_memory_equal(&attr, &without, sizeof attr);
#else
    print_message("# needs the kernel headers of Linux 5.13 or later\n");
    skip();
#endif
}

TEST(each_cpu_is_scaled_by_its_own_share)
{
    struct group_instance cpus[] = {make_instance(0, 1000, 100, 50),
                                    make_instance(1, 1000, 1000, 7),
                                    make_instance(2, 1000, 500, 1)};
    assert_int_equal(SUM(TARGET_SYSTEM, cpus, SUBSET_ALL).counts[0], 509);
    assert_int_equal(SUM(TARGET_SYSTEM, cpus, SUBSET_SOCKET, 0).counts[0], 507);
    assert_int_equal(SUM(TARGET_SYSTEM, cpus, SUBSET_CPU, 2).counts[0], 2);
    assert_float_equal(SUM(TARGET_SYSTEM, cpus, SUBSET_SOCKET, 0).running_share, 0.55, 1e-6);
    assert_false(SUM(TARGET_SYSTEM, cpus, SUBSET_CPU, 3).known);
}

TEST(an_uncounted_cpu_makes_only_its_own_sums_unknown)
{
    struct group_instance cpus[] = {make_instance(0, 1000, 1000, 5), make_instance(2, 1000, 0, 0)};
    assert_false(SUM(TARGET_SYSTEM, cpus, SUBSET_ALL).known);
    assert_true(SUM(TARGET_SYSTEM, cpus, SUBSET_SOCKET, 0).known);
    cpus[0].has_delta = false;
    assert_false(SUM(TARGET_SYSTEM, cpus, SUBSET_SOCKET, 0).known);
}

TEST(an_unscheduled_thread_is_estimated_from_the_others)
{
    struct group_instance threads[] = {make_instance(7, 800, 400, 400), make_instance(8, 200, 0, 0),
                                       make_instance(9, 0, 0, 0)};
    struct group_sum sum = SUM(TARGET_PROCESS, threads, SUBSET_ALL);
    assert_true(sum.known);
    assert_int_equal(sum.counts[0], 1000);
    assert_float_equal(sum.running_share, 0.4, 1e-6);
}

TEST(idle_is_zero_but_starved_is_unknown)
{
    struct group_instance idle[] = {make_instance(7, 0, 0, 0)},
                          starved[] = {make_instance(7, 500, 0, 0)};
    assert_true(SUM(TARGET_PROCESS, idle, SUBSET_ALL).known);
    assert_false(SUM(TARGET_PROCESS, starved, SUBSET_ALL).known);
}

TEST(an_event_of_one_core_type_is_not_scaled_for_a_process)
{
    struct group_instance thread[] = {make_instance(7, 1000, 250, 100)};
    event.on_some_cores = true;
    struct group_sum sum = SUM(TARGET_PROCESS, thread, SUBSET_ALL);
    event.on_some_cores = false;
    assert_int_equal(sum.counts[0], 100);
}

RUN_TESTS(T(inherit_thread_is_set_where_the_kernel_expects_it),
          T(each_cpu_is_scaled_by_its_own_share),
          T(an_uncounted_cpu_makes_only_its_own_sums_unknown),
          T(an_unscheduled_thread_is_estimated_from_the_others),
          T(idle_is_zero_but_starved_is_unknown),
          T(an_event_of_one_core_type_is_not_scaled_for_a_process))
