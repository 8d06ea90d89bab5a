#include "util/timed_call.h"

#include <pthread.h>

#include "util/clock.h"
#include "util/vector.h"

#define BATCH_SIZE 128
#define HELPER_STACK_BYTES ((size_t)512 << 10)
#define LATE_ANSWER_LIFE (60 * SECOND)
#define SLOW_ERRAND (5 * MILLISECOND) /* a quicker one does not count against the budget */
#define PATIENCE_OVER_BUDGET (2 * MILLISECOND)

struct errand {
    errand_fn *run;
    struct buffer subject, answer;
    int result;
    errand_done_fn *done;
    void *context;
};

/* Shared by a helper thread and its owner; whichever lets go last frees it. */
struct helper {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    int holders;
    bool dismissed;

    struct errand *batch; /* the owner's; not touched once dismissed */
    size_t next, count;

    struct errand current; /* the helper's own copy, which survives being left behind */
    bool busy;
    int64_t since_ns;  /* when `current` began, or ended */
    int64_t budget_ns; /* what is left of the owner's, during a batch */
};

struct errands {
    int64_t patience_ns, budget_ns;
    struct helper *helper;
    VECTOR(struct helper *) left_behind;
    struct errand batch[BATCH_SIZE];
    size_t count;
};

static void swap_buffers(struct buffer *a, struct buffer *b)
{
    vector_swap(a, b);
}

static void errand_clear(struct errand *errand)
{
    buffer_free(&errand->subject);
    buffer_free(&errand->answer);
}

/* Called with the lock held, and releases it. */
static void let_go(struct helper *helper)
{
    bool last = --helper->holders == 0;
    pthread_mutex_unlock(&helper->lock);
    if (!last)
        return;
    errand_clear(&helper->current);
    pthread_cond_destroy(&helper->changed);
    pthread_mutex_destroy(&helper->lock);
    free(helper);
}

static void run_next(struct helper *helper)
{
    struct errand *errand = &helper->batch[helper->next], *current = &helper->current;
    current->run = errand->run;
    swap_buffers(&current->subject, &errand->subject);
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
    errand->result = result;
    buffer_add(&errand->answer, current->answer.bytes, current->answer.length);
    int64_t took_ns = monotonic_ns() - helper->since_ns;
    bool slow = took_ns >= SLOW_ERRAND;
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

struct errands *errands_new(int64_t patience_ns)
{
    struct errands *errands = xcalloc(1, sizeof *errands);
    errands->patience_ns = patience_ns;
    errands->budget_ns = INT64_MAX;
    return errands;
}

void errands_set_budget(struct errands *errands, int64_t budget_ns)
{
    errands->budget_ns = budget_ns;
}

void errands_free(struct errands *errands)
{
    if (!errands)
        return;
    if (errands->helper)
        dismiss(errands->helper);
    vector_each(helper, &errands->left_behind)
        dismiss(*helper);
    vector_free(&errands->left_behind);
    array_each(errand, errands->batch)
        errand_clear(errand);
    free(errands);
}

/* Gives the batch from `first` on to the helper; returns where the next helper must go on. */
static size_t run_from(struct errands *errands, size_t first)
{
    struct helper *helper = errands->helper;
    pthread_mutex_lock(&helper->lock);
    helper->batch = errands->batch;
    helper->next = first;
    helper->count = errands->count;
    helper->budget_ns = errands->budget_ns;
    pthread_cond_signal(&helper->changed);

    while (helper->next < helper->count) {
        int64_t now = monotonic_ns();
        int64_t patience_ns = helper->budget_ns > 0 ? errands->patience_ns : PATIENCE_OVER_BUDGET;
        int64_t deadline = (helper->busy ? helper->since_ns : now) + patience_ns;
        if (now >= deadline) {
            helper->budget_ns -= patience_ns;
            helper->dismissed = true;
            vector_push(&errands->left_behind, helper);
            errands->helper = NULL;
            break;
        }
        struct timespec until = to_timespec(deadline);
        pthread_cond_clockwait(&helper->changed, &helper->lock, CLOCK_MONOTONIC, &until);
    }
    errands->budget_ns = helper->budget_ns;
    size_t next = helper->next + helper->dismissed;
    pthread_mutex_unlock(&helper->lock);
    return next;
}

/* Drops late answers that nobody came back for, and all of them when room is short. */
static void forget_unclaimed(struct errands *errands)
{
    bool full = errands->left_behind.count >= ERRAND_STUCK_LIMIT;
    for (size_t i = errands->left_behind.count; i--;) {
        struct helper *helper = errands->left_behind.items[i];
        pthread_mutex_lock(&helper->lock);
        if (helper->busy || (!full && monotonic_ns() - helper->since_ns < LATE_ANSWER_LIFE)) {
            pthread_mutex_unlock(&helper->lock);
            continue;
        }
        let_go(helper);
        vector_remove(&errands->left_behind, i);
    }
}

void errands_finish(struct errands *errands)
{
    forget_unclaimed(errands);
    for (size_t next = 0; next < errands->count; next = run_from(errands, next)) {
        if (!errands->helper && errands->left_behind.count < ERRAND_STUCK_LIMIT)
            errands->helper = helper_start();
        if (!errands->helper)
            break;
    }
    for (size_t i = 0; i < errands->count; i++) {
        struct errand *errand = &errands->batch[i];
        errand->done(errand->context, errand->result, &errand->answer);
    }
    errands->count = 0;
}

/* If this errand was left behind, gives it that run's outcome so far. */
static bool answer_from_earlier_run(struct errands *errands, struct errand *errand)
{
    for (size_t i = 0; i < errands->left_behind.count; i++) {
        struct helper *helper = errands->left_behind.items[i];
        struct errand *earlier = &helper->current;
        if (earlier->run != errand->run || !equals(earlier->subject.bytes, errand->subject.bytes))
            continue;
        pthread_mutex_lock(&helper->lock);
        if (helper->busy) {
            pthread_mutex_unlock(&helper->lock);
            return true;
        }
        errand->result = earlier->result;
        swap_buffers(&errand->answer, &earlier->answer);
        let_go(helper);
        vector_remove(&errands->left_behind, i);
        return true;
    }
    return false;
}

void errands_add(struct errands *errands, errand_fn *run, const char *subject, errand_done_fn *done,
                 void *context)
{
    struct errand *errand = &errands->batch[errands->count];
    errand->run = run;
    errand->result = ERRAND_LATE;
    errand->done = done;
    errand->context = context;
    buffer_clear(&errand->subject);
    buffer_add_string(&errand->subject, subject);
    buffer_clear(&errand->answer);

    if (answer_from_earlier_run(errands, errand))
        done(context, errand->result, &errand->answer);
    else if (++errands->count == BATCH_SIZE)
        errands_finish(errands);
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

int errands_ask(struct errands *errands, errand_fn *run, const char *subject, struct buffer *answer)
{
    struct reply reply = {.result = ERRAND_LATE, .answer = answer};
    errands_add(errands, run, subject, keep_reply, &reply);
    errands_finish(errands);
    return reply.result;
}
