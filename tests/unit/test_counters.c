/* Making up for multiplexing, on readings that no machine here can be made to give. */
#include "backends/pmu/counter_group.h"
#include "tests/unit/unit.h"
#include "util/clock.h"

static struct pmu_event event;
static const event_group group = {&event, 1};

static struct probe probe(int place, uint64_t enabled_ms, uint64_t running_ms, uint64_t count)
{
    struct tally risen = {1, enabled_ms * MILLISECOND, running_ms * MILLISECOND, {count}};
    return (struct probe){place, .socket = place / 2, .risen = risen, .has_risen = true};
}

static struct reading sum(enum reach reach, struct probe *probes, size_t count, struct part part)
{
    return meter_sum(&(struct meter){&group, reach, {probes, count}, .span_ns = SECOND}, part);
}

#define SUM(reach, probes, ...) sum(reach, probes, COUNT_OF(probes), (struct part){__VA_ARGS__})

TEST(each_cpu_is_scaled_by_its_own_share)
{
    struct probe cpus[] = {probe(0, 1000, 100, 50), probe(1, 1000, 1000, 7),
                           probe(2, 1000, 500, 1)};
    assert_int_equal(SUM(MACHINE, cpus, EVERYWHERE).counts[0], 509);
    assert_int_equal(SUM(MACHINE, cpus, ON_SOCKET, 0).counts[0], 507);
    assert_int_equal(SUM(MACHINE, cpus, ON_CPU, 2).counts[0], 2);
    assert_float_equal(SUM(MACHINE, cpus, ON_SOCKET, 0).running_share, 0.55, 1e-6);
    assert_false(SUM(MACHINE, cpus, ON_CPU, 3).known);
}

TEST(a_cpu_that_was_not_counted_spoils_only_the_sums_that_it_is_in)
{
    struct probe cpus[] = {probe(0, 1000, 1000, 5), probe(2, 1000, 0, 0)};
    assert_false(SUM(MACHINE, cpus, EVERYWHERE).known);
    assert_true(SUM(MACHINE, cpus, ON_SOCKET, 0).known);
    cpus[0].has_risen = false;
    assert_false(SUM(MACHINE, cpus, ON_SOCKET, 0).known);
}

TEST(a_thread_that_got_no_turn_is_taken_to_be_like_the_others)
{
    struct probe threads[] = {probe(7, 800, 400, 400), probe(8, 200, 0, 0), probe(9, 0, 0, 0)};
    struct reading reading = SUM(PROCESS, threads, EVERYWHERE);
    assert_true(reading.known);
    assert_int_equal(reading.counts[0], 1000);
    assert_float_equal(reading.running_share, 0.4, 1e-6);
}

TEST(idle_is_zero_but_starved_is_unknown)
{
    struct probe idle[] = {probe(7, 0, 0, 0)}, starved[] = {probe(7, 500, 0, 0)};
    assert_true(SUM(PROCESS, idle, EVERYWHERE).known);
    assert_false(SUM(PROCESS, starved, EVERYWHERE).known);
}

TEST(an_event_of_one_core_type_is_not_scaled_for_a_process)
{
    struct probe thread[] = {probe(7, 1000, 250, 100)};
    event.on_some_cores = true;
    struct reading reading = SUM(PROCESS, thread, EVERYWHERE);
    event.on_some_cores = false;
    assert_int_equal(reading.counts[0], 100);
}

RUN_TESTS(T(each_cpu_is_scaled_by_its_own_share),
          T(a_cpu_that_was_not_counted_spoils_only_the_sums_that_it_is_in),
          T(a_thread_that_got_no_turn_is_taken_to_be_like_the_others),
          T(idle_is_zero_but_starved_is_unknown),
          T(an_event_of_one_core_type_is_not_scaled_for_a_process))
