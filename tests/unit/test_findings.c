/*
 * Tests the rule engine, and the rules on generated snapshots: faults that a test cannot really
 * cause, and healthy states that look like faults.
 */
#include <ctype.h>

#include "../standins/stage.h"
#include "findings/engine.h"
#include "findings/replay.h"
#include "findings/rule_api.h"
#include "log/rewind.h"
#include "output/report/chrome_trace.h"
#include "output/report/report.h"
#include "unit.h"

#define MIB 1048576.0
#define GIB (1024 * MIB)
#define CARD 0x4100

static struct stage stage;
static struct thresholds thresholds;
static struct rule_engine *engine;
static struct snapshot *evaluated;
static struct rewind recording; /* the samples without their findings */
static struct actor machine;
static int starts, ends;
static int64_t interval_ns;

static struct actor actor(const char *table, uint64_t id)
{
    return (struct actor){&stage, table, id};
}

static int set_up(void **unused)
{
    stage_open(&stage);
    thresholds = (struct thresholds){0};
    engine = NULL;
    evaluated = NULL;
    starts = ends = 0;
    interval_ns = SECOND;
    rewind_init(&recording, stage.schema, &(struct filter){0}, 64 << 20);
    machine = SET(actor("system", 0), "cpu_count", 2.0, "cpu_percent", 3.0, "memory_total_bytes",
                  16 * GIB, "memory_available_bytes", 12 * GIB);
    return 0;
}

static int tear_down(void **unused)
{
    rule_engine_free(engine);
    snapshot_unref(evaluated);
    rewind_free(&recording);
    stage_close(&stage);
    return 0;
}

static void run(int samples)
{
    if (!engine) {
        engine = rule_engine_new(&thresholds);
        stage_step(&stage, interval_ns);
    }
    while (samples--) {
        stage_step(&stage, interval_ns);
        rewind_add(&recording, stage.now);
        snapshot_unref(evaluated);
        rules_evaluate(engine, evaluated = snapshot_copy(stage.now));
        vector_each(change, &snapshot_table(evaluated, "finding_changes")->rows)
            ++*(row_has(*change, FINDING_ENDED) ? &ends : &starts);
    }
}

/* Gives "kind subject: text" for each finding that passes the filter, in no particular order. */
static const char *findings_text_in(const struct snapshot *snapshot, const struct filter *filter)
{
    static char all[8192];
    struct compiled_filter compiled;
    filter_compile(&compiled, filter, snapshot, schema_relation(snapshot->schema, "findings"));
    all[0] = '\0';
    vector_each(row, &snapshot_table(snapshot, "findings")->rows)
        if (filter_match(&compiled, (struct row_pair){*row}))
            format_into(all + strlen(all), sizeof all - strlen(all), "%s%s %s: %s",
                        *all ? "\n" : "", row_string(*row, FINDING_KIND),
                        row_string(*row, FINDING_SUBJECT), row_string(*row, FINDING_TEXT));
    compiled_filter_free(&compiled);
    return all;
}

static const char *findings_text(void)
{
    return findings_text_in(evaluated, &(struct filter){0});
}

static const struct row *finding_of(const char *kind)
{
    vector_each(row, &snapshot_table(evaluated, "findings")->rows)
        if (equals(row_string(*row, FINDING_KIND), kind))
            return *row;
    return NULL;
}

static const char *cause_of(const char *kind)
{
    const struct row *finding = finding_of(kind);
    return finding ? row_string(finding, FINDING_EXPLAINED_BY) : "no such finding";
}

#define EXPECT_FINDINGS(samples, text) (run(samples), assert_string_equal(findings_text(), text))
#define EXPECT_NO_FINDING(samples) (run(samples), assert_int_equal(starts, 0))

static struct actor cgroup(const char *path, const char *container)
{
    return stage_name(stage_name(actor("cgroups", hash_string(path)), "path", path), "container",
                      container);
}

static struct actor process(int pid, const char *name, const char *path, const char *container)
{
    struct actor made = SET(actor("processes", (uint64_t)pid), "pid", (double)pid, "threads", 1.0,
                            "cpu_percent", 0.0, "last_cpu", 0.0, "uid", 1000.0);
    stage_name(made, "name", name);
    stage_name(made, "state", "S");
    stage_name(made, "cgroup", path);
    stage_name(made, "cgroup_paths", path);
    stage_name(made, "container_path", container ? path : NULL);
    return stage_name(made, "container", container);
}

static struct actor throttled_job(void)
{
    return SET(cgroup("/pod/train", "train-7b"), "cpu_percent", 400.0, "cpu_limit_percent", 400.0,
               "throttled_percent", 96.0);
}

#define THROTTLED                                                                                  \
    "cpu_throttled train-7b: train-7b is throttled in 96% of scheduler periods by its limit of 4 " \
    "CPUs"

static struct actor held_card(double busy)
{
    process(700, "python", "/pod/train", "train-7b");
    stage_name(SET(actor("accelerator_clients", CARD), "pid", 700.0, "memory_bytes", 60 * GIB),
               "container", "train-7b");
    return stage_name(SET(actor("accelerators", CARD), "index", 7.0, "busy_percent", busy),
                      "bus_id", "0000:41:00.0");
}

TEST(a_condition_must_last_to_appear_and_stay_away_to_go)
{
    struct actor job = throttled_job();
    EXPECT_NO_FINDING(2);
    EXPECT_FINDINGS(1, THROTTLED);
    SET(job, "throttled_percent", 0.0);
    EXPECT_FINDINGS(9, THROTTLED);
    SET(job, "throttled_percent", 96.0);
    run(1);
    SET(job, "throttled_percent", 0.0);
    EXPECT_FINDINGS(9, THROTTLED);
    EXPECT_FINDINGS(1, "");
    assert_true(starts == 1 && ends == 1);
    const struct row *ended = snapshot_table(evaluated, "finding_changes")->rows.items[0];
    assert_string_equal(row_string(ended, FINDING_STARTED), "2027-01-15T08:00:01.000Z");
    assert_string_equal(row_string(ended, FINDING_ENDED), "2027-01-15T08:00:14.000Z");
}

TEST(bursts_are_no_finding_at_any_interval)
{
    struct actor job = throttled_job();
    interval_ns = 100 * MILLISECOND;
    for (int i = 0; i < 30; i++) {
        SET(job, "throttled_percent", 96.0);
        run(10);
        SET(job, "throttled_percent", 0.0);
        run(30);
    }
    assert_int_equal(starts, 0);
    SET(job, "throttled_percent", 96.0);
    EXPECT_FINDINGS(45, THROTTLED);
}

TEST(one_long_interval_is_enough_for_a_rate_but_not_for_a_state)
{
    interval_ns = 60 * SECOND;
    throttled_job();
    stage_name(process(5, "rsync", "/", NULL), "state", "D");
    EXPECT_FINDINGS(1, THROTTLED);
}

TEST(a_finding_ends_with_its_subject)
{
    struct actor job = throttled_job();
    run(5);
    stage_remove(job);
    EXPECT_FINDINGS(1, "");
    assert_int_equal(ends, 1);
}

TEST(a_job_that_only_fills_its_quota_is_not_throttled)
{
    SET(throttled_job(), "throttled_time_percent", 1.5);
    SET(cgroup("/cron", NULL), "cpu_percent", 2.0, "cpu_limit_percent", 100.0, "throttled_percent",
        50.0);
    EXPECT_NO_FINDING(30);
}

TEST(an_inherited_limit_is_named_once)
{
    const char *paths[] = {"/pod", "/pod/train/inner", "/pod/pause"};
    throttled_job();
    array_each(path, paths)
        SET(cgroup(*path, path == paths + 2 ? "pause" : NULL), "cpu_percent",
            path == paths + 2 ? 0.0 : 400.0, "cpu_limit_percent", 400.0, "throttled_percent", 96.0);
    EXPECT_FINDINGS(5, THROTTLED);
}

TEST(a_pod_is_labelled_with_its_name)
{
    struct actor pod = cgroup("/kubepods/pod6aa2", NULL);
    struct actor api = stage_name(cgroup("/kubepods/pod6aa2/ee20", "api"), "pod", "web-0");
    SET(pod, "cpu_percent", 100.0, "cpu_limit_percent", 100.0, "throttled_percent", 60.0);
    EXPECT_FINDINGS(5, "cpu_throttled /kubepods/pod6aa2: pod web-0 is throttled in 60% of "
                       "scheduler periods by its limit of 1 CPU");

    stage_name(cgroup("/kubepods/pod6aa2/1f76", "db"), "pod", "another");
    EXPECT_FINDINGS(6, "cpu_throttled /kubepods/pod6aa2: /kubepods/pod6aa2 is throttled in 60% of "
                       "scheduler periods by its limit of 1 CPU");

    SET(pod, "throttled_percent", 0.0);
    SET(api, "cpu_percent", 50.0, "cpu_limit_percent", 50.0, "throttled_percent", 90.0);
    EXPECT_FINDINGS(12, "cpu_throttled api: api in pod web-0 is throttled in 90% of scheduler "
                        "periods by its limit of 0.5 CPUs");
}

#define API_WAITS "cpu_contention api: api waits for a CPU 40% of the time that it wants to run; "

TEST(contention_names_the_neighbour)
{
    SET(machine, "cpu_count", 224.0, "cpu_percent", 99.0);
    SET(actor("cpus", 0), "busy_percent", 100.0);
    cgroup("/api", "api");
    struct actor api =
        SET(process(1, "java", "/api", "api"), "cpu_percent", 60.0, "cpu_wait_percent", 40.0);
    struct actor build = SET(process(2, "cc1", "/build", "build"), "cpu_percent", 19000.0,
                             "cpu_wait_percent", 900.0);
    SET(process(3, "batch", "/", NULL), "cpu_percent", 5.0, "cpu_wait_percent", 95.0, "nice", 19.0);
    EXPECT_FINDINGS(5,
                    API_WAITS "the cause is a neighbour: build uses 190 of the machine's 224 CPUs");
    SET(build, "cpu_percent", 35.0, "cpu_wait_percent", 0.0);
    EXPECT_FINDINGS(5, API_WAITS "the cause is other work, which fills the machine's CPUs");
    SET(machine, "cpu_percent", 35.0);
    EXPECT_FINDINGS(5, API_WAITS "the likely cause is its CPU affinity: the CPUs that it runs on "
                                 "are full, but the machine is 35% busy");
    stage_name(SET(api, "pinned_cpu_count", 1.0), "pinned_cpus", "0");
    EXPECT_FINDINGS(5, API_WAITS "the cause is a neighbour: build uses 0.4 of the same 1 CPU; its "
                                 "CPU affinity allows only CPU 0, while the machine is 35% busy");
}

/* Its compilers have different names, and are still one job. */
TEST(a_build_is_not_its_own_neighbour)
{
    const char *names[] = {"cc1", "cc1plus", "ld"};
    SET(machine, "cpu_percent", 99.0);
    SET(actor("cpus", 0), "busy_percent", 100.0);
    process(8, "make", "/", NULL);
    SET(process(9, "gcc", "/", NULL), "ppid", 8.0);
    for (int i = 0; i < 3; i++)
        SET(process(10 + i, names[i], "/", NULL), "ppid", 9.0, "cpu_percent", 65.0,
            "cpu_wait_percent", 35.0);
    EXPECT_NO_FINDING(60);

    for (int i = 3; i < 8; i++)
        process(10 + i, "cc1", "/", NULL);
    for (int i = 0; i < 8; i++)
        SET(actor("processes", 10 + (uint64_t)i), "ppid", 9.0, "cpu_percent", 25.0,
            "cpu_wait_percent", 75.0);
    EXPECT_FINDINGS(6, "cpu_contention make: make (pid 8) waits for a CPU 75% of the time that it "
                       "wants to run; the cause is the job itself: it has work for 8 CPUs, and the "
                       "machine has 2 CPUs");
    assert_int_equal(finding_severity(finding_of("cpu_contention")), SEVERITY_NOTICE);
}

TEST(a_job_that_is_pinned_to_too_few_cpus)
{
    SET(machine, "cpu_count", 224.0, "cpu_percent", 1.0);
    SET(actor("cpus", 0), "busy_percent", 100.0);
    struct actor job = SET(process(8, "python3", "/", NULL), "cpu_percent", 200.0,
                           "cpu_wait_percent", 200.0, "pinned_cpu_count", 2.0);
    stage_name(stage_name(job, "pinned_cpus", "0-1"), "title", "train.py");
    EXPECT_FINDINGS(5, "cpu_contention python3: train.py (pid 8) waits for a CPU 50% of the time "
                       "that it wants to run; the cause is its CPU affinity, which allows only "
                       "CPUs 0-1, while the machine is 1% busy");
    SET(job, "cpu_wait_percent", 3000.0, "active_threads", 32.0);
    run(5);
    assert_string_equal(row_string(finding_of("cpu_oversubscribed"), FINDING_TEXT),
                        "train.py (pid 8) is oversubscribed: 32 threads compete for the 2 CPUs "
                        "that its affinity allows; try fewer threads in train.py (if it uses "
                        "OpenMP or BLAS, with OMP_NUM_THREADS=2)");
    assert_string_equal(cause_of("cpu_contention"), "cpu_oversubscribed");
}

TEST(a_cause_leads_until_it_ends_and_its_effect_goes_on)
{
    throttled_job();
    struct actor pool = SET(process(7, "python3", "/pod/train", "train-7b"), "cpu_percent", 400.0,
                            "cpu_wait_percent", 6000.0, "active_threads", 64.0);
    run(3);
    assert_string_equal(cause_of("cpu_throttled"), "");
    run(2);
    assert_string_equal(cause_of("cpu_throttled"), "cpu_oversubscribed");
    SET(machine, "cpu_steal_percent", 22.0);
    run(6);
    assert_true(row_number(finding_of("cpu_throttled"), FINDING_RANK) <
                row_number(finding_of("cpu_steal"), FINDING_RANK));
    assert_int_equal(starts, 3);

    SET(pool, "cpu_wait_percent", 100.0, "active_threads", 5.0);
    run(10);
    assert_null(finding_of("cpu_oversubscribed"));
    assert_string_equal(cause_of("cpu_throttled"), "");
}

/* On a machine with many CPUs, such threads never wait in a queue. */
TEST(throttled_time_shows_oversubscription_on_a_new_kernel)
{
    SET(throttled_job(), "throttled_time_percent", 6000.0);
    SET(process(7, "python3", "/pod/train", "train-7b"), "cpu_percent", 400.0, "active_threads",
        64.0, "omp_num_threads", 64.0);
    run(5);
    assert_string_equal(row_string(finding_of("cpu_oversubscribed"), FINDING_TEXT),
                        "train-7b is oversubscribed: 64 threads compete for a limit of 4 CPUs; "
                        "OMP_NUM_THREADS is 64, so try 4");
}

TEST(waiting_for_io_needs_a_limit_or_a_slow_disk)
{
    struct actor db = SET(cgroup("/db", "db"), "io_pressure_percent", 98.0, "read_bytes_per_second",
                          0.0, "write_bytes_per_second", 500 * MIB);
    struct actor disk = stage_name(actor("disks", 1), "name", "sda");
    SET(disk, "physical", 1.0, "busy_percent", 100.0, "reads_per_second", 0.0, "writes_per_second",
        100.0, "write_latency_seconds", 0.02);
    EXPECT_NO_FINDING(30);
    SET(db, "write_bytes_per_second", MIB);
    EXPECT_FINDINGS(10,
                    "io_stalled db: db waits for I/O 98% of the time, and moves only 1.0 MiB/s; "
                    "disk sda is busy, and a request takes 20ms");
    SET(disk, "queue_length", 50.0, "write_latency_seconds", 0.5);
    run(6);
    assert_string_equal(cause_of("io_stalled"), "disk_saturated");

    SET(disk, "busy_percent", 1.0);
    SET(db, "write_limit_bytes_per_second", MIB);
    for (int i = 0; i < 30; i++) { /* large requests pass in bursts */
        SET(db, "write_bytes_per_second", i % 2 ? 2 * MIB : 0.0);
        run(1);
    }
    assert_string_equal(findings_text(), "io_stalled db: db waits for I/O 98% of the time, at its "
                                         "write limit of 1.0 MiB/s; try a higher limit");
}

TEST(rereading_is_harmless_if_nobody_waits)
{
    struct actor search =
        SET(cgroup("/search", "search"), "memory_limit_bytes", 40 * MIB, "memory_bytes", 5 * MIB,
            "anonymous_bytes", 4 * MIB, "cache_bytes", 35 * MIB, "refault_bytes_per_second",
            28 * MIB, "io_pressure_percent", 1.0, "memory_pressure_percent", 1.0);
    EXPECT_NO_FINDING(30);
    SET(search, "io_pressure_percent", 60.0);
    EXPECT_FINDINGS(10, "cache_thrashing search: search rereads 28.0 MiB/s because its files do "
                        "not fit its memory limit of 40.0 MiB; try a higher limit");
}

TEST(a_pause_explains_a_process_that_was_stuck_and_adds_no_other)
{
    struct actor db = SET(cgroup("/db", "db"), "frozen", 0.0, "processes", 2.0);
    stage_name(process(5, "rsync", "/db", "db"), "state", "D");
    run(25);
    SET(db, "frozen", 1.0);
    stage_name(process(6, "postgres", "/db", "db"), "state", "D");
    run(60);
    assert_int_equal(starts, 2);
    assert_string_equal(cause_of("process_stuck"), "container_paused");
}

TEST(a_name_that_a_shell_would_run_is_not_put_in_a_command)
{
    stage_name(SET(cgroup("/db", "db;reboot"), "frozen", 1.0), "runtime", "docker");
    EXPECT_FINDINGS(5, "container_paused db;reboot: db;reboot is paused");
}

static const char *closing_text(void)
{
    const struct table *changes = snapshot_table(evaluated, "finding_changes");
    assert_int_equal(table_size(changes), 1);
    assert_true(row_has(changes->rows.items[0], FINDING_ENDED));
    return row_string(changes->rows.items[0], FINDING_TEXT);
}

static struct actor model_that_loads(void)
{
    struct actor model = SET(cgroup("/model", "model"), "memory_limit_bytes", 600 * MIB);
    for (int shard = 1; shard <= 30; shard++) {
        SET(model, "memory_bytes", (12 + shard * 14) * MIB);
        run(1);
    }
    assert_non_null(finding_of("memory_growing"));
    return model;
}

TEST(a_forecast_ends_when_memory_levels_off)
{
    struct actor model = model_that_loads();
    for (int i = 1; i <= 5; i++) {
        SET(model, "memory_bytes", 432 * MIB + i * 4096);
        run(1);
    }
    assert_string_equal(closing_text(),
                        "model stopped growing at 72% of its memory limit of 600 MiB");
    const struct row *ended = snapshot_table(evaluated, "finding_changes")->rows.items[0];
    assert_int_equal(row_number(ended, FINDING_END_NS), evaluated->wall_ns - 5 * SECOND);
    assert_int_equal(finding_severity(ended), SEVERITY_NOTICE);
    run(600);
    assert_int_equal(starts, 1);
}

TEST(a_forecast_ends_with_the_process_that_grew)
{
    SET(model_that_loads(), "memory_bytes", MIB);
    run(1);
    assert_string_equal(closing_text(),
                        "model grew by 14.0 MiB/s, to 72% of its memory limit of 600 MiB");
}

TEST(a_forecast_ends_in_the_early_last_sample_of_a_command)
{
    SET(model_that_loads(), "memory_bytes", MIB);
    stage_name(actor("job", 0), "state", "ended");
    interval_ns = SECOND / 4;
    run(1);
    assert_true(starts_with(closing_text(), "model grew by 14.0 MiB/s"));
}

TEST(steal)
{
    SET(machine, "cpu_steal_percent", 4.0);
    EXPECT_NO_FINDING(20);
    SET(machine, "cpu_steal_percent", 22.0);
    EXPECT_FINDINGS(5, "cpu_steal system: the hypervisor takes 22% of this machine's CPU time");
}

TEST(cache_is_not_memory_that_runs_out)
{
    struct actor db = SET(cgroup("/db", "db"), "memory_limit_bytes", 64 * GIB, "anonymous_bytes",
                          GIB, "memory_pressure_percent", 15.0);
    SET(machine, "memory_free_bytes", 100 * MIB, "memory_pressure_percent", 15.0);
    for (int i = 0; i < 120; i++) {
        SET(db, "memory_bytes", MIN(60 + i * 0.1, 64) * GIB, "cache_bytes",
            MIN(59 + i * 0.1, 63) * GIB);
        EXPECT_NO_FINDING(1);
    }
}

TEST(reclaimable_slab_is_not_memory_that_runs_out)
{
    struct actor indexer = SET(cgroup("/indexer", "indexer"), "memory_limit_bytes", GIB,
                               "anonymous_bytes", 20 * MIB, "memory_pressure_percent", 15.0);
    SET(machine, "memory_pressure_percent", 1.0);
    for (int i = 0; i < 120; i++) {
        double slab = MIN(400 + i * 10, 1000) * MIB;
        SET(indexer, "memory_bytes", slab + 20 * MIB, "kernel_cache_bytes", slab);
        EXPECT_NO_FINDING(1);
    }
    SET(indexer, "kernel_cache_bytes", 0.0);
    run(5);
    assert_non_null(finding_of("memory_near_limit"));
}

TEST(a_leak_is_reported_with_its_time_and_a_sawtooth_is_not)
{
    struct actor db = SET(cgroup("/db", "db"), "memory_limit_bytes", 10000 * MIB);
    struct actor server = process(9, "postgres", "/db", "db");
    for (int i = 0; i < 200; i++) {
        SET(db, "memory_bytes", (6000 + i % 12 * 100) * MIB);
        EXPECT_NO_FINDING(1);
    }
    for (int i = 0; i <= 27; i++) {
        SET(db, "memory_bytes", (6130 + i * 10) * MIB);
        SET(server, "rss_bytes", (6000 + i * 10) * MIB);
        run(1);
    }
    assert_non_null(strstr(findings_text(),
                           "memory_growing db: db may reach its memory limit of 9.8 GiB in "
                           "about 6 minutes: it uses 64% of the limit and grows by 10.0 "
                           "MiB/s; its fastest-growing process is postgres (pid 9)"));
    EXPECT_FINDINGS(20, "");
}

TEST(a_machine_that_runs_out_of_memory)
{
    struct actor hog = process(9, "hog", "/", NULL);
    for (int i = 0; i <= 20; i++) {
        SET(machine, "memory_available_bytes", (3000 - i * 50) * MIB);
        SET(hog, "rss_bytes", (9000 + i * 50) * MIB);
        run(1);
    }
    assert_string_equal(findings_text(),
                        "memory_growing system: the machine may run out of memory in about 40 "
                        "seconds: its available memory is 2.0 GiB and falls by 50.0 MiB/s; the "
                        "fastest-growing memory user is hog (pid 9)");
    SET(machine, "swap_out_bytes_per_second", 30 * MIB, "swap_in_bytes_per_second", 10 * MIB,
        "memory_pressure_percent", 35.0);
    EXPECT_FINDINGS(25, "memory_pressure system: the machine is swapping 40.0 MiB/s, and its tasks "
                        "wait for memory 35% of the time; the largest memory user is hog (pid 9)");
}

TEST(a_cgroup_that_thrashes_is_not_the_machine)
{
    SET(machine, "memory_pressure_percent", 40.0);
    SET(cgroup("/db", "db"), "memory_limit_bytes", GIB, "memory_bytes", 0.85 * GIB,
        "memory_pressure_percent", 45.0);
    EXPECT_FINDINGS(
        5, "memory_pressure db: db waits for memory 45% of the time; its memory limit is 1.0 GiB");
}

TEST(a_saturated_disk_needs_a_queue_and_latency)
{
    struct actor disk = stage_name(actor("disks", 1), "name", "nvme0n1");
    SET(disk, "physical", 1.0, "busy_percent", 100.0, "queue_length", 60.0, "reads_per_second", 0.0,
        "writes_per_second", 750.0, "write_latency_seconds", 0.0004, "read_bytes_per_second", 0.0,
        "write_bytes_per_second", 100 * MIB);
    SET(machine, "disk_write_bytes_per_second", 100 * MIB);
    SET(process(4, "tar", "/backup", "backup"), "write_bytes_per_second", 85 * MIB);
    EXPECT_NO_FINDING(20);
    SET(disk, "write_latency_seconds", 0.08);
    EXPECT_FINDINGS(5,
                    "disk_saturated nvme0n1: disk nvme0n1 has 60 requests in its queue, and a "
                    "request takes 80ms on average; backup causes 85% of the disk's write traffic");
    SET(machine, "disk_write_bytes_per_second", 200 * MIB);
    EXPECT_FINDINGS(5, "disk_saturated nvme0n1: disk nvme0n1 has 60 requests in its queue, and a "
                       "request takes 80ms on average");
    SET(disk, "writes_per_second", 0.0, "in_flight", 1.0);
    EXPECT_FINDINGS(
        5, "disk_saturated nvme0n1: disk nvme0n1 has 1 request waiting, and completes none");
}

TEST(a_large_or_read_only_file_system_is_not_full)
{
    SET(stage_name(actor("filesystems", 1), "mount_point", "/data"), "used_bytes", 97000 * GIB,
        "usable_bytes", 100000 * GIB, "available_bytes", 3000 * GIB);
    SET(stage_name(actor("filesystems", 2), "mount_point", "/cdrom"), "used_bytes", GIB,
        "usable_bytes", GIB, "available_bytes", 0.0, "read_only", 1.0);
    EXPECT_NO_FINDING(20);
    SET(actor("filesystems", 1), "inodes", 1000.0, "inodes_used", 990.0);
    EXPECT_FINDINGS(4, "filesystem_full /data: file system /data has used 99% of its 1,000 inodes");
}

TEST(a_few_lost_packets_are_no_loss)
{
    struct actor link = stage_name(actor("interfaces", 2), "name", "eth0");
    SET(link, "receive_packets_per_second", 3.0, "receive_drops_per_second", 2.0,
        "receive_errors_per_second", 0.0, "transmit_drops_per_second", 0.0,
        "transmit_errors_per_second", 0.0);
    EXPECT_NO_FINDING(20);
    SET(link, "receive_packets_per_second", 9000.0, "receive_drops_per_second", 400.0);
    EXPECT_FINDINGS(3, "network_loss eth0: interface eth0 drops 400 incoming packets per second, "
                       "while it receives 9,000 packets per second");
}

TEST(only_continuous_uninterruptible_sleep_is_stuck)
{
    struct actor rsync = stage_name(process(5, "rsync", "/", NULL), "state", "D");
    SET(stage_name(process(6, "kworker", "/", NULL), "state", "D"), "kernel_thread", 1.0);
    stage_name(rsync, "blocked_in", "nfs_wait_bit_killable");
    for (int i = 0; i < 100; i++) {
        SET(rsync, "cpu_percent", i % 10 == 9 ? 0.1 : 0.0);
        EXPECT_NO_FINDING(1);
    }
    SET(rsync, "cpu_percent", 0.0);
    EXPECT_FINDINGS(121, "process_stuck rsync: rsync (pid 5) has been in uninterruptible sleep for "
                         "2 minutes, in the kernel function nfs_wait_bit_killable");
    stage_name(rsync, "state", "S");
    EXPECT_FINDINGS(1, "");
}

TEST(a_card_that_is_held_and_never_used)
{
    struct actor card = held_card(0);
    EXPECT_NO_FINDING(1000);
    SET(card, "busy_percent", 30.0);
    EXPECT_NO_FINDING(1);
    SET(card, "busy_percent", 0.0);
    EXPECT_NO_FINDING(1800);
    EXPECT_FINDINGS(1, "accelerator_idle_held train-7b: train-7b has held 60.0 GiB of memory on "
                       "GPU 7 for 30 minutes without using the GPU");
}

TEST(a_worker_that_outlives_its_job_holds_a_card)
{
    struct actor card = stage_name(held_card(0), "activity", "idle");
    struct actor holder = SET(actor("processes", 700), "ppid", 1.0);
    struct actor parent = process(1, "systemd", "/", NULL);
    stage_name(actor("accelerator_clients", CARD), "user", "ada");
    EXPECT_NO_FINDING(100); /* as after nohup */
    stage_name(holder, "command", "python -c spawn_main() --multiprocessing-fork");
    stage_name(parent, "name", "python");
    EXPECT_NO_FINDING(100);
    stage_name(parent, "name", "systemd");
    EXPECT_FINDINGS(62, "accelerator_leftover train-7b: python (pid 700) in train-7b still holds "
                        "60.0 GiB of memory on GPU 7, but it is a worker whose parent has ended; "
                        "ada can end it to free the memory");
    stage_name(card, "activity", "working");
    EXPECT_FINDINGS(1, "");
    stage_name(SET(holder, "local_rank", 3.0), "command", "python train.py");
    stage_name(card, "activity", "waiting");
    run(62);
    assert_non_null(strstr(findings_text(), "a rank whose launcher has ended"));
}

TEST(a_stalled_job_says_whether_its_card_works)
{
    struct actor card = stage_name(held_card(100), "activity", "waiting");
    struct actor job =
        SET(actor("job_processes", 700), "pid", 700.0, "job_pid", 700.0, "still_seconds", 90.0);
    stage_name(stage_name(job, "role", "main"), "thread_state", "waiting");
    stage_name(stage_name(job, "activity", "card"), "call", "cudaStreamSynchronize");
    run(3);
    assert_non_null(
        strstr(findings_text(), "check the card; GPU 7 shows 100% busy, but only waits"));
    stage_name(card, "activity", "working");
    run(10);
    assert_non_null(strstr(findings_text(), "GPU 7 is working, so this may be one long kernel"));
    stage_name(card, "action", "reset the card");
    run(10);
    assert_non_null(strstr(findings_text(), "GPU 7 has a fault: reset the card"));
}

static struct actor nfs_mount(uint64_t device, const char *point)
{
    struct actor mount = SET(actor("remote_mounts", device), "server_id", 50.0,
                             "read_bytes_per_second", 0.0, "write_bytes_per_second", 0.0);
    stage_name(stage_name(mount, "type", "nfs4"), "server", "store-1");
    return stage_name(mount, "mount_point", point);
}

TEST(a_silent_server_explains_only_those_who_wait_for_it)
{
    SET(nfs_mount(50, "/home"), "silent_seconds", 20.0);
    SET(nfs_mount(51, "/data"), "silent_seconds", 90.0, "waiting_processes", 1.0);
    stage_name(process(700, "python", "/pod/train", "train-7b"), "state", "D");
    struct actor job = SET(actor("job_processes", 700), "pid", 700.0, "job_pid", 700.0,
                           "still_seconds", 90.0, "holds_card", 1.0);
    stage_name(stage_name(job, "role", "main"), "thread_state", "blocked");
    stage_name(job, "activity", "storage");
    run(25);
    assert_int_equal(finding_severity(finding_of("file_server_silent")), SEVERITY_WARNING);
    assert_string_equal(cause_of("job_stalled"), "");

    SET(actor("mount_waiters", 700), "pid", 700.0, "server_id", 50.0);
    run(6);
    assert_string_equal(row_string(finding_of("file_server_silent"), FINDING_TEXT),
                        "NFS server store-1 (/data and 1 more mount) has not answered for 90 "
                        "seconds; train-7b waits for it");
    assert_string_equal(cause_of("job_stalled"), "file_server_silent");
    assert_string_equal(cause_of("process_stuck"), "file_server_silent");
}

TEST(a_server_that_is_busy_seldom_asked_or_just_back_is_not_slow)
{
    struct actor mount = SET(nfs_mount(50, "/data"), "operations_per_second", 100.0,
                             "round_trip_seconds", 0.6, "write_bytes_per_second", 100 * MIB);
    EXPECT_NO_FINDING(60);
    SET(mount, "write_bytes_per_second", 0.0, "round_trip_seconds", 0.2);
    for (int second = 0; second < 60; second++) {
        SET(mount, "operations_per_second", second % 10 ? 0.0 : 1.0);
        EXPECT_NO_FINDING(1);
    }
    SET(mount, "operations_per_second", 64.0, "round_trip_seconds", 300.0);
    run(1);
    SET(mount, "operations_per_second", 0.0);
    EXPECT_NO_FINDING(60);
}

TEST(a_server_is_slow_even_if_most_seconds_have_no_reply)
{
    struct actor mount = SET(nfs_mount(50, "/data"), "round_trip_seconds", 5.0);
    for (int second = 0; second < 25; second++) {
        SET(mount, "operations_per_second", second % 5 ? 0.0 : 1.0);
        run(1);
    }
    assert_string_equal(findings_text(), "file_server_slow store-1: NFS server store-1 (/data) is "
                                         "slow: requests take 5.0s on average");
}

TEST(a_job_far_from_its_busy_card_has_one_finding)
{
    struct actor card = SET(held_card(0), "numa_node", 1.0);
    process(701, "python", "/pod/train", "train-7b");
    SET(actor("accelerator_clients", CARD + 1), "pid", 701.0);
    SET(actor("accelerators", CARD + 1), "numa_node", 1.0, "busy_percent", 0.0);
    struct actor places[2];
    for (int i = 0; i < 2; i++)
        places[i] = SET(actor("numa_placement", 700 + (uint64_t)i), "pid", 700.0 + i, "cpu_percent",
                        100.0, "remote_cpu_percent", 100.0);
    EXPECT_NO_FINDING(60);
    SET(card, "busy_percent", 95.0);
    SET(actor("accelerators", CARD + 1), "busy_percent", 95.0);
    for (int second = 0; second < 120; second++) { /* the scheduler moves them to and fro */
        array_each(place, places)
            SET(*place, "remote_cpu_percent", second % 20 < 10 ? 0.0 : 100.0);
        EXPECT_NO_FINDING(1);
    }
    EXPECT_FINDINGS(30, "numa_misplaced train-7b: python (pid 700) in train-7b uses GPU 7 on NUMA "
                        "node 1, but runs 100% of the time on another socket; 1 more of the job's "
                        "processes is far from its card; try binding it to node 1");
}

TEST(a_card_whose_client_waits_for_disk_or_cpu)
{
    struct actor job = SET(cgroup("/pod/train", "train-7b"), "io_pressure_percent", 0.0);
    struct actor card = held_card(41);
    EXPECT_NO_FINDING(20);
    SET(job, "io_pressure_percent", 55.0);
    EXPECT_FINDINGS(5, "accelerator_starved 0000:41:00.0: GPU 7 is only 41% busy; train-7b, which "
                       "uses it, waits for disk 55% of the time");
    throttled_job();
    run(5);
    assert_non_null(
        strstr(findings_text(),
               "train-7b, which uses it, is throttled in 96% of scheduler periods by its limit"));
    SET(card, "busy_percent", 97.0);
    EXPECT_FINDINGS(10, THROTTLED);
    stage_name(card, "activity", "waiting");
    run(6);
    assert_non_null(strstr(findings_text(), "GPU 7 shows 97% busy, but only waits; train-7b"));
}

TEST(heat_slows_a_card_but_its_power_cap_is_no_fault)
{
    struct actor card = stage_name(held_card(99), "throttle_reasons", "power");
    EXPECT_NO_FINDING(20);
    SET(stage_name(card, "throttle_reasons", "power,thermal"), "temperature_celsius", 91.0);
    EXPECT_FINDINGS(
        4, "accelerator_throttled 0000:41:00.0: GPU 7 is slowed by heat; it is at 91 degrees C");
}

TEST(a_narrow_link_matters_only_under_load)
{
    struct actor card = SET(held_card(3), "pcie_width", 4.0, "pcie_max_width", 16.0,
                            "pcie_generation", 4.0, "pcie_max_generation", 5.0);
    EXPECT_NO_FINDING(20);
    SET(card, "busy_percent", 90.0);
    EXPECT_FINDINGS(4, "accelerator_link_degraded 0000:41:00.0: GPU 7 is under load, but its PCIe "
                       "link uses only 4 of its 16 lanes");
    SET(card, "pcie_generation", 3.0);
    EXPECT_FINDINGS(
        5, "accelerator_link_degraded 0000:41:00.0: GPU 7 is under load, but its PCIe link uses "
           "only 4 of its 16 lanes and runs at generation 3 instead of generation 5");
}

TEST(only_new_ecc_errors_count)
{
    struct actor card =
        SET(held_card(50), "ecc_corrected_errors", 70.0, "ecc_uncorrected_errors", 2.0);
    EXPECT_NO_FINDING(20);
    SET(card, "ecc_corrected_errors", 73.0);
    run(1);
    SET(card, "ecc_uncorrected_errors", 3.0);
    EXPECT_FINDINGS(600, "accelerator_errors 0000:41:00.0: GPU 7 has new ECC memory errors: 1 "
                         "uncorrected and 3 corrected");
    SET(card, "ecc_corrected_errors", 0.0, "ecc_uncorrected_errors", 0.0);
    EXPECT_FINDINGS(1, "");
}

TEST(a_filter_keeps_what_concerns_it_and_what_concerns_everybody)
{
    throttled_job();
    process(700, "python", "/pod/train", "train-7b");
    process(800, "nginx", "/web", "web");
    cgroup("/web", "web");
    SET(machine, "cpu_steal_percent", 22.0);
    run(5);
    struct filter filters[] = {{.within = "/pod"},          {.within = "/web"},
                               {.pids = {(int[]){700}, 1}}, {.pids = {(int[]){800}, 1}},
                               {.within = "/pod/train/x"},  {.by_user = true, .uid = 7}};
    array_each(filter, filters) {
        assert_non_null(strstr(findings_text_in(evaluated, filter), "cpu_steal"));
        assert_int_equal(!strstr(findings_text_in(evaluated, filter), THROTTLED),
                         (filter - filters) % 2);
    }
}

TEST(too_many_findings_are_cut_with_a_reason)
{
    for (int pid = 1; pid <= 2 * FINDINGS_PER_RULE_LIMIT; pid++)
        stage_name(process(pid, "rsync", "/", NULL), "state", "D");
    run(30);
    const struct table *findings = snapshot_table(evaluated, "findings");
    assert_int_equal(table_size(findings), FINDINGS_PER_RULE_LIMIT);
    assert_non_null(strstr(table_reason_sentence(findings, WHOLE_TABLE), "process_stuck"));
}

/* A check whose table is misspelled, or is not collected, would never run. */
TEST(every_rule_checks_a_table_that_is_collected)
{
    for (const struct rule *rule = rules; rule < rules + rule_count; rule++) {
        array_each(check, rule->checks) {
            if (!check->table)
                continue;
            const struct relation *relation = schema_relation(stage.schema, check->table);
            if (!relation)
                fail_msg("%s: there is no table '%s'", rule->kind, check->table);
            else if (relation->spec->on_request && !equals(check->table, finding_spec.needs))
                fail_msg("%s: '%s' is collected only on request", rule->kind, check->table);
        }
    }
}

static bool is_kind(const char *kind)
{
    for (const struct rule *rule = rules; rule < rules + rule_count; rule++)
        if (equals(rule->kind, kind))
            return true;
    return false;
}

// NOLINTNEXTLINE(misc-no-recursion): its first assertion bounds the depth
static void assert_no_cycle(const char *kind, size_t depth)
{
    assert_true(depth <= explanation_count);
    for (size_t i = 0; i < explanation_count; i++)
        if (equals(explanations[i].effect, kind))
            assert_no_cycle(explanations[i].cause, depth + 1);
}

TEST(explanations_name_real_kinds_and_form_no_cycle)
{
    for (size_t i = 0; i < explanation_count; i++) {
        assert_true(is_kind(explanations[i].cause) && is_kind(explanations[i].effect));
        assert_no_cycle(explanations[i].effect, 0);
    }
}

TEST(figures_carry_their_units)
{
    assert_string_equal(bytes_text(1).text, "1 byte");
    assert_string_equal(bytes_text(999).text, "999 bytes");
    assert_string_equal(bytes_text(4096).text, "4.0 KiB");
    assert_string_equal(bytes_text(412 * GIB).text, "412 GiB");
    assert_string_equal(duration_text(0.2).text, "1 second");
    assert_string_equal(duration_text(99).text, "99 seconds");
    assert_string_equal(duration_text(100).text, "2 minutes");
    assert_string_equal(duration_text(7200).text, "2 hours");
}

TEST(thresholds_can_be_set)
{
    struct buffer problem = {0};
    uint64_t usual = thresholds_fingerprint(&thresholds);
    assert_true(thresholds_set(&thresholds, "cpu_steal", "10 %", &problem));
    assert_int_equal(thresholds_fingerprint(&thresholds), usual);
    assert_true(thresholds_set(&thresholds, "cpu_steal", "2.5", &problem));
    assert_true(thresholds_set(&thresholds, "cpu_steal_after", "1m", &problem));
    assert_true(thresholds_set(&thresholds, "cpu_throttled", "Off", &problem));
    assert_int_not_equal(thresholds_fingerprint(&thresholds), usual);
    const char *wrong[][2] = {{"cpu_steal", "101"},       {"cpu_steal", "-1"},
                              {"cpu_steal_after", "0"},   {"process_stuck", "5"},
                              {"memory_growing", "soon"}, {"cpu_stael", "5"}};
    array_each(line, wrong)
        assert_false(thresholds_set(&thresholds, (*line)[0], (*line)[1], &problem));
    assert_non_null(strstr(problem.bytes, "did you mean 'cpu_steal'"));
    buffer_free(&problem);

    throttled_job();
    SET(machine, "cpu_steal_percent", 3.0);
    EXPECT_NO_FINDING(59);
    EXPECT_FINDINGS(1, "cpu_steal system: the hypervisor takes 3% of this machine's CPU time");
}

static bool take_one(void *context, uint64_t position, struct snapshot *snapshot)
{
    *(size_t *)context = table_size(snapshot_table(snapshot, "findings"));
    return false;
}

static bool note_position(void *context, uint64_t position, struct snapshot *sample)
{
    vector_push((int_vector *)context, (int)position);
    return true;
}

TEST(a_recording_without_findings_gets_the_same_after_any_seek)
{
    enum {
        SAMPLES = 2400
    };
    static size_t live[SAMPLES];
    struct actor job = throttled_job(), card = held_card(0);
    for (int i = 0; i < SAMPLES; i++) {
        SET(job, "throttled_percent", i % 700 >= 650 ? 96.0 : 0.0);
        SET(card, "busy_percent", i == 100 || i >= 2200 ? 99.0 : 0.0);
        run(1);
        live[i] = table_size(snapshot_table(evaluated, "findings"));
    }
    struct replay_findings *replay_findings =
        replay_findings_new(&recording.log->timeline, &thresholds);
    struct timeline *timeline = replay_findings_timeline(replay_findings);
    uint64_t seed = 7;
    for (uint32_t i = 0; i < 30; i++) {
        uint32_t edges[] = {1901, 1900, 2199, 2200, 652, 651, 708, 709, 709};
        uint32_t position = i < COUNT_OF(edges) ? edges[i] : random_below(&seed, SAMPLES);
        size_t found = SIZE_MAX;
        timeline->read(timeline, position, take_one, &found);
        assert_int_equal(found, live[position]);
    }

    while (replay_findings_scan_step(replay_findings))
        continue;
    int_vector stops = {0};
    timeline->read_events(timeline, 653, FORWARDS, SEVERITY_NOTICE, note_position, &stops);
    timeline->read_events(timeline, 654, BACKWARDS, SEVERITY_MINOR, note_position, &stops);
    int expected[] = {654, 1352, 1354, 1901, 2052, 2054, 654, 652};
    assert_int_equal(stops.count, COUNT_OF(expected));
    assert_memory_equal(stops.items, expected, sizeof expected);
    struct timeline_bucket buckets[24];
    timeline->summarize(timeline, buckets, COUNT_OF(buckets));
    assert_true(buckets[6].severity == SEVERITY_WARNING && !buckets[3].severity);
    vector_free(&stops);
    replay_findings_free(replay_findings);
}

static void set_at_random(uint64_t *seed, const struct relation *relation)
{
    static const double numbers[] = {0, 0, 1, 2, 50, 99, 100, 4096, 1e9, -1};
    static const char *const texts[] = {NULL, "", "D", "/", "/a", "/a/b", "thermal", "%s%n"};
    const struct field *field =
        &relation->fields.items[random_below(seed, (uint32_t)relation->fields.count)];
    struct actor one =
        actor(relation->spec->name, relation->spec->single ? 0 : random_below(seed, 2));
    if (field->column->kind == KIND_TEXT)
        stage_name(one, field->column->name, texts[random_below(seed, COUNT_OF(texts))]);
    else if (column_has_cell(field->column) && field->column->kind != KIND_RATIO)
        SET(one, field->column->name, numbers[random_below(seed, COUNT_OF(numbers))]);
}

/* A recording can hold any value. This test finds most when it runs under the sanitizers. */
TEST(random_values_break_neither_the_rules_nor_the_report)
{
    static const char *const tables[] = {"system",
                                         "cpus",
                                         "processes",
                                         "cgroups",
                                         "disks",
                                         "filesystems",
                                         "interfaces",
                                         "accelerators",
                                         "accelerator_clients",
                                         "counters",
                                         "container_restarts"};
    struct filter everything = {0};
    struct run_summary *totals = run_summary_new(&everything);
    struct chrome_trace trace = {0};
    struct buffer out = {0};
    uint64_t seed = 11;
    for (uint64_t id = 0; id < 2; id++) { /* every row has these cells */
        SET(actor("accelerators", id), "index", (double)id);
        SET(actor("processes", id), "pid", (double)id);
        SET(actor("cpus", id), "cpu", (double)id);
    }
    for (int sample = 0; sample < 400; sample++) {
        for (int change = 0; change < 12; change++)
            set_at_random(&seed, schema_relation(stage.schema,
                                                 tables[random_below(&seed, COUNT_OF(tables))]));
        run(1);
        run_summary_add(totals, evaluated);
        chrome_trace_add(&trace, totals);
        write_series_sample(totals, &out);
        buffer_add_string(&out, findings_text());
    }
    run_summary_close(totals);
    write_chrome_trace(&trace, totals, &out);
    chrome_trace_free(&trace);
    write_html(totals, "", &out);
    for (const struct report_table *table = report_tables; table->name; table++)
        table->write(totals, &out);
    for (const char *at = out.bytes; (at = strpbrk(at + 1, "ni"));)
        if (!isalpha(at[-1]) && (starts_with(at, "nan") || starts_with(at, "inf")))
            fail_msg("%.120s", at - 60);
    assert_true(starts > 10);
    buffer_free(&out);
    run_summary_free(totals);
}

#define S(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

RUN_TESTS(
    S(random_values_break_neither_the_rules_nor_the_report),
    S(a_condition_must_last_to_appear_and_stay_away_to_go),
    S(bursts_are_no_finding_at_any_interval),
    S(one_long_interval_is_enough_for_a_rate_but_not_for_a_state),
    S(a_finding_ends_with_its_subject), S(a_job_that_only_fills_its_quota_is_not_throttled),
    S(an_inherited_limit_is_named_once), S(a_pod_is_labelled_with_its_name),
    S(contention_names_the_neighbour), S(steal), S(cache_is_not_memory_that_runs_out),
    S(reclaimable_slab_is_not_memory_that_runs_out),
    S(a_leak_is_reported_with_its_time_and_a_sawtooth_is_not), S(a_machine_that_runs_out_of_memory),
    S(a_cgroup_that_thrashes_is_not_the_machine), S(a_saturated_disk_needs_a_queue_and_latency),
    S(a_large_or_read_only_file_system_is_not_full), S(a_few_lost_packets_are_no_loss),
    S(only_continuous_uninterruptible_sleep_is_stuck), S(a_card_that_is_held_and_never_used),
    S(a_worker_that_outlives_its_job_holds_a_card), S(a_stalled_job_says_whether_its_card_works),
    S(a_silent_server_explains_only_those_who_wait_for_it),
    S(a_server_that_is_busy_seldom_asked_or_just_back_is_not_slow),
    S(a_server_is_slow_even_if_most_seconds_have_no_reply),
    S(a_job_far_from_its_busy_card_has_one_finding), S(a_card_whose_client_waits_for_disk_or_cpu),
    S(heat_slows_a_card_but_its_power_cap_is_no_fault), S(a_narrow_link_matters_only_under_load),
    S(only_new_ecc_errors_count), S(a_filter_keeps_what_concerns_it_and_what_concerns_everybody),
    S(too_many_findings_are_cut_with_a_reason), S(thresholds_can_be_set),
    S(every_rule_checks_a_table_that_is_collected), S(figures_carry_their_units),
    S(a_build_is_not_its_own_neighbour), S(a_job_that_is_pinned_to_too_few_cpus),
    S(a_cause_leads_until_it_ends_and_its_effect_goes_on),
    S(throttled_time_shows_oversubscription_on_a_new_kernel),
    S(waiting_for_io_needs_a_limit_or_a_slow_disk), S(rereading_is_harmless_if_nobody_waits),
    S(a_pause_explains_a_process_that_was_stuck_and_adds_no_other),
    S(a_name_that_a_shell_would_run_is_not_put_in_a_command),
    S(a_forecast_ends_when_memory_levels_off), S(a_forecast_ends_with_the_process_that_grew),
    S(a_forecast_ends_in_the_early_last_sample_of_a_command),
    S(explanations_name_real_kinds_and_form_no_cycle),
    S(a_recording_without_findings_gets_the_same_after_any_seek))
