#include "util/timed_call.h"

#include <pthread.h>

#include "util/clock.h"
#include "util/vector.h"

#define BATCH_SIZE 128
#define HELPER_STACK_BYTES ((size_t)512 << 10)
#define LATE_ANSWER_LIFE (60 * SECOND)
#define SLOW_CALL (5 * MILLISECOND) /* a quicker one does not count against the budget */
#define TIMEOUT_OVER_BUDGET (2 * MILLISECOND)

struct timed_call {
    timed_call_fn *run;
    struct buffer subject, answer;
    int result;
    timed_call_done_fn *done;
    void *context;
};

/* Shared by a helper thread and its owner; whichever lets go last frees it. */
struct helper {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    int holders;
    bool dismissed;

    struct timed_call *batch; /* the owner's; not touched once dismissed */
    size_t next, count;

    struct timed_call current; /* the helper's own copy, which survives being left behind */
    bool busy;
    int64_t since_ns;  /* when `current` began, or ended */
    int64_t budget_ns; /* what is left of the owner's, during a batch */
};

struct timed_calls {
    int64_t timeout_ns, budget_ns;
    struct helper *helper;
    VECTOR(struct helper *) left_behind;
    struct timed_call batch[BATCH_SIZE];
    size_t count;
};

static void swap_buffers(struct buffer *a, struct buffer *b)
{
    vector_swap(a, b);
}

static void timed_call_clear(struct timed_call *timed_call)
{
    buffer_free(&timed_call->subject);
    buffer_free(&timed_call->answer);
}

/* Called with the lock held, and releases it. */
static void let_go(struct helper *helper)
{
    bool last = --helper->holders == 0;
    pthread_mutex_unlock(&helper->lock);
    if (!last)
        return;
    timed_call_clear(&helper->current);
    pthread_cond_destroy(&helper->changed);
    pthread_mutex_destroy(&helper->lock);
    free(helper);
}

static void run_next(struct helper *helper)
{
    struct timed_call *timed_call = &helper->batch[helper->next], *current = &helper->current;
    current->run = timed_call->run;
    swap_buffers(&current->subject, &timed_call->subject);
    buffer_clear(&current->answer);
    helper->busy = true;
    helper->since_ns = monotonic_ns();

    pthread_mutex_unlock(&helper->lock);
    int result = current->run(current->subject.bytes, &current->answer);
    pthread_mutex_lock(&helper->lock);

    helper->busy = false;
    if (helper->dismissed) {
        current->result = result;
        helper->since_ns = monotonic_ns();
        return;
    }
    timed_call->result = result;
    buffer_add(&timed_call->answer, current->answer.bytes, current->answer.length);
    int64_t took_ns = monotonic_ns() - helper->since_ns;
    bool slow = took_ns >= SLOW_CALL;
    helper->budget_ns -= slow ? took_ns : 0;
    if (++helper->next == helper->count || slow)
        pthread_cond_signal(&helper->changed);
}

static void *helper_main(void *argument)
{
    struct helper *helper = argument;
    pthread_mutex_lock(&helper->lock);
    while (!helper->dismissed) {
        if (helper->next < helper->count)
            run_next(helper);
        else
            pthread_cond_wait(&helper->changed, &helper->lock);
    }
    let_go(helper);
    return NULL;
}

static struct helper *helper_start(void)
{
    struct helper *helper = xcalloc(1, sizeof *helper);
    pthread_mutex_init(&helper->lock, NULL);
    pthread_cond_init(&helper->changed, NULL);
    helper->holders = 2;

    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, HELPER_STACK_BYTES);
    pthread_t thread;
    int error = pthread_create(&thread, &attributes, helper_main, helper);
    pthread_attr_destroy(&attributes);
    if (error) {
        free(helper);
        return NULL;
    }
    return helper;
}

static void dismiss(struct helper *helper)
{
    pthread_mutex_lock(&helper->lock);
    helper->dismissed = true;
    pthread_cond_signal(&helper->changed);
    let_go(helper);
}

struct timed_calls *timed_calls_new(int64_t timeout_ns)
{
    struct timed_calls *timed_calls = xcalloc(1, sizeof *timed_calls);
    timed_calls->timeout_ns = timeout_ns;
    timed_calls->budget_ns = INT64_MAX;
    return timed_calls;
}

void timed_calls_set_budget(struct timed_calls *timed_calls, int64_t budget_ns)
{
    timed_calls->budget_ns = budget_ns;
}

void timed_calls_free(struct timed_calls *timed_calls)
{
    if (!timed_calls)
        return;
    if (timed_calls->helper)
        dismiss(timed_calls->helper);
    vector_each(helper, &timed_calls->left_behind)
        dismiss(*helper);
    vector_free(&timed_calls->left_behind);
    array_each(timed_call, timed_calls->batch)
        timed_call_clear(timed_call);
    free(timed_calls);
}

/* Gives the batch from `first` on to the helper; returns where the next helper must go on. */
static size_t run_from(struct timed_calls *timed_calls, size_t first)
{
    struct helper *helper = timed_calls->helper;
    pthread_mutex_lock(&helper->lock);
    helper->batch = timed_calls->batch;
    helper->next = first;
    helper->count = timed_calls->count;
    helper->budget_ns = timed_calls->budget_ns;
    pthread_cond_signal(&helper->changed);

    while (helper->next < helper->count) {
        int64_t now = monotonic_ns();
        int64_t timeout_ns = helper->budget_ns > 0 ? timed_calls->timeout_ns : TIMEOUT_OVER_BUDGET;
        int64_t deadline = (helper->busy ? helper->since_ns : now) + timeout_ns;
        if (now >= deadline) {
            helper->budget_ns -= timeout_ns;
            helper->dismissed = true;
            vector_push(&timed_calls->left_behind, helper);
            timed_calls->helper = NULL;
            break;
        }
        struct timespec until = to_timespec(deadline);
        pthread_cond_clockwait(&helper->changed, &helper->lock, CLOCK_MONOTONIC, &until);
    }
    timed_calls->budget_ns = helper->budget_ns;
    size_t next = helper->next + helper->dismissed;
    pthread_mutex_unlock(&helper->lock);
    return next;
}

/* Drops late answers that nobody came back for, and all of them when room is short. */
static void forget_unclaimed(struct timed_calls *timed_calls)
{
    bool full = timed_calls->left_behind.count >= STUCK_WORKER_LIMIT;
    for (size_t i = timed_calls->left_behind.count; i--;) {
        struct helper *helper = timed_calls->left_behind.items[i];
        pthread_mutex_lock(&helper->lock);
        if (helper->busy || (!full && monotonic_ns() - helper->since_ns < LATE_ANSWER_LIFE)) {
            pthread_mutex_unlock(&helper->lock);
            continue;
        }
        let_go(helper);
        vector_remove(&timed_calls->left_behind, i);
    }
}

void timed_calls_finish(struct timed_calls *timed_calls)
{
    forget_unclaimed(timed_calls);
    for (size_t next = 0; next < timed_calls->count; next = run_from(timed_calls, next)) {
        if (!timed_calls->helper && timed_calls->left_behind.count < STUCK_WORKER_LIMIT)
            timed_calls->helper = helper_start();
        if (!timed_calls->helper)
            break;
    }
    for (size_t i = 0; i < timed_calls->count; i++) {
        struct timed_call *timed_call = &timed_calls->batch[i];
        timed_call->done(timed_call->context, timed_call->result, &timed_call->answer);
    }
    timed_calls->count = 0;
}

/* If this errand was left behind, gives it that run's outcome so far. */
static bool answer_from_earlier_run(struct timed_calls *timed_calls, struct timed_call *timed_call)
{
    for (size_t i = 0; i < timed_calls->left_behind.count; i++) {
        struct helper *helper = timed_calls->left_behind.items[i];
        struct timed_call *earlier = &helper->current;
        if (earlier->run != timed_call->run ||
            !equals(earlier->subject.bytes, timed_call->subject.bytes))
            continue;
        pthread_mutex_lock(&helper->lock);
        if (helper->busy) {
            pthread_mutex_unlock(&helper->lock);
            return true;
        }
        timed_call->result = earlier->result;
        swap_buffers(&timed_call->answer, &earlier->answer);
        let_go(helper);
        vector_remove(&timed_calls->left_behind, i);
        return true;
    }
    return false;
}

void timed_calls_add(struct timed_calls *timed_calls, timed_call_fn *run, const char *subject,
                     timed_call_done_fn *done, void *context)
{
    struct timed_call *timed_call = &timed_calls->batch[timed_calls->count];
    timed_call->run = run;
    timed_call->result = CALL_TIMED_OUT;
    timed_call->done = done;
    timed_call->context = context;
    buffer_clear(&timed_call->subject);
    buffer_add_string(&timed_call->subject, subject);
    buffer_clear(&timed_call->answer);

    if (answer_from_earlier_run(timed_calls, timed_call))
        done(context, timed_call->result, &timed_call->answer);
    else if (++timed_calls->count == BATCH_SIZE)
        timed_calls_finish(timed_calls);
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

int timed_call_run(struct timed_calls *timed_calls, timed_call_fn *run, const char *subject,
                   struct buffer *answer)
{
    struct reply reply = {.result = CALL_TIMED_OUT, .answer = answer};
    timed_calls_add(timed_calls, run, subject, keep_reply, &reply);
    timed_calls_finish(timed_calls);
    return reply.result;
}
