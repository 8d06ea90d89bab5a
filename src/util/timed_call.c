#include "util/timed_call.h"

#include <pthread.h>

#include "util/clock.h"
#include "util/vector.h"

#define BATCH_SIZE 128
#define WORKER_STACK_BYTES ((size_t)512 << 10)
#define LATE_ANSWER_LIFETIME (60 * SECOND)
#define SLOW_CALL (5 * MILLISECOND) /* a quicker call does not count against the budget */
#define TIMEOUT_OVER_BUDGET (2 * MILLISECOND)

struct timed_call {
    timed_call_fn *run;
    struct buffer subject, answer;
    int result;
    timed_call_done_fn *done;
    void *context;
};

/* Shared by a worker thread and its owner. The one that drops the last reference frees it. */
struct worker {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    int references;
    bool abandoned;

    struct timed_call *batch; /* belongs to the owner; an abandoned worker must not use it */
    size_t next, count;

    struct timed_call current; /* the worker's copy, which stays valid if it is abandoned */
    bool busy;
    int64_t since_ns;  /* when `current` began, or ended */
    int64_t budget_ns; /* the owner's remaining budget, during a batch */
};

struct timed_calls {
    int64_t timeout_ns, budget_ns;
    struct worker *worker;
    VECTOR(struct worker *) stuck_workers;
    struct timed_call batch[BATCH_SIZE];
    size_t count;
};

static void swap_buffers(struct buffer *a, struct buffer *b)
{
    vector_swap(a, b);
}

static void call_clear(struct timed_call *call)
{
    buffer_free(&call->subject);
    buffer_free(&call->answer);
}

/* Called with the lock held, and releases it. */
static void unlock_and_unref(struct worker *worker)
{
    bool last = --worker->references == 0;
    pthread_mutex_unlock(&worker->lock);
    if (!last)
        return;
    call_clear(&worker->current);
    pthread_cond_destroy(&worker->changed);
    pthread_mutex_destroy(&worker->lock);
    free(worker);
}

static void run_next(struct worker *worker)
{
    struct timed_call *call = &worker->batch[worker->next], *current = &worker->current;
    current->run = call->run;
    swap_buffers(&current->subject, &call->subject);
    buffer_clear(&current->answer);
    worker->busy = true;
    worker->since_ns = monotonic_ns();

    pthread_mutex_unlock(&worker->lock);
    int result = current->run(current->subject.bytes, &current->answer);
    pthread_mutex_lock(&worker->lock);

    worker->busy = false;
    if (worker->abandoned) {
        current->result = result;
        worker->since_ns = monotonic_ns();
        return;
    }
    call->result = result;
    buffer_add(&call->answer, current->answer.bytes, current->answer.length);
    int64_t took_ns = monotonic_ns() - worker->since_ns;
    bool slow = took_ns >= SLOW_CALL;
    worker->budget_ns -= slow ? took_ns : 0;
    if (++worker->next == worker->count || slow)
        pthread_cond_signal(&worker->changed);
}

static void *worker_main(void *argument)
{
    struct worker *worker = argument;
    pthread_mutex_lock(&worker->lock);
    while (!worker->abandoned) {
        if (worker->next < worker->count)
            run_next(worker);
        else
            pthread_cond_wait(&worker->changed, &worker->lock);
    }
    unlock_and_unref(worker);
    return NULL;
}

static struct worker *worker_start(void)
{
    struct worker *worker = xcalloc(1, sizeof *worker);
    pthread_mutex_init(&worker->lock, NULL);
    monotonic_condition_init(&worker->changed);
    worker->references = 2;

    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, WORKER_STACK_BYTES);
    pthread_t thread;
    int error = pthread_create(&thread, &attributes, worker_main, worker);
    pthread_attr_destroy(&attributes);
    if (error) {
        free(worker);
        return NULL;
    }
    return worker;
}

static void abandon(struct worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    worker->abandoned = true;
    pthread_cond_signal(&worker->changed);
    unlock_and_unref(worker);
}

struct timed_calls *timed_calls_new(int64_t timeout_ns)
{
    struct timed_calls *calls = xcalloc(1, sizeof *calls);
    calls->timeout_ns = timeout_ns;
    calls->budget_ns = INT64_MAX;
    return calls;
}

void timed_calls_set_budget(struct timed_calls *calls, int64_t budget_ns)
{
    calls->budget_ns = budget_ns;
}

void timed_calls_free(struct timed_calls *calls)
{
    if (!calls)
        return;
    if (calls->worker)
        abandon(calls->worker);
    vector_each(worker, &calls->stuck_workers)
        abandon(*worker);
    vector_free(&calls->stuck_workers);
    array_each(call, calls->batch)
        call_clear(call);
    free(calls);
}

/* Runs the batch from `first` on. Returns the index at which a new worker must continue. */
static size_t run_from(struct timed_calls *calls, size_t first)
{
    struct worker *worker = calls->worker;
    pthread_mutex_lock(&worker->lock);
    worker->batch = calls->batch;
    worker->next = first;
    worker->count = calls->count;
    worker->budget_ns = calls->budget_ns;
    pthread_cond_signal(&worker->changed);

    while (worker->next < worker->count) {
        int64_t now = monotonic_ns();
        int64_t timeout_ns = worker->budget_ns > 0 ? calls->timeout_ns : TIMEOUT_OVER_BUDGET;
        int64_t deadline = (worker->busy ? worker->since_ns : now) + timeout_ns;
        if (now >= deadline) {
            worker->budget_ns -= timeout_ns;
            worker->abandoned = true;
            vector_push(&calls->stuck_workers, worker);
            calls->worker = NULL;
            break;
        }
        struct timespec until = to_timespec(deadline);
        pthread_cond_timedwait(&worker->changed, &worker->lock, &until);
    }
    calls->budget_ns = worker->budget_ns;
    size_t next = worker->next + worker->abandoned;
    pthread_mutex_unlock(&worker->lock);
    return next;
}

/* Drops late answers that are too old, or all of them if STUCK_WORKER_LIMIT has been reached. */
static void drop_unclaimed_answers(struct timed_calls *calls)
{
    bool full = calls->stuck_workers.count >= STUCK_WORKER_LIMIT;
    for (size_t i = calls->stuck_workers.count; i--;) {
        struct worker *worker = calls->stuck_workers.items[i];
        pthread_mutex_lock(&worker->lock);
        if (worker->busy || (!full && monotonic_ns() - worker->since_ns < LATE_ANSWER_LIFETIME)) {
            pthread_mutex_unlock(&worker->lock);
            continue;
        }
        unlock_and_unref(worker);
        vector_remove(&calls->stuck_workers, i);
    }
}

void timed_calls_finish(struct timed_calls *calls)
{
    drop_unclaimed_answers(calls);
    for (size_t next = 0; next < calls->count; next = run_from(calls, next)) {
        if (!calls->worker && calls->stuck_workers.count < STUCK_WORKER_LIMIT)
            calls->worker = worker_start();
        if (!calls->worker)
            break;
    }
    for (size_t i = 0; i < calls->count; i++) {
        struct timed_call *call = &calls->batch[i];
        call->done(call->context, call->result, &call->answer);
    }
    calls->count = 0;
}

/* Returns whether an abandoned worker has the same call. If that has returned, takes its answer. */
static bool answer_from_earlier_run(struct timed_calls *calls, struct timed_call *call)
{
    for (size_t i = 0; i < calls->stuck_workers.count; i++) {
        struct worker *worker = calls->stuck_workers.items[i];
        struct timed_call *earlier = &worker->current;
        if (earlier->run != call->run || !equals(earlier->subject.bytes, call->subject.bytes))
            continue;
        pthread_mutex_lock(&worker->lock);
        if (worker->busy) {
            pthread_mutex_unlock(&worker->lock);
            return true;
        }
        call->result = earlier->result;
        swap_buffers(&call->answer, &earlier->answer);
        unlock_and_unref(worker);
        vector_remove(&calls->stuck_workers, i);
        return true;
    }
    return false;
}

void timed_calls_add(struct timed_calls *calls, timed_call_fn *run, const char *subject,
                     timed_call_done_fn *done, void *context)
{
    struct timed_call *call = &calls->batch[calls->count];
    call->run = run;
    call->result = CALL_TIMED_OUT;
    call->done = done;
    call->context = context;
    buffer_clear(&call->subject);
    buffer_add_string(&call->subject, subject);
    buffer_clear(&call->answer);

    if (answer_from_earlier_run(calls, call))
        done(context, call->result, &call->answer);
    else if (++calls->count == BATCH_SIZE)
        timed_calls_finish(calls);
}

struct reply {
    int result;
    struct buffer *answer;
};

static void keep_reply(void *context, int result, struct buffer *answer)
{
    struct reply *reply = context;
    reply->result = result;
    swap_buffers(reply->answer, answer);
}

int timed_call_run(struct timed_calls *calls, timed_call_fn *run, const char *subject,
                   struct buffer *answer)
{
    struct reply reply = {.result = CALL_TIMED_OUT, .answer = answer};
    timed_calls_add(calls, run, subject, keep_reply, &reply);
    timed_calls_finish(calls);
    return reply.result;
}
