#include "source/sampler.h"

#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "findings/engine.h"
#include "source/backend_set.h"

#define FIRST_RATES_AFTER (120 * MILLISECOND)
#define STARTUP_BUDGET (25 * MILLISECOND)
#define INTERACTIVE_BUDGET (300 * MILLISECOND)
#define UNLIMITED_BUDGET (3600 * SECOND)
#define MAX_PUBLISHED 64 /* when a terminal stops taking output, the oldest are dropped */
#define STOP_TIMEOUT (500 * MILLISECOND)

static const struct sched_param lowest_real_time = {1};

struct sampler {
    pthread_t thread;
    enum sampler_mode mode;
    bool real_time;
    struct job *job;
    int ready_fd, wake_fd, timer_fd;

    pthread_mutex_t lock; /* guards these */
    struct request asked;
    VECTOR(struct snapshot *) published;
    struct recorder *recorder;
    bool stopping, wants_sample_now;
    bool waits_for_reader; /* a sample is due, and waits for the last to be taken */

    struct slot_set recorded_slots;
    struct backend_set *backend_set; /* the thread's own from here on */
    struct rule_engine *rules;
    struct request request;
    struct snapshot *latest;
    int64_t due_ns;
};

static struct snapshot *take_oldest(struct sampler *sampler)
{
    struct snapshot *oldest = sampler->published.count ? sampler->published.items[0] : NULL;
    if (oldest)
        vector_remove(&sampler->published, 0);
    return oldest;
}

static void publish(struct sampler *sampler, bool is_new)
{
    pthread_mutex_lock(&sampler->lock);
    struct snapshot *untaken =
        sampler->published.count == MAX_PUBLISHED ? take_oldest(sampler) : NULL;
    vector_push(&sampler->published, snapshot_ref(sampler->latest));
    if (is_new && sampler->recorder)
        recorder_add(sampler->recorder, sampler->latest);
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
    if (sampler->mode == SAMPLER_INTERACTIVE) {
        take_sample(sampler, STARTUP_BUDGET);
        publish(sampler, false);
        sampler->due_ns = monotonic_ns() + MIN(interval, FIRST_RATES_AFTER);
        return;
    }
    /* The first pass is slow, so its readings are spread out in time; a quick one is the base. */
    take_sample(sampler, UNLIMITED_BUDGET);
    take_sample(sampler, UNLIMITED_BUDGET);
    sampler->due_ns = sampler->latest->time_ns + interval;
    job_start(sampler->job);
}

static void take_due_sample(struct sampler *sampler)
{
    int64_t interval = sampler->request.interval_ns;
    if (sampler->mode == SAMPLER_INTERACTIVE)
        take_sample(sampler, sampler->latest->sequence ? INTERACTIVE_BUDGET : STARTUP_BUDGET);
    else
        take_sample(sampler, UNLIMITED_BUDGET);
    publish(sampler, true);

    /* Keep to the beat, but never catch up on lost ticks with short intervals. */
    sampler->due_ns += interval;
    if (sampler->due_ns < sampler->latest->time_ns + interval * 3 / 4)
        sampler->due_ns = sampler->latest->time_ns + interval;
}

static void apply_request(struct sampler *sampler)
{
    request_copy(&sampler->request, &sampler->asked);
    if (sampler->recorder)
        slots_add_all(&sampler->request.slots, sampler->recorded_slots);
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
        reasons.is_due && sampler->mode == SAMPLER_BATCH && sampler->published.count;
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
    if (sampler->real_time) /* helpers and vendors' libraries must not inherit that */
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
    return error;
}

struct sampler *sampler_start(const struct sysroot *root, const struct schema *schema,
                              const struct collect_config *collect, const struct request *request,
                              enum sampler_mode mode, struct recorder *recorder, struct job *job)
{
    struct sampler *sampler = xcalloc(1, sizeof *sampler);
    sampler->real_time = collect->real_time;
    sampler->job = job;
    sampler->mode = mode;
    sampler->backend_set = backend_set_new(root, schema, collect);
    sampler->rules = rule_engine_new(collect->thresholds);
    pthread_mutex_init(&sampler->lock, NULL);
    request_copy(&sampler->asked, request);
    sampler->recorder = recorder;
    sampler->recorded_slots = recorded_slots(schema);
    apply_request(sampler);
    sampler->ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    sampler->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    sampler->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);

    int error = sampler->ready_fd < 0 || sampler->wake_fd < 0 || sampler->timer_fd < 0
                    ? errno
                    : start_thread(sampler);
    if (!error)
        return sampler;
    sampler_free(sampler);
    errno = error;
    return NULL;
}

bool sampler_stop(struct sampler *sampler)
{
    if (!sampler)
        return true;
    pthread_mutex_lock(&sampler->lock);
    sampler->stopping = true;
    sampler->recorder = NULL;
    pthread_mutex_unlock(&sampler->lock);
    eventfd_write(sampler->wake_fd, 1);

    struct timespec deadline = to_timespec(clock_ns(CLOCK_REALTIME) + STOP_TIMEOUT);
    if (pthread_timedjoin_np(sampler->thread, NULL, &deadline) != 0)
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
    bool waits_for_reader = sampler->waits_for_reader;
    pthread_mutex_unlock(&sampler->lock);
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

void sampler_set_recorder(struct sampler *sampler, struct recorder *recorder)
{
    pthread_mutex_lock(&sampler->lock);
    sampler->recorder = recorder;
    pthread_mutex_unlock(&sampler->lock);
    eventfd_write(sampler->wake_fd, 1);
}
