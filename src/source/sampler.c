#include "source/sampler.h"

#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "findings/engine.h"
#include "source/backend_set.h"

#define FIRST_RATES_AFTER (120 * MILLISECOND)
/* How long a back end may spend in one sample on work that a later sample could do: */
#define STARTUP_BUDGET (25 * MILLISECOND)
#define INTERACTIVE_BUDGET (300 * MILLISECOND)
#define UNLIMITED_BUDGET (3600 * SECOND)
/* When a stalled terminal blocks the reader, snapshots beyond this many are dropped, oldest first.
 */
#define MAX_PUBLISHED 64
#define STOP_TIMEOUT (500 * MILLISECOND)
#define FIRST_TRIM_AFTER (4 * SECOND) /* by then, the rows of the first samples have been freed */
#define TRIM_PERIOD (30 * SECOND)
#define LARGE_BLOCK (512 << 10)

static const struct sched_param lowest_real_time = {1};

struct sampler {
    const struct sysroot *root;
    const struct schema *schema;
    enum source_mode mode;
    bool real_time;
    struct job *job;
    pthread_t thread;
    bool has_thread;
    int ready_fd, wake_fd, timer_fd;

    pthread_mutex_t lock; /* guards the members of this group */
    struct request asked;
    VECTOR(struct snapshot *) published;
    struct sample_callback callback;
    bool stopping, wants_sample_now;
    bool waits_for_reader; /* a sample is due, but the previous one has not been taken */

    /* Only the sampler's thread uses these. */
    struct backend_set *backend_set;
    struct rule_engine *rules;
    struct request request; /* `asked`, with the tables of the callback */
    struct snapshot *latest;
    int64_t due_ns, trim_due_ns;
};

static struct snapshot *take_oldest(struct sampler *sampler)
{
    struct snapshot *oldest = sampler->published.count ? sampler->published.items[0] : NULL;
    if (oldest)
        vector_remove(&sampler->published, 0);
    return oldest;
}

/* `is_new` is false for the sample without rates at the start, and for added detail. */
static void publish(struct sampler *sampler, bool is_new)
{
    pthread_mutex_lock(&sampler->lock);
    struct snapshot *untaken =
        sampler->published.count == MAX_PUBLISHED ? take_oldest(sampler) : NULL;
    vector_push(&sampler->published, snapshot_ref(sampler->latest));
    if (is_new && sampler->callback.take)
        sampler->callback.take(sampler->callback.context, sampler->latest);
    pthread_mutex_unlock(&sampler->lock);
    snapshot_unref(untaken);
    eventfd_write(sampler->ready_fd, 1);
}

static void replace_latest(struct sampler *sampler, struct snapshot *snapshot)
{
    snapshot_unref(sampler->latest);
    sampler->latest = snapshot;
}

static void take_sample(struct sampler *sampler, int64_t budget_ns)
{
    replace_latest(sampler, backend_set_sample(sampler->backend_set, sampler->latest,
                                               &sampler->request, budget_ns));
    rules_evaluate(sampler->rules, sampler->latest);
}

static void take_first_sample(struct sampler *sampler)
{
    int64_t interval = sampler->request.interval_ns;
    if (sampler->mode == SOURCE_INTERACTIVE) {
        take_sample(sampler, STARTUP_BUDGET);
        publish(sampler, false);
        sampler->due_ns = monotonic_ns() + MIN(interval, FIRST_RATES_AFTER);
        return;
    }
    /* The first sample is slow, so its readings are far apart in time. Base rates on a second one.
     */
    take_sample(sampler, UNLIMITED_BUDGET);
    take_sample(sampler, UNLIMITED_BUDGET);
    /* If that was delayed, its last readings would be too recent to give any rate. */
    sampler->due_ns =
        MAX(sampler->latest->time_ns + interval, monotonic_ns() + SHORTEST_INTERVAL / 2);
    job_start(sampler->job);
}

/* glibc would never return the memory of the start-up, or of the busiest minute. */
static void trim_heap(struct sampler *sampler)
{
    if (monotonic_ns() < sampler->trim_due_ns)
        return;
    sampler->trim_due_ns = monotonic_ns() + TRIM_PERIOD;
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}

static void take_due_sample(struct sampler *sampler)
{
    int64_t interval = sampler->request.interval_ns;
    if (sampler->mode == SOURCE_INTERACTIVE)
        take_sample(sampler, sampler->latest->sequence ? INTERACTIVE_BUDGET : STARTUP_BUDGET);
    else
        take_sample(sampler, UNLIMITED_BUDGET);
    publish(sampler, true);
    trim_heap(sampler);

    /* Stay on schedule. After a delay, restart the schedule rather than take short intervals. */
    sampler->due_ns += interval;
    if (sampler->due_ns < sampler->latest->time_ns + interval * 3 / 4)
        sampler->due_ns = sampler->latest->time_ns + interval;
}

static void apply_request(struct sampler *sampler)
{
    request_copy(&sampler->request, &sampler->asked);
    slots_add_all(&sampler->request.slots, sampler->callback.slots);
}

struct wake_reasons {
    bool stop, more_detail, is_due, reader_is_behind;
};

static struct wake_reasons read_wake_reasons(struct sampler *sampler)
{
    pthread_mutex_lock(&sampler->lock);
    struct wake_reasons reasons = {
        .stop = sampler->stopping,
        .more_detail = request_asks_more(&sampler->asked, &sampler->request),
    };
    if (sampler->asked.interval_ns != sampler->request.interval_ns)
        sampler->due_ns = sampler->latest->time_ns + sampler->asked.interval_ns;
    if (sampler->wants_sample_now)
        sampler->due_ns = sampler->latest->time_ns + SHORTEST_INTERVAL;
    reasons.is_due = monotonic_ns() >= sampler->due_ns;
    reasons.reader_is_behind = sampler->waits_for_reader =
        reasons.is_due && sampler->mode == SOURCE_BATCH && sampler->published.count;
    apply_request(sampler);
    pthread_mutex_unlock(&sampler->lock);
    return reasons;
}

static void wait_for_wake(const struct sampler *sampler, bool or_due_time)
{
    int64_t mid_interval_ns = backend_set_mid_interval_ns(sampler->backend_set);
    int64_t wake_ns = mid_interval_ns ? MIN(mid_interval_ns, sampler->due_ns) : sampler->due_ns;
    struct itimerspec alarm = {.it_value = to_timespec(wake_ns)};
    struct pollfd fds[] = {{sampler->wake_fd, POLLIN, 0}, {sampler->timer_fd, POLLIN, 0}};
    timerfd_settime(sampler->timer_fd, TFD_TIMER_ABSTIME, &alarm, NULL);
    if (poll(fds, or_due_time ? 2 : 1, -1) > 0 && fds[0].revents)
        eventfd_read(sampler->wake_fd, &(eventfd_t){0});
}

static void *sampler_main(void *argument)
{
    struct sampler *sampler = argument;
    /* Worker threads and vendor processes must not inherit the real-time priority. */
    if (sampler->real_time)
        sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &lowest_real_time);
    take_first_sample(sampler);
    for (struct wake_reasons reasons; !(reasons = read_wake_reasons(sampler)).stop;) {
        int64_t mid_interval_ns = backend_set_mid_interval_ns(sampler->backend_set);
        if (reasons.is_due && !reasons.reader_is_behind) {
            take_due_sample(sampler);
        } else if (reasons.more_detail) {
            replace_latest(sampler, backend_set_add_detail(sampler->backend_set, sampler->latest,
                                                           &sampler->request));
            publish(sampler, false);
        } else if (mid_interval_ns && monotonic_ns() >= mid_interval_ns) {
            backend_set_mid_interval(sampler->backend_set);
        } else {
            wait_for_wake(sampler, !reasons.reader_is_behind);
        }
    }
    return NULL;
}

static void sampler_free(struct sampler *sampler)
{
    backend_set_free(sampler->backend_set);
    rule_engine_free(sampler->rules);
    vector_each(snapshot, &sampler->published)
        snapshot_unref(*snapshot);
    vector_free(&sampler->published);
    snapshot_unref(sampler->latest);
    request_free(&sampler->asked);
    request_free(&sampler->request);
    file_close(&sampler->ready_fd);
    file_close(&sampler->wake_fd);
    file_close(&sampler->timer_fd);
    pthread_mutex_destroy(&sampler->lock);
    free(sampler);
}

/* Returns 0 or -errno. */
static int start_thread(struct sampler *sampler)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (sampler->real_time) {
        pthread_attr_setinheritsched(&attributes, PTHREAD_EXPLICIT_SCHED);
        pthread_attr_setschedpolicy(&attributes, SCHED_FIFO);
        pthread_attr_setschedparam(&attributes, &lowest_real_time);
    }
    int error = pthread_create(&sampler->thread, &attributes, sampler_main, sampler);
    pthread_attr_destroy(&attributes);
    return -error;
}

struct sampler *sampler_new(const struct sysroot *root, const struct schema *schema)
{
    struct sampler *sampler = xcalloc(1, sizeof *sampler);
    *sampler = (struct sampler){root, schema, .ready_fd = -1, .wake_fd = -1, .timer_fd = -1};
    pthread_mutex_init(&sampler->lock, NULL);
    return sampler;
}

int sampler_start(struct sampler *sampler, const struct source_config *config)
{
#ifdef __GLIBC__
    /* Unless the threshold is set, glibc raises it to the largest block that has been freed. */
    mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK);
    mallopt(M_TRIM_THRESHOLD, 2 * LARGE_BLOCK);
#endif
    sampler->trim_due_ns = monotonic_ns() + FIRST_TRIM_AFTER;
    sampler->mode = config->mode;
    sampler->real_time = config->collect->real_time;
    sampler->job = config->job;
    sampler->backend_set = backend_set_new(sampler->root, sampler->schema, config->collect);
    sampler->rules = rule_engine_new(config->thresholds);
    request_copy(&sampler->asked, config->request);
    apply_request(sampler);
    sampler->ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    sampler->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    sampler->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    if (sampler->ready_fd < 0 || sampler->wake_fd < 0 || sampler->timer_fd < 0)
        return -errno;
    int result = start_thread(sampler);
    sampler->has_thread = result == 0;
    return result;
}

static bool stop_thread(struct sampler *sampler)
{
    pthread_mutex_lock(&sampler->lock);
    sampler->stopping = true;
    pthread_mutex_unlock(&sampler->lock);
    eventfd_write(sampler->wake_fd, 1);
    struct timespec deadline = to_timespec(clock_ns(CLOCK_REALTIME) + STOP_TIMEOUT);
    return pthread_timedjoin_np(sampler->thread, NULL, &deadline) == 0;
}

bool sampler_close(struct sampler *sampler)
{
    if (sampler->has_thread && !stop_thread(sampler))
        return false;
    sampler_free(sampler);
    return true;
}

int sampler_fd(const struct sampler *sampler)
{
    return sampler->ready_fd;
}

struct snapshot *sampler_take(struct sampler *sampler)
{
    eventfd_read(sampler->ready_fd, &(eventfd_t){0});
    pthread_mutex_lock(&sampler->lock);
    struct snapshot *snapshot = take_oldest(sampler);
    bool waits_for_reader = sampler->waits_for_reader, has_more = sampler->published.count > 0;
    pthread_mutex_unlock(&sampler->lock);
    if (has_more)
        eventfd_write(sampler->ready_fd, 1);
    if (waits_for_reader)
        eventfd_write(sampler->wake_fd, 1);
    return snapshot;
}

void sampler_request(struct sampler *sampler, const struct request *request)
{
    pthread_mutex_lock(&sampler->lock);
    bool urgent = request_asks_more(request, &sampler->asked) ||
                  request->interval_ns != sampler->asked.interval_ns;
    request_copy(&sampler->asked, request);
    pthread_mutex_unlock(&sampler->lock);
    if (urgent)
        eventfd_write(sampler->wake_fd, 1);
}

void sampler_sample_now(struct sampler *sampler)
{
    pthread_mutex_lock(&sampler->lock);
    sampler->wants_sample_now = true;
    pthread_mutex_unlock(&sampler->lock);
    eventfd_write(sampler->wake_fd, 1);
}

void sampler_set_callback(struct sampler *sampler, struct sample_callback callback)
{
    pthread_mutex_lock(&sampler->lock);
    sampler->callback = callback;
    pthread_mutex_unlock(&sampler->lock);
    if (sampler->has_thread)
        eventfd_write(sampler->wake_fd, 1);
}
