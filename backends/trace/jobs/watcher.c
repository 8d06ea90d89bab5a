#include "backends/trace/jobs/watcher.h"

#include "backends/trace/jobs/watched.h"

#define PERIOD (250 * MILLISECOND)
#define IDLE_PERIOD SECOND
#define IDLE_AFTER (5 * SECOND)
#define POOL_PERIOD (2 * SECOND) /* for all workers together, if nobody waits for their data */
#define UNREADABLE_PERIOD (20 * SECOND)
#define NEVER (100 * DAY)

/* The parts of one CPU that sampling may use, and that reading symbols may use. */
#define SAMPLING_SHARE 0.006
#define LOADING_SHARE 0.0005
#define MOST_SAMPLING_CREDIT (30 * MILLISECOND)
#define MOST_LOADING_CREDIT (2 * SECOND)
#define LONGEST_PLAIN_READ (4 * MILLISECOND) /* a read that takes longer has loaded symbols */

struct budget {
    int64_t updated_ns, own_cpu_ns;
    int64_t sampling_ns, loading_ns; /* the credit that is left */
};

struct watcher {
    atomic_int references; /* the back end, and the thread while it runs */
    pthread_t thread;
    struct sysroot root;
    struct stack_reader *reader;
    struct budget budget;
    unsigned seed;

    pthread_mutex_t lock; /* guards the members below; only the thread changes `watched` */
    pthread_cond_t changed;
    VECTOR(struct watched *) watched; /* by key */
    member_vector wanted;
    int64_t wanted_ns; /* 0 once the thread has taken `wanted` */
    bool is_stopping;
};

static int compare_pid_to_watched(const void *pid, const void *watched)
{
    return COMPARE(*(const uint64_t *)pid, (*(struct watched *const *)watched)->member.key.id);
}

static struct watched **find_watched(const struct watcher *watcher, uint64_t pid)
{
    return vector_search(&watcher->watched, &pid, compare_pid_to_watched);
}

static void watcher_unref(struct watcher *watcher)
{
    if (atomic_fetch_sub(&watcher->references, 1) > 1)
        return;
    vector_each(watched, &watcher->watched)
        watched_free(*watched);
    vector_free(&watcher->watched);
    vector_free(&watcher->wanted);
    stack_reader_free(watcher->reader);
    sysroot_close(&watcher->root);
    pthread_cond_destroy(&watcher->changed);
    pthread_mutex_destroy(&watcher->lock);
    free(watcher);
}

static void take_wanted(struct watcher *watcher)
{
    __typeof__(watcher->watched) kept = {0};
    vector_each(member, &watcher->wanted) {
        struct watched **known = find_watched(watcher, member->key.id);
        bool is_known = known && key_equal((*known)->member.key, member->key);
        struct watched *watched = is_known ? *known : xcalloc(1, sizeof *watched);
        watched_set_member(watched, member, watcher->wanted_ns);
        vector_push(&kept, watched);
    }
    vector_each(watched, &watcher->watched)
        if ((*watched)->member_ns != watcher->wanted_ns)
            watched_free(*watched);
    vector_swap(&watcher->watched, &kept);
    vector_free(&kept);
    watcher->wanted_ns = 0;
}

/* Workers matter only while their owner waits. All of an owner's workers share one turn. */
static int64_t period_of(const struct watcher *watcher, const struct watched *watched)
{
    const struct member *member = &watched->member;
    if (watched->is_unreadable)
        return UNREADABLE_PERIOD;
    if (watched->has_gil_waiters)
        return PERIOD;
    if (!member->owner_pid)
        return watched->still_ns > IDLE_AFTER ? IDLE_PERIOD : PERIOD;
    struct watched **owner = find_watched(watcher, (uint64_t)member->owner_pid);
    int64_t now_ns = owner ? (*owner)->looked_ns : 0;
    if (owner && (*owner)->starved_ns && now_ns - (*owner)->starved_ns < IDLE_AFTER)
        return PERIOD * member->workers;
    return owner && (*owner)->seen.activity != ACTIVITY_RUNNING &&
                   (*owner)->seen.state != THREAD_WAITING
               ? POOL_PERIOD * member->workers
               : NEVER;
}

/* With too little budget, each process is late by the same factor. */
static struct watched *choose_next(const struct watcher *watcher, int64_t now_ns, int64_t *due_ns)
{
    struct watched *chosen = NULL;
    double highest = -1;
    *due_ns = now_ns + IDLE_PERIOD;
    vector_each(watched, &watcher->watched) {
        int64_t period_ns = period_of(watcher, *watched);
        if (period_ns == NEVER)
            continue;
        period_ns = (int64_t)((double)period_ns * (*watched)->jitter);
        double lateness = (double)(now_ns - (*watched)->looked_ns) / (double)MAX(period_ns, 1);
        *due_ns = MIN(*due_ns, (*watched)->looked_ns + period_ns);
        if (lateness > highest && lateness >= 1) {
            highest = lateness;
            chosen = *watched;
        }
    }
    return chosen;
}

/* `read_ns` is the CPU time that another thread has spent on a read. Returns how long to rest. */
static int64_t charge(struct budget *budget, int64_t read_ns)
{
    int64_t now_ns = monotonic_ns(), own_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    double elapsed_ns = (double)(now_ns - budget->updated_ns);
    int64_t loaded_ns = CLAMP(read_ns - LONGEST_PLAIN_READ, 0, budget->loading_ns);
    budget->loading_ns =
        MIN(budget->loading_ns + (int64_t)(elapsed_ns * LOADING_SHARE), MOST_LOADING_CREDIT) -
        loaded_ns;
    budget->sampling_ns =
        MIN(budget->sampling_ns + (int64_t)(elapsed_ns * SAMPLING_SHARE), MOST_SAMPLING_CREDIT) -
        (read_ns - loaded_ns) - (own_ns - budget->own_cpu_ns);
    budget->updated_ns = now_ns;
    budget->own_cpu_ns = own_ns;
    return budget->sampling_ns < 0 ? (int64_t)((double)-budget->sampling_ns / SAMPLING_SHARE) : 0;
}

/* Samples at a fixed rhythm could always meet the same part of a training step. */
static double draw_jitter(struct watcher *watcher)
{
    return 0.5 + (double)rand_r(&watcher->seed) / RAND_MAX;
}

/* Returns the time before which no other look may begin. */
static int64_t look_at(struct watcher *watcher, struct watched *watched)
{
    struct look look;
    pthread_mutex_unlock(&watcher->lock);
    watched_look(watched, watcher->root.proc, watcher->reader, &look);
    int64_t rest_ns = charge(&watcher->budget, look.stacks.cpu_ns);
    watched->jitter = draw_jitter(watcher);
    pthread_mutex_lock(&watcher->lock);
    watched_take_look(watched, &look);
    return monotonic_ns() + (int64_t)((double)rest_ns * draw_jitter(watcher));
}

static void *watcher_main(void *argument)
{
    struct watcher *watcher = argument;
    int64_t rest_until_ns = 0;
    pthread_mutex_lock(&watcher->lock);
    while (!watcher->is_stopping) {
        if (watcher->wanted_ns)
            take_wanted(watcher);
        int64_t now_ns = monotonic_ns(), due_ns = rest_until_ns;
        struct watched *next = now_ns < due_ns ? NULL : choose_next(watcher, now_ns, &due_ns);
        struct timespec until = to_timespec(due_ns);
        if (next)
            rest_until_ns = look_at(watcher, next);
        else
            pthread_cond_timedwait(&watcher->changed, &watcher->lock, &until);
    }
    pthread_mutex_unlock(&watcher->lock);
    watcher_unref(watcher);
    return NULL;
}

struct watcher *watcher_new(const struct sysroot *root)
{
    struct watcher *watcher = xcalloc(1, sizeof *watcher);
    watcher->root = sysroot_copy(root);
    watcher->reader = stack_reader_new(root);
    watcher->budget = (struct budget){monotonic_ns(), 0, MOST_SAMPLING_CREDIT, MOST_LOADING_CREDIT};
    watcher->seed = (unsigned)watcher->budget.updated_ns;
    pthread_mutex_init(&watcher->lock, NULL);
    monotonic_condition_init(&watcher->changed);
    watcher->references = 2;
    if (pthread_create(&watcher->thread, NULL, watcher_main, watcher) == 0)
        return watcher;
    watcher->references = 1;
    watcher_unref(watcher);
    return NULL;
}

void watcher_free(struct watcher *watcher, int64_t wait_ns)
{
    if (!watcher)
        return;
    pthread_mutex_lock(&watcher->lock);
    watcher->is_stopping = true;
    pthread_cond_signal(&watcher->changed);
    pthread_mutex_unlock(&watcher->lock);
    struct timespec until = to_timespec(clock_ns(CLOCK_REALTIME) + wait_ns);
    if (pthread_timedjoin_np(watcher->thread, NULL, &until) != 0)
        pthread_detach(watcher->thread);
    watcher_unref(watcher);
}

void watcher_set_members(struct watcher *watcher, const member_vector *members)
{
    pthread_mutex_lock(&watcher->lock);
    vector_copy(&watcher->wanted, members);
    watcher->wanted_ns = monotonic_ns();
    pthread_cond_signal(&watcher->changed);
    pthread_mutex_unlock(&watcher->lock);
}

static void add_once(int_vector *pids, int pid)
{
    if (!ints_contain(pids, pid))
        vector_push(pids, pid);
}

void watcher_add_roles(struct watcher *watcher, struct seen_roles *roles)
{
    pthread_mutex_lock(&watcher->lock);
    vector_each(item, &watcher->watched) {
        const struct watched *watched = *item;
        const struct member *member = &watched->member;
        if (member->rank >= 0)
            continue;
        if (watched->has_seen_launcher)
            add_once(&roles->launchers, (int)member->key.id);
        if (watched->has_waited_for_peers && member->is_child_of_owner)
            add_once(&roles->launchers, member->owner_pid);
        if (watched->has_waited_for_peers)
            add_once(&roles->peers, (int)member->key.id);
    }
    pthread_mutex_unlock(&watcher->lock);
}

void watcher_report(struct watcher *watcher, const struct sample_context *ctx,
                    struct table *processes, struct table *activity)
{
    pthread_mutex_lock(&watcher->lock);
    vector_each(watched, &watcher->watched)
        watched_report(*watched, ctx, processes, activity);
    pthread_mutex_unlock(&watcher->lock);
}
