/* What stacks mean, also those of cards that this machine lacks, and the rules under sampling
 * noise. */
#include "../standins/stage.h"
#include "backends/trace/jobs/account.h"
#include "backends/trace/jobs/classify.h"
#include "backends/trace/jobs/columns.h"
#include "findings/engine.h"
#include "findings/findings.h"
#include "unit.h"

#define MAIN "<module> (/srv/train.py:90);main (/srv/train.py:61);"
#define LINE "main (train.py:61)"
#define LOADER "_BaseDataLoaderIter.__next__ (torch/utils/data/dataloader.py:701);"

static const struct known_stack {
    char state;
    enum wait_kind wait;
    const char *stack, *meaning, *line;
} stacks[] = {
    {'R', 0,
     MAIN "at::native::item;c10::cuda::memcpy_and_sync;cudaStreamSynchronize;[libcuda.so.1]",
     "card waiting", LINE},
    {'R', 0, MAIN "synchronize (torch/cuda/__init__.py:954)", "card waiting", LINE},
    {'R', 0, MAIN "synchronize (torch_npu/npu/utils.py:33);aclrtSynchronizeDevice", "card waiting",
     LINE},
    {'R', 0, MAIN "mcStreamSynchronize;[libmcruntime.so]", "card waiting", LINE},
    {'R', 0, MAIN "at::native::gpu_kernel;cudaLaunchKernel;[libcuda.so.1]", "running waiting",
     LINE},
    {'S', WAIT_CONDITION,
     MAIN "backward (torch/autograd/__init__.py:347);"
          "torch::autograd::ReadyQueue::pop;pthread_cond_wait;futex_wait_[k]",
     "card waiting", LINE},
    {'R', 0,
     MAIN "wrapper (torch/distributed/c10d_logger.py:83);"
          "barrier (torch/distributed/distributed_c10d.py:4159);cudaStreamSynchronize",
     "peers waiting", LINE},
    {'R', 0, MAIN "all_reduce (deepspeed/comm/comm.py:497);run (deepspeed/comm/torch.py:9)",
     "peers waiting", LINE},
    {'R', 0,
     MAIN "broadcast_object_list (torch/distributed/distributed_c10d.py:3129);cudaMemcpyAsync",
     "peers following", LINE},
    {'R', 0, MAIN "c10d::Reducer::copy_bucket_to_grad;at::native::copy_", "running running", LINE},
    {'S', WAIT_LOCK, MAIN LOADER "Queue.get (queue.py:180);Condition.wait (threading.py:359)",
     "data waiting", LINE},
    {'R', 0,
     MAIN LOADER "Images.__getitem__ (/srv/data.py:7);"
                 "Images.__getitem__.<locals>.<genexpr> (/srv/data.py:7)",
     "data running", "Images.__getitem__ (data.py:7)"},
    {'S', WAIT_GIL, MAIN "all_reduce (torch/distributed/distributed_c10d.py:1);take_gil",
     "lock blocked", LINE},
    {'D', WAIT_FILE, MAIN "save_checkpoint (/srv/train.py:20);write", "storage blocked pause",
     "save_checkpoint (train.py:20)"},
    {'R', 0, MAIN "checkpoint (torch/utils/checkpoint.py:489);retrieval_loss (/srv/model.py:3)",
     "running running", "retrieval_loss (model.py:3)"},
    {'R', 0, MAIN "compile_wrapper (torch/_dynamo/eval_frame.py:736)", "running running", LINE},
    {'R', 0, MAIN "__call__ (torch/_dynamo/convert_frame.py:1269)", "running running pause", LINE},
    {'S', WAIT_POLL,
     "run (/srv/api.py:5);BaseEventLoop.run_forever (asyncio/base_events.py:641);"
     "EpollSelector.select (selectors.py:468)",
     "other listening", "run (api.py:5)"},
    {'S', WAIT_LOCK,
     "BaseEventLoop.run_forever (asyncio/base_events.py:641);handle (/srv/api.py:9)",
     "lock blocked", "handle (api.py:9)"},
    {'S', WAIT_LOCK, "train (ray/train/session.py:7);Queue.get (queue.py:180)", "other idle",
     "train (ray/train/session.py:7)"},
    {'S', WAIT_LOCK, MAIN "Queue.get (queue.py:180)", "data idle", LINE},
    {'R', 0, "train_and_evaluate (/srv/run.py:8)", "running running",
     "train_and_evaluate (run.py:8)"},
    /* A forked worker still has its parent's frames. */
    {'R', 0,
     MAIN "evaluate (/srv/train.py:30);BaseProcess._bootstrap (multiprocessing/process.py:314);"
          "blur (/srv/data.py:2)",
     "running running", "blur (data.py:2)"},
    {'R', 0, "main;PMPI_Allreduce;opal_progress", "peers waiting", ""},
    {'T', 0, MAIN "cudaStreamSynchronize", "other stopped", LINE},
};

TEST(each_known_stack_has_its_meaning_and_line)
{
    char meaning[64];
    array_each(known, stacks) {
        struct thread_stack thread = {
            .state = known->state, .wait_kind = known->wait, .stack = xstrdup(known->stack)};
        struct observation seen = observe(&thread);
        FORMAT(meaning, "%s %s%s", activity_name(seen.activity), thread_state_name(seen.state),
               seen.is_in_pause ? " pause" : "");
        if (!equals(meaning, known->meaning) || !equals(text_or(seen.line, ""), known->line))
            fail_msg("%s gave %s in %s", known->stack, meaning, text_or(seen.line, ""));
        observation_free(&seen);
        thread_stack_free(&thread);
    }
}

TEST(a_damaged_stack_is_still_classified)
{
    uint64_t seed = 19;
    for (int round = 0; round < 3000; round++) {
        char *text = xstrdup(stacks[random_below(&seed, COUNT_OF(stacks))].stack);
        size_t length = strlen(text);
        for (int change = 0; change < 6; change++)
            text[random_below(&seed, (uint32_t)length)] = ";(): ./<*"[random_below(&seed, 10)];
        struct thread_stack thread = {.state = 'S', .stack = text};
        struct observation seen = observe(&thread);
        assert_true(seen.activity < ACTIVITIES && find_wait(text).python_outside <= length);
        observation_free(&seen);
        thread_stack_free(&thread);
    }
}

#define RANKS 8
#define MOST_SAMPLES 60

/* Each rank spins for its card with this chance in each sample. Returns the seconds until a
 * finding. */
static int seconds_until_straggler(const unsigned chances[RANKS], size_t samples, int most_seconds)
{
    struct stage stage;
    struct rule_engine *engine = rule_engine_new(&(struct thresholds){0});
    bool waited[RANKS][MOST_SAMPLES];
    uint64_t seed = samples;
    int second = 0;
    stage_open(&stage);
    for (size_t found = 0; !found && second < most_seconds; second++) {
        for (size_t rank = 0; rank < RANKS; rank++) {
            double waits = 0;
            for (size_t i = 0; i < samples; i++) {
                if (!second || random_below(&seed, 60) == 0)
                    waited[rank][i] = random_below(&seed, 100) < chances[rank];
                waits += 100.0 * waited[rank][i] / (double)samples;
            }
            stage_name(SET(((struct actor){&stage, "job_processes", rank + 1}), "pid",
                           (double)rank + 1, "job_pid", 1.0, "rank", (double)rank, "steady_seconds",
                           60.0, "steady_samples", (double)samples, "steady_wait_percent", waits,
                           "steady_spin_percent", waits, "steady_still_percent", 0.0),
                       "role", "main");
        }
        stage_step(&stage, SECOND);
        struct snapshot *evaluated = snapshot_copy(stage.now);
        rules_evaluate(engine, evaluated);
        found = table_size(snapshot_table(evaluated, "findings"));
        snapshot_unref(evaluated);
    }
    rule_engine_free(engine);
    stage_close(&stage);
    return second;
}

TEST(sampling_noise_makes_no_straggler)
{
    static const unsigned even[RANKS] = {60, 60, 60, 60, 60, 60, 60, 60};
    assert_int_equal(seconds_until_straggler(even, 12, 3600), 3600);
    assert_int_equal(seconds_until_straggler(even, 50, 3600), 3600);
}

TEST(a_straggler_among_spinning_ranks_is_found)
{
    static const unsigned uneven[RANKS] = {80, 80, 80, 10, 80, 80, 80, 80};
    assert_in_range(seconds_until_straggler(uneven, 50, 60), 5, 10);
}

/* The finding about a rank that a sample caught running, while the other rank waits for it. */
static void check_running_culprit(double cpu_percent, double cpu_wait_percent, const char *words)
{
    struct stage stage;
    struct rule_engine *engine = rule_engine_new(&(struct thresholds){0});
    stage_open(&stage);
    for (uint64_t pid = 1; pid <= 2; pid++) {
        SET(((struct actor){&stage, "processes", pid}), "pid", (double)pid, "cpu_percent",
            cpu_percent, "cpu_wait_percent", cpu_wait_percent);
        struct actor rank = SET(((struct actor){&stage, "job_processes", pid}), "pid", (double)pid,
                                "job_pid", 1.0, "rank", (double)pid - 1, "still_seconds", 3600.0);
        stage_name(rank, "role", "main");
        stage_name(rank, "thread_state", pid == 1 ? "waiting" : "running");
        stage_name(rank, "activity", pid == 1 ? "peers" : "running");
    }
    bool is_found = false;
    for (int second = 0; !is_found && second < 60; second++) {
        stage_step(&stage, SECOND);
        struct snapshot *evaluated = snapshot_copy(stage.now);
        rules_evaluate(engine, evaluated);
        const struct table *findings = snapshot_table(evaluated, "findings");
        for (size_t i = 0; i < table_size(findings); i++)
            is_found |= !!strstr(row_string(findings->rows.items[i], FINDING_TEXT), words);
        snapshot_unref(evaluated);
    }
    rule_engine_free(engine);
    stage_close(&stage);
    assert_true(is_found);
}

TEST(a_rank_spins_only_if_it_mostly_wants_a_cpu)
{
    check_running_culprit(99, 0, "rank 1 spins");
    check_running_culprit(20, 80, "rank 1 spins");
    check_running_culprit(1, 2, "rank 1 polls");
}

/* `seconds` has a character for each: "w" is a wait for peers, and "." is a step. */
static double still_percent(const char *seconds)
{
    struct account account = {0};
    struct thread_counters counters = {.time_ns = SECOND};
    int64_t still_ns = 0;
    account_add(&account, &counters, &(struct observation){0}, 0, false);
    for (const char *at = seconds; *at; at++) {
        counters.time_ns += SECOND;
        still_ns = *at == 'w' ? still_ns + SECOND : 0;
        struct observation seen = {.activity = still_ns ? ACTIVITY_PEERS : ACTIVITY_OTHER};
        account_add(&account, &counters, &seen, still_ns, false);
    }
    struct row *row = row_new(&job_process_spec, (struct key){1});
    account_summarize(&account, row);
    double percent = (double)row_number(row, JOB_STEADY_STILL);
    row_unref(row);
    account_free(&account);
    return percent;
}

TEST(the_two_longest_waits_do_not_count_as_recurring)
{
    assert_true(still_percent("....................") == 0);
    assert_true(still_percent("..wwwwwwwwww........") == 50);
    assert_true(still_percent("wwwwwwww...wwwwww.w.") == 70);
    assert_true(still_percent("w.wwwwww...wwwwwwwww") == 75);
    assert_true(still_percent("www.www.www.www.www.") == 30);
}

RUN_TESTS(T(each_known_stack_has_its_meaning_and_line), T(a_damaged_stack_is_still_classified),
          T(sampling_noise_makes_no_straggler), T(a_straggler_among_spinning_ranks_is_found),
          T(a_rank_spins_only_if_it_mostly_wants_a_cpu),
          T(the_two_longest_waits_do_not_count_as_recurring))
