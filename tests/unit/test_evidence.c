/* When stacks are taken unasked, and the limits on their cost and size. */
#include "../standins/stage.h"
#include "backends/trace/threads/evidence.h"
#include "unit.h"

#define LIMIT 1e9
#define LARGEST_PID 5000001

static struct stage stage;
static struct evidence evidence;
static struct sample_context ctx;
static struct actor container;

static void add_process(int pid, double rss_bytes)
{
    struct actor process = {&stage, "processes", (uint64_t)pid};
    SET(process, "pid", (double)pid, "rss_bytes", rss_bytes);
    stage_name(stage_name(process, "cgroup", "/train"), "cgroup_paths", "/train");
}

static int set_up(void **unused)
{
    static const struct sysroot root;
    static const struct filter everything;
    static const struct collect_config collect = {&everything};
    stage_open(&stage);
    evidence = (struct evidence){0};
    ctx = (struct sample_context){&root, .collect = &collect};
    container =
        stage_name((struct actor){&stage, "cgroups", hash_string("/train")}, "path", "/train");
    SET(container, "memory_limit_bytes", LIMIT);
    add_process(LARGEST_PID, LIMIT / 2);
    add_process(LARGEST_PID + 1, LIMIT / 100);
    return 0;
}

static int tear_down(void **unused)
{
    evidence_free(&evidence);
    stage_close(&stage);
    return 0;
}

/* Takes one sample, and returns whether stacks are to be read. */
static bool reads_at(double percent)
{
    suspect_vector suspects = {0};
    SET(container, "anonymous_bytes", percent * LIMIT / 100);
    stage_step(&stage, SECOND);
    ctx.snapshot = stage.now;
    evidence_choose(&evidence, &ctx, &suspects);
    bool reads = suspects.count;
    assert_true(!reads || (suspects.count == 1 && suspects.items->process.id == LARGEST_PID));
    vector_free(&suspects);
    return reads;
}

static void keep(int pid, size_t stack_bytes, int64_t cpu_ns)
{
    struct process_stacks stacks = {.cpu_ns = cpu_ns};
    char *stack = memset(xcalloc(stack_bytes + 1, 1), 'f', stack_bytes);
    vector_push(&stacks.threads, (struct thread_stack){pid, 'S', .stack = stack});
    evidence_keep(&evidence, &ctx, (struct suspect){{(uint64_t)pid}}, &stacks, stage.now->time_ns);
    process_stacks_free(&stacks);
}

TEST(a_slow_leak_is_read_at_each_second_percent_from_90)
{
    for (int percent = 1; percent <= 99; percent++)
        assert_int_equal(reads_at(percent), percent >= 90 && percent % 2 == 0);
}

TEST(a_quick_leak_is_read_before_it_reaches_90_percent)
{
    assert_false(reads_at(10) || reads_at(35));
    assert_true(reads_at(60));
}

TEST(a_model_that_loads_is_not_read)
{
    for (int sample = 0; sample < 100; sample++)
        assert_false(reads_at(MIN(2.4 * sample, 72)));
}

TEST(memory_that_swings_is_read_once)
{
    int readings = 0;
    for (int sample = 0; sample < 200; sample++)
        readings += reads_at(sample % 2 ? 93 : 40);
    assert_int_equal(readings, 1);
}

TEST(the_allowance_is_a_500th_of_the_time)
{
    reads_at(80);
    keep(LARGEST_PID, 1, 2 * SECOND);
    assert_false(reads_at(95));
    evidence.repaid_ns -= 200 * SECOND;
    assert_false(reads_at(96));
    evidence.repaid_ns -= 100 * SECOND;
    assert_true(reads_at(97));
}

TEST(the_oldest_stacks_make_room)
{
    reads_at(1);
    for (int pid = 1; pid <= 100; pid++)
        keep(pid, 10, 0);
    assert_int_equal(evidence.kept.count, 64);
    for (int pid = 101; pid <= 105; pid++)
        keep(pid, 1 << 20, 0);
    keep(106, 3 << 20, 0);
    assert_int_equal(evidence.kept.count, 2);
    assert_int_equal(evidence.kept.items->suspect.process.id, 104);
    assert_true(evidence_expire(&evidence, &ctx)); /* these processes do not exist */
    assert_int_equal(evidence.kept.count, 0);
}

#define S(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
RUN_TESTS(S(a_slow_leak_is_read_at_each_second_percent_from_90),
          S(a_quick_leak_is_read_before_it_reaches_90_percent), S(a_model_that_loads_is_not_read),
          S(memory_that_swings_is_read_once), S(the_allowance_is_a_500th_of_the_time),
          S(the_oldest_stacks_make_room))
