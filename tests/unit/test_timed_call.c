#include <semaphore.h>
#include <stdatomic.h>
#include <unistd.h>

#include "tests/unit/unit.h"
#include "util/background_read.h"
#include "util/clock.h"
#include "util/timed_call.h"

static sem_t release;
static atomic_int stuck_runs;

static int echo(const char *subject, struct buffer *answer)
{
    if (starts_with(subject, "stuck")) {
        stuck_runs++;
        sem_wait(&release);
    }
    buffer_add_string(answer, subject);
    return 0;
}

static void keep_number(void *slot, int result, struct buffer *answer)
{
    *(long *)slot = result < 0 ? result : strtol(answer->bytes, NULL, 10);
}

static int ask_until_answered(struct timed_calls *timed_calls, const char *subject,
                              struct buffer *answer)
{
    int result = CALL_TIMED_OUT;
    for (int tries = 0; tries < 5000 && result == CALL_TIMED_OUT; tries++) {
        usleep(1000);
        result = timed_call_run(timed_calls, echo, subject, answer);
    }
    return result;
}

TEST(a_stuck_call_does_not_stop_the_others_and_is_not_repeated)
{
    struct timed_calls *timed_calls = timed_calls_new(300 * MILLISECOND);
    struct buffer answer = {0};
    long answers[1000];
    sem_init(&release, 0, 0);
    stuck_runs = 0;
    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < 1000; i++) {
            char subject[16];
            timed_calls_add(timed_calls, echo, i == 500 ? "stuck" : FORMAT(subject, "%d", i),
                            keep_number, &answers[i]);
        }
        timed_calls_finish(timed_calls);
        for (int i = 0; i < 1000; i++)
            assert_int_equal(answers[i], i == 500 ? CALL_TIMED_OUT : i);
    }
    sem_post(&release);
    assert_int_equal(ask_until_answered(timed_calls, "stuck", &answer), 0);
    assert_string_equal(answer.bytes, "stuck");
    assert_int_equal(stuck_runs, 1);
    buffer_free(&answer);
    timed_calls_free(timed_calls);
}

TEST(stuck_workers_are_bounded_and_work_resumes_when_they_return)
{
    struct timed_calls *timed_calls = timed_calls_new(2 * MILLISECOND);
    struct buffer answer = {0};
    sem_init(&release, 0, 0);
    stuck_runs = 0;
    for (int i = 0; i < STUCK_WORKER_LIMIT + 20; i++) {
        char subject[24];
        assert_int_equal(timed_call_run(timed_calls, echo, FORMAT(subject, "stuck %d", i), &answer),
                         CALL_TIMED_OUT);
    }
    assert_in_range(stuck_runs, 1, STUCK_WORKER_LIMIT);
    for (int i = 0; i < STUCK_WORKER_LIMIT; i++)
        sem_post(&release);
    assert_int_equal(ask_until_answered(timed_calls, "fine", &answer), 0);
    buffer_free(&answer);
    timed_calls_free(timed_calls);
}

TEST(calls_over_the_budget_time_out_and_answer_later)
{
    struct timed_calls *timed_calls = timed_calls_new(3600 * SECOND);
    struct buffer answer = {0};
    sem_init(&release, 0, 0);
    timed_calls_set_budget(timed_calls, 0);
    assert_int_equal(timed_call_run(timed_calls, echo, "stuck", &answer), CALL_TIMED_OUT);
    sem_post(&release);
    assert_int_equal(ask_until_answered(timed_calls, "stuck", &answer), 0);
    buffer_free(&answer);
    timed_calls_free(timed_calls);
}

static sem_t began, released;

static void count_when_released(void *count)
{
    sem_post(&began);
    sem_wait(&release);
    ++*(int *)count;
}

static void take_count(void *taken, void *count)
{
    *(int *)taken = *(int *)count;
}

static void release_count(void *count)
{
    free(count);
    sem_post(&released);
}

TEST(a_background_read_is_waited_for_only_while_it_is_quick)
{
    static const struct background_ops ops = {count_when_released, take_count, release_count};
    sem_init(&release, 0, 1);
    sem_init(&began, 0, 0);
    sem_init(&released, 0, 0);
    struct background *background = background_new(&ops, xcalloc(1, sizeof(int)));
    int taken = 0;
    assert_true(background_read(background, 3600 * SECOND, &taken));
    assert_int_equal(taken, 1);

    assert_false(background_read(background, MILLISECOND, &taken));
    assert_false(background_read(background, 3600 * SECOND, &taken));
    assert_true(background_running_ns(background) >= MILLISECOND);
    sem_post(&release);
    while (!background_read(background, MILLISECOND, &taken))
        usleep(1000);
    assert_int_equal(taken, 2);

    /* The third read has been started, and it outlives its owner. */
    for (int reads = 0; reads < 3; reads++)
        sem_wait(&began);
    background_free(background);
    assert_int_equal(sem_trywait(&released), -1);
    sem_post(&release);
    sem_wait(&released);
}

RUN_TESTS(T(calls_over_the_budget_time_out_and_answer_later),
          T(a_background_read_is_waited_for_only_while_it_is_quick),
          T(a_stuck_call_does_not_stop_the_others_and_is_not_repeated),
          T(stuck_workers_are_bounded_and_work_resumes_when_they_return))
