/* Tests how findings and events are joined into incidents, in made-up time. */
#include "../standins/stage.h"
#include "findings/engine.h"
#include "findings/incidents/incidents.h"
#include "query/stack_labels.h"
#include "unit.h"
#include "util/clock.h"

#define GIB 1073741824.0
#define LAUNCHER 500
#define MOST_ENDED 16

static struct stage stage;
static struct rule_engine *engine;
static struct incidents *incidents;
static struct snapshot *evaluated;
static struct table *table;
static int event_count, ended[MOST_ENDED], ended_count;
static int64_t began_ns;

static struct actor actor(const char *name, uint64_t id)
{
    return (struct actor){&stage, name, id};
}

static void run(int seconds)
{
    while (seconds--) {
        stage_step(&stage, SECOND);
        if (!event_count)
            snapshot_drop(stage.now, schema_slot(stage.schema, "events"));
        snapshot_unref(evaluated);
        rules_evaluate(engine, evaluated = snapshot_copy(stage.now));
        incidents_add(incidents, stage.now->sequence, evaluated);
        for (; event_count; event_count--)
            stage_remove(actor("events", (uint64_t)event_count));
        while (ended_count)
            stage_remove(actor("processes", (uint64_t)ended[--ended_count]));
    }
}

static int set_up(void **unused)
{
    stage_open(&stage);
    engine = rule_engine_new(&(struct thresholds){0});
    incidents = incidents_new(stage.schema, NULL);
    evaluated = NULL;
    table = NULL;
    began_ns = stage.now->wall_ns;
    SET(actor("system", 0), "cpu_count", 2.0, "memory_total_bytes", 512 * GIB,
        "memory_available_bytes", 400 * GIB);
    return 0;
}

static int tear_down(void **unused)
{
    table_unref(table);
    incidents_free(incidents);
    rule_engine_free(engine);
    snapshot_unref(evaluated);
    stage_close(&stage);
    return 0;
}

/* The sentences so far, one on each line. */
static const char *sentences(void)
{
    static char all[4096];
    table_unref(table);
    table = incidents_table(incidents);
    all[0] = '\0';
    vector_each(row, &table->rows)
        format_into(all + strlen(all), sizeof all - strlen(all), "%s%s", *all ? "\n" : "",
                    row_string(*row, INCIDENT_TEXT));
    return all;
}

#define EXPECT(text) assert_string_equal(sentences(), text)

/* `path` is "/" and the container's name, or "/" alone for no container. */
static struct actor place(struct actor who, const char *path)
{
    stage_name(who, equals(who.table, "cgroups") ? "path" : "cgroup", path);
    return stage_name(who, "container", path[1] ? path + 1 : NULL);
}

static struct actor cgroup(const char *path)
{
    return place(actor("cgroups", hash_string(path)), path);
}

static struct actor event(const char *kind, const char *severity, const char *subject,
                          const char *path, const char *text)
{
    struct actor made = place(actor("events", (uint64_t)++event_count), path);
    stage_name(made, "kind", kind);
    stage_name(made, "severity", severity);
    stage_name(made, "subject", subject);
    return stage_name(made, "text", text);
}

static struct actor process(int pid, const char *title, const char *path)
{
    struct actor made = SET(actor("processes", (uint64_t)pid), "pid", (double)pid, "ppid", 1.0,
                            "rss_bytes", GIB, "age_seconds", (double)stage.now->time_ns);
    stage_name(made, "state", "S");
    stage_name(made, "title", title);
    return place(made, path);
}

/* Ends a process in the next sample. With a severity, an event tells of it. */
static void end(int pid, int status, const char *signal, const char *severity, const char *path)
{
    struct actor dead = SET(actor("processes", (uint64_t)pid), "exit_status", (double)status,
                            "rss_bytes", 0.0, "ended", (double)(stage.now->time_ns + SECOND));
    stage_name(stage_name(dead, "state", "X"), "exit_signal", signal);
    ended[ended_count++] = pid;
    if (severity)
        SET(event("exit", severity, "python", path, "it ended"), "pid", (double)pid);
}

static void start_ranks(int count)
{
    for (int rank = 0; rank < count; rank++)
        SET(process(600 + rank, "train.py", "/train"), "rank", (double)rank, "ppid",
            (double)LAUNCHER, "launcher_pid", (double)LAUNCHER);
}

static void use_memory(double gibs)
{
    SET(cgroup("/train"), "memory_bytes", gibs * GIB, "anonymous_bytes", gibs * GIB,
        "memory_limit_bytes", 64 * GIB);
}

static struct actor oom_event(void)
{
    return event("oom_kill", "critical", "train", "/train", "the kernel killed a process");
}

static int seconds_at(size_t row, int column)
{
    const struct row *incident = table->rows.items[row];
    int64_t wall_ns = column < 0 ? incident_start_ns(incident) : row_number(incident, column);
    return (int)((wall_ns - began_ns) / SECOND);
}

TEST(a_leak_its_kill_and_the_other_ranks_are_one_incident)
{
    start_ranks(8);
    for (int second = 0; second < 4000; second++) {
        use_memory(second < 12 ? second : second < 1400 ? 12.5 : 12.5 + (second - 1400) / 50.5);
        run(1);
    }
    end(603, 137, "SIGKILL", NULL, "/train");
    SET(oom_event(), "pid", 603.0);
    use_memory(7);
    run(30);
    for (int rank = 0; rank < 8; rank++)
        if (rank != 3)
            end(600 + rank, rank ? 143 : 1, rank ? "SIGTERM" : NULL, rank ? "notice" : "warning",
                "/train");
    run(1);
    event("container_stop", "notice", "train", "/train", "container train stopped");
    run(2000);
    EXPECT("train grew from 14.0 GiB to its limit of 64.0 GiB, and the kernel killed train.py "
           "(rank 3, pid 603); its 7 other ranks ended within 30 seconds; the container stopped");
    assert_in_range(seconds_at(0, -1), 1400, 1500);
    assert_int_equal(seconds_at(0, INCIDENT_MOMENT_NS), 4001);
    assert_int_equal(seconds_at(0, INCIDENT_END_NS), 4032);
    assert_int_equal(incident_severity(table->rows.items[0]), SEVERITY_CRITICAL);
}

TEST(memory_that_rose_long_ago_is_no_leak)
{
    process(600, "db", "/train");
    for (int second = 0; second < 600; second++) {
        use_memory(MIN(second * 10, 50));
        run(1);
    }
    end(600, 137, "SIGKILL", NULL, "/train");
    SET(oom_event(), "pid", 600.0);
    run(1);
    EXPECT("the kernel killed db (pid 600) in train for lack of memory, at a limit of 64.0 GiB");
    assert_int_equal(seconds_at(0, -1), 601);
}

TEST(the_place_where_a_victim_was_last_seen_has_its_age)
{
    process(600, "db", "/train");
    struct actor thread = SET(actor("thread_stacks", 600), "pid", 600.0, "tid", 600.0);
    stage_name(thread, "stack", "main (db.py:9);load (db.py:4)");
    run(5);
    stage_remove(thread);
    run(41);
    end(600, 139, "SIGSEGV", "critical", "/train");
    run(1);
    EXPECT("db (pid 600) in train crashed with SIGSEGV after 47 seconds, last seen in load "
           "(db.py:4) 42 seconds earlier");
}

static void kill_two_ranks(double first_gibs)
{
    use_memory(1);
    start_ranks(2);
    SET(actor("processes", 601), "rss_bytes", first_gibs * GIB);
    run(20);
    end(600, 137, "SIGKILL", "warning", "/train");
    end(601, 137, "SIGKILL", "warning", "/train");
    oom_event();
    run(1);
}

TEST(of_several_killed_the_far_largest_is_the_probable_victim)
{
    kill_two_ranks(50);
    EXPECT("the kernel killed a process, probably train.py (rank 1, pid 601) in train for lack of "
           "memory, at a limit of 64.0 GiB; its other rank ended with it");
}

TEST(of_several_killed_alike_none_is_blamed)
{
    kill_two_ranks(1.5);
    EXPECT("the kernel killed a process; 2 processes ended");
    assert_false(row_has(table->rows.items[0], INCIDENT_PID));
    assert_string_equal(row_string(table->rows.items[0], INCIDENT_EVIDENCE), "cgroups");
}

TEST(ranks_that_outlive_a_crash_are_mentioned)
{
    start_ranks(4);
    run(99);
    end(602, 139, "SIGSEGV", "critical", "/train");
    run(70);
    EXPECT("train.py (rank 2, pid 602) in train crashed with SIGSEGV after 2 minutes; its 3 other "
           "ranks kept running");
}

static void run_container(const char *path, int pid, int status)
{
    event("container_start", "notice", path + 1, path, "started");
    process(pid, "load.py", path);
    run(4);
    end(pid, status, NULL, NULL, path);
    event("container_stop", "notice", path + 1, path, "stopped");
    run(10);
}

TEST(a_restart_loop_is_one_incident_and_routine_runs_are_none)
{
    for (int round = 0; round < 12; round++) {
        run_container("/etl", 700 + round, 1);
        run_container("/cron", 800 + round, 0);
    }
    run_container("/once", 900, 1);
    run(700);
    EXPECT("etl restarted 11 times: load.py failed 12 times, each time with status 1 after about "
           "5 seconds; then it stayed stopped");
    assert_string_equal(row_string(table->rows.items[0], INCIDENT_KIND), "restart_loop");
}

TEST(a_failure_counts_if_its_zombie_is_reaped_in_a_later_sample)
{
    for (int pid = 700; pid < 703; pid++) {
        event("container_start", "notice", "etl", "/etl", "started");
        struct actor loader = process(pid, "load.py", "/etl");
        run(4);
        end(pid, 1, NULL, NULL, "/etl");
        stage_name(loader, "state", "Z");
        run(1);
        event("container_stop", "notice", "etl", "/etl", "stopped");
        run(10);
    }
    EXPECT("etl restarted 2 times: load.py failed 3 times, each time with status 1 after about "
           "5 seconds");
}

TEST(unrelated_things_at_one_time_stay_apart)
{
    process(600, "a.py", "/");
    process(601, "b.py", "/");
    process(602, "web", "/web");
    process(603, "asked", "/");
    SET(cgroup("/web"), "cpu_percent", 400.0, "cpu_limit_percent", 400.0, "throttled_percent",
        96.0);
    run(19);
    end(600, 139, "SIGSEGV", "critical", "/");
    end(601, 2, NULL, "warning", "/");
    end(602, 3, NULL, "warning", "/web");
    end(603, 143, "SIGTERM", "notice", "/");
    run(1);
    sentences();
    assert_int_equal(table->rows.count, 4);
    assert_string_equal(row_string(table->rows.items[0], INCIDENT_KIND), "cpu_throttled");
    assert_false(row_has(table->rows.items[0], INCIDENT_ENDED));
}

TEST(a_stall_that_names_one_rank_is_joined_with_the_death_of_another)
{
    for (int rank = 0; rank < 2; rank++)
        SET(process(600 + rank, "train.py", "/"), "rank", (double)rank, "ppid", (double)LAUNCHER,
            "launcher_pid", (double)LAUNCHER);
    run(20);
    SET(event("job_stalled", "critical", "train.py", "/", "train.py hangs"), "pid", 601.0);
    run(9);
    end(600, 1, NULL, "warning", "/");
    run(1);
    EXPECT("train.py hangs; then train.py (rank 0, pid 600) failed with status 1 after 30 seconds");
}

TEST(a_chain_of_parents_fails_as_one)
{
    process(600, "make", "/");
    SET(process(601, "sh", "/"), "ppid", 600.0);
    SET(process(602, "cc", "/"), "ppid", 601.0);
    run(19);
    for (int pid = 602; pid >= 600; pid--) {
        end(pid, 2, NULL, "warning", "/");
        run(1);
    }
    EXPECT("cc (pid 602) failed with status 2 after 20 seconds; 2 other processes ended with it");
}

TEST(one_program_that_is_killed_in_many_processes_is_one_incident)
{
    for (int pid = 600; pid < 605; pid++)
        process(pid, "worker.py", "/");
    run(20);
    for (int pid = 600; pid < 605; pid++)
        end(pid, 137, "SIGKILL", "warning", "/");
    run(2);
    EXPECT("worker.py (pid 600) was killed by SIGKILL after 21 seconds; 4 other processes ended "
           "with it");
}

TEST(the_frame_that_is_named_is_in_the_programs_own_code)
{
    static const char *const cases[][2] = {
        {"<module> (/a/t.py:9);step (/a/m.py:3);relu (torch/f.py:1);memcpy", "step (m.py:3)"},
        {"<module> (t.py:9);step (t.py:3);Event.wait (threading.py:1)", "step (t.py:3)"},
        {"_run_code (runpy.py:8);<module> (vllm/a.py:2);serve (vllm/b.py:5)", "serve (b.py:5)"},
        {"<module> (<string>:1);_load (<frozen importlib._bootstrap>:5)", "<module> (<string>:1)"},
        {"main;grow", "grow"},
    };
    array_each(each, cases) {
        struct buffer frame = {0};
        stack_label_own_frame(&frame, (*each)[0]);
        assert_string_equal(frame.bytes, (*each)[1]);
        buffer_free(&frame);
    }
}

TEST(a_finding_that_comes_and_goes_is_one_incident)
{
    for (int round = 0; round < 6; round++) {
        SET(cgroup("/web"), "cpu_percent", 400.0, "cpu_limit_percent", 400.0, "throttled_percent",
            round % 2 ? 0.0 : 96.0);
        run(60);
    }
    EXPECT("web is throttled in 96% of scheduler periods by its limit of 4 CPUs (seen 3 times)");
    assert_int_equal(seconds_at(0, INCIDENT_END_NS), 300);
}

TEST(a_finding_that_a_listed_one_explains_is_no_incident)
{
    struct actor search =
        SET(cgroup("/search"), "memory_limit_bytes", 4 * GIB, "memory_bytes", GIB / 2,
            "anonymous_bytes", GIB / 2, "cache_bytes", 3.5 * GIB, "refault_bytes_per_second", GIB,
            "io_pressure_percent", 1.0, "memory_pressure_percent", 15.0);
    run(60);
    SET(search, "io_pressure_percent", 90.0, "read_limit_bytes_per_second", GIB,
        "read_bytes_per_second", GIB);
    run(120);
    bool has_stall = false;
    vector_each(finding, &snapshot_table(evaluated, "findings")->rows)
        has_stall |= equals(row_string(*finding, FINDING_KIND), "io_stalled");
    assert_true(has_stall);
    assert_non_null(strstr(sentences(), "search rereads"));
    assert_int_equal(table->rows.count, 1);
}

TEST(a_card_fault_is_joined_with_the_death_of_its_holder)
{
    process(600, "serve", "/llm");
    process(601, "other", "/web");
    run(20);
    stage_name(event("accelerator_fault", "critical", "0000:41:00.0", "/llm", "GPU 7 has a fault"),
               "container", NULL);
    run(9);
    end(600, 1, NULL, "warning", "/llm");
    end(601, 1, NULL, "warning", "/web");
    run(20);
    event("accelerator_recovered", "notice", "0000:41:00.0", "/", "GPU 7 is available again");
    event("accelerator_added", "notice", "0000:42:00.0", "/", "GPU 8 appeared");
    run(1);
    EXPECT("GPU 7 has a fault; then serve (pid 600) in llm failed with status 1 after 30 seconds; "
           "then GPU 7 is available again\n"
           "other (pid 601) in web failed with status 1 after 30 seconds");
}

TEST(a_reboot_is_an_incident_and_ends_the_findings)
{
    stage.now->boot_id = text_from("first");
    SET(cgroup("/web"), "cpu_percent", 400.0, "cpu_limit_percent", 400.0, "throttled_percent",
        96.0);
    run(20);
    stage_remove(cgroup("/web"));
    text_assign(&stage.now->boot_id, "second");
    stage.now->wall_ns += 299 * SECOND;
    SET(actor("system", 0), "uptime_seconds", (double)(stage.now->time_ns - 59 * SECOND));
    run(1);
    assert_non_null(strstr(sentences(), "\nthe machine was restarted; it booted 4m"));
    assert_int_equal(seconds_at(0, INCIDENT_END_NS), 20);
}

TEST(too_many_incidents_lose_the_least_serious_with_a_reason)
{
    static char names[3 * INCIDENT_LIMIT][16];
    event("accelerator_lost", "critical", "first", "/", "the first");
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        event("accelerator_stale", "warning", FORMAT(names[i], "%zu", i), "/", "stale");
        run(1);
    }
    assert_true(starts_with(sentences(), "the first\n"));
    assert_int_equal(table->rows.count, INCIDENT_LIMIT);
    assert_string_equal(table_reason_sentence(table, WHOLE_TABLE),
                        "only the 1000 most serious of 3001 incidents are listed");
}

#define S(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

RUN_TESTS(S(a_leak_its_kill_and_the_other_ranks_are_one_incident),
          S(memory_that_rose_long_ago_is_no_leak),
          S(the_place_where_a_victim_was_last_seen_has_its_age),
          S(of_several_killed_the_far_largest_is_the_probable_victim),
          S(of_several_killed_alike_none_is_blamed), S(ranks_that_outlive_a_crash_are_mentioned),
          S(a_restart_loop_is_one_incident_and_routine_runs_are_none),
          S(a_failure_counts_if_its_zombie_is_reaped_in_a_later_sample),
          S(unrelated_things_at_one_time_stay_apart),
          S(a_stall_that_names_one_rank_is_joined_with_the_death_of_another),
          S(a_chain_of_parents_fails_as_one),
          S(one_program_that_is_killed_in_many_processes_is_one_incident),
          S(the_frame_that_is_named_is_in_the_programs_own_code),
          S(a_finding_that_comes_and_goes_is_one_incident),
          S(a_finding_that_a_listed_one_explains_is_no_incident),
          S(a_card_fault_is_joined_with_the_death_of_its_holder),
          S(a_reboot_is_an_incident_and_ends_the_findings),
          S(too_many_incidents_lose_the_least_serious_with_a_reason))
