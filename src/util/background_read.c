#include "util/background_read.h"

#include <pthread.h>

#include "util/clock.h"

#define STACK_BYTES ((size_t)512 << 10)
/* On a busy machine the thread first waits for a CPU. That time does not make the read slow. */
#define LONGEST_WAIT_FOR_CPU (100 * MILLISECOND)

enum stage {
    IDLE,
    REQUESTED,
    RUNNING,
    FINISHED
};

struct background {
    const struct background_ops *ops;
    void *work;
    pthread_t thread;
    bool has_thread;

    pthread_mutex_t lock; /* guards the members below */
    pthread_cond_t changed;
    enum stage stage;
    bool stopping, abandoned; /* an abandoned thread frees everything itself */
    int64_t requested_ns, began_ns, finished_ns;
};

struct background *background_new(const struct background_ops *ops, void *work)
{
    struct background *background = xcalloc(1, sizeof *background);
    background->ops = ops;
    background->work = work;
    pthread_mutex_init(&background->lock, NULL);
    monotonic_condition_init(&background->changed);
    return background;
}

static void destroy(struct background *background)
{
    background->ops->release(background->work);
    pthread_cond_destroy(&background->changed);
    pthread_mutex_destroy(&background->lock);
    free(background);
}

static void *thread_main(void *argument)
{
    struct background *background = argument;
    pthread_mutex_lock(&background->lock);
    while (!background->stopping) {
        if (background->stage != REQUESTED) {
            pthread_cond_wait(&background->changed, &background->lock);
            continue;
        }
        background->stage = RUNNING;
        background->began_ns = monotonic_ns();
        pthread_mutex_unlock(&background->lock);
        background->ops->read(background->work);
        pthread_mutex_lock(&background->lock);
        background->stage = FINISHED;
        background->finished_ns = monotonic_ns();
        /* Signalling under the lock would wake the caller only to make it wait for the lock. */
        pthread_mutex_unlock(&background->lock);
        pthread_cond_signal(&background->changed);
        pthread_mutex_lock(&background->lock);
    }
    bool abandoned = background->abandoned;
    pthread_mutex_unlock(&background->lock);
    if (abandoned)
        destroy(background);
    return NULL;
}

void background_free(struct background *background)
{
    if (!background)
        return;
    pthread_t thread = background->thread;
    pthread_mutex_lock(&background->lock);
    bool abandoned = background->abandoned = background->stage == RUNNING;
    background->stopping = true;
    pthread_cond_signal(&background->changed);
    pthread_mutex_unlock(&background->lock);
    if (abandoned) {
        pthread_detach(thread);
        return;
    }
    if (background->has_thread)
        pthread_join(thread, NULL);
    destroy(background);
}

/* If no thread can be started, the read stays requested, and the next call tries again. */
static void start_thread(struct background *background)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    background->has_thread =
        pthread_create(&background->thread, &attributes, thread_main, background) == 0;
    pthread_attr_destroy(&attributes);
}

static void request(struct background *background)
{
    pthread_mutex_lock(&background->lock);
    background->stage = REQUESTED;
    background->requested_ns = monotonic_ns();
    pthread_mutex_unlock(&background->lock);
    pthread_cond_signal(&background->changed);
}

static void await(struct background *background, int64_t wait_ns)
{
    pthread_mutex_lock(&background->lock);
    while (background->stage != FINISHED) {
        int64_t now = monotonic_ns();
        int64_t began = background->stage == RUNNING ? background->began_ns : now;
        int64_t deadline = MIN(began, background->requested_ns + LONGEST_WAIT_FOR_CPU) + wait_ns;
        if (now >= deadline)
            break;
        struct timespec until = to_timespec(deadline);
        pthread_cond_timedwait(&background->changed, &background->lock, &until);
    }
    pthread_mutex_unlock(&background->lock);
}

bool background_collect(struct background *background, void *context)
{
    pthread_mutex_lock(&background->lock);
    bool finished = background->stage == FINISHED;
    if (finished)
        background->stage = IDLE;
    pthread_mutex_unlock(&background->lock);
    if (finished)
        background->ops->take(context, background->work);
    return finished;
}

bool background_read(struct background *background, int64_t wait_ns, void *context)
{
    if (!background->has_thread)
        start_thread(background);
    pthread_mutex_lock(&background->lock);
    enum stage stage = background->stage;
    bool was_slow =
        stage == FINISHED && background->finished_ns - background->requested_ns > wait_ns;
    pthread_mutex_unlock(&background->lock);
    if (stage == REQUESTED || stage == RUNNING)
        return false;
    if (was_slow) {
        background_collect(background, context);
        request(background);
        return true;
    }
    request(background);
    await(background, wait_ns);
    return background_collect(background, context);
}

int64_t background_running_ns(struct background *background)
{
    pthread_mutex_lock(&background->lock);
    bool running = background->stage == REQUESTED || background->stage == RUNNING;
    int64_t since_ns = background->requested_ns;
    pthread_mutex_unlock(&background->lock);
    return running ? monotonic_ns() - since_ns : 0;
}
