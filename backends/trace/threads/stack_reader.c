/*
 * Each process is read on a thread of its own, because its memory or its libraries can hang.
 * Loading the symbols of a huge library is slow too, so a read counts as stuck only while it uses
 * no CPU. A stuck worker is left behind with its caches, and a new one reads the other processes.
 */
#include "backends/trace/threads/stack_reader.h"

#include <pthread.h>

#include "backends/common/process_memory.h"
#include "backends/trace/threads/capture.h"
#include "util/clock.h"

#define CHECK_PERIOD (100 * MILLISECOND)
#define STUCK_AFTER_CHECKS 10
#define MAX_CHECKS 150
#define MAX_STUCK_WORKERS 64

struct worker {
    atomic_int references; /* the reader, and the thread while it runs */
    pthread_t thread;
    struct capture_cache *cache;
    struct stack_query query;
    bool reads_memory;
    struct process_stacks result;
};

struct stack_reader {
    struct sysroot root;
    struct worker *worker; /* idle, or NULL */
    VECTOR(struct worker *) stuck;
};

static void worker_unref(struct worker *worker)
{
    if (!worker || atomic_fetch_sub(&worker->references, 1) > 1)
        return;
    capture_cache_free(worker->cache);
    stack_query_free(&worker->query);
    process_stacks_free(&worker->result);
    free(worker);
}

static void *worker_main(void *argument)
{
    struct worker *worker = argument;
    capture_process(worker->cache, &worker->query, worker->reads_memory, &worker->result);
    worker->result.cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    worker_unref(worker);
    return NULL;
}

static bool join_unless_stuck(pthread_t thread)
{
    clockid_t clock;
    bool has_clock = pthread_getcpuclockid(thread, &clock) == 0;
    int64_t used_ns = 0;
    for (int checks = 0, idle = 0; checks < MAX_CHECKS && idle < STUCK_AFTER_CHECKS; checks++) {
        struct timespec until = to_timespec(clock_ns(CLOCK_REALTIME) + CHECK_PERIOD);
        if (pthread_timedjoin_np(thread, NULL, &until) == 0)
            return true;
        int64_t earlier_ns = used_ns;
        used_ns = has_clock ? clock_ns(clock) : 0;
        idle = used_ns == earlier_ns ? idle + 1 : 0;
    }
    return false;
}

/* Returns 0, -ETIME if the read is stuck, or another -errno if it could not start. */
static int run_worker(struct stack_reader *reader, const struct stack_query *query,
                      bool reads_memory, struct process_stacks *out)
{
    if (!reader->worker) {
        reader->worker = xcalloc(1, sizeof *reader->worker);
        reader->worker->cache = capture_cache_new(&reader->root);
    }
    struct worker *worker = reader->worker;
    stack_query_copy(&worker->query, query);
    worker->reads_memory = reads_memory;
    worker->references = 2;
    int error = pthread_create(&worker->thread, NULL, worker_main, worker);
    if (error) {
        worker->references = 1;
        return -error;
    }
    if (!join_unless_stuck(worker->thread)) {
        pthread_detach(worker->thread);
        vector_push(&reader->stuck, worker);
        reader->worker = NULL;
        return -ETIME;
    }
    vector_swap(out, &worker->result);
    return 0;
}

static void release_returned_workers(struct stack_reader *reader)
{
    for (size_t i = reader->stuck.count; i--;) {
        if (reader->stuck.items[i]->references > 1)
            continue;
        worker_unref(reader->stuck.items[i]);
        vector_remove(&reader->stuck, i);
    }
}

/* A read that is stuck is not started again. */
static int read_once(struct stack_reader *reader, const struct stack_query *query,
                     bool reads_memory, struct process_stacks *out)
{
    vector_each(worker, &reader->stuck)
        if (key_equal((*worker)->query.process, query->process) &&
            (*worker)->reads_memory == reads_memory)
            return -ETIME;
    if (reader->stuck.count >= (reads_memory ? MAX_STUCK_WORKERS / 2 : MAX_STUCK_WORKERS))
        return -ETIME;
    return run_worker(reader, query, reads_memory, out);
}

void stack_reader_read(struct stack_reader *reader, const struct stack_query *query,
                       struct process_stacks *out)
{
    release_returned_workers(reader);
    int result = read_once(reader, query, true, out);
    if (result == -ETIME) {
        read_once(reader, query, false, out);
        reason_set(&out->reason, REASON_TIMED_OUT,
                   "the memory or the libraries of process %d do not answer, so only the kernel's "
                   "facts are shown",
                   (int)query->process.id);
    } else if (result < 0) {
        reason_set(&out->reason, REASON_LIMIT, "cannot start a thread to read stacks: %s",
                   strerror(-result));
    }
}

bool stacks_are_possible(const struct sysroot *root, struct reason *reason)
{
    if (!process_memory_is_allowed(reason))
        return false;
    if (!root->real_procfs)
        reason_set(reason, REASON_SYSROOT,
                   "stacks need a running kernel, but --sysroot has only files");
    else if (!root->own_pids)
        reason_set(reason, REASON_NAMESPACE,
                   "stacks cannot be read through the /proc of another pid namespace");
    else if (!load_libdw())
        reason_set(reason, REASON_NOT_INSTALLED,
                   "stacks need libdw.so.1; install libdw1 or elfutils-libs");
    else
        return true;
    return false;
}

struct stack_reader *stack_reader_new(const struct sysroot *root)
{
    struct stack_reader *reader = xcalloc(1, sizeof *reader);
    reader->root = sysroot_copy(root);
    return reader;
}

void stack_reader_drop_caches(struct stack_reader *reader)
{
    worker_unref(reader->worker);
    reader->worker = NULL;
}

void stack_reader_free(struct stack_reader *reader)
{
    if (!reader)
        return;
    worker_unref(reader->worker);
    vector_each(worker, &reader->stuck)
        worker_unref(*worker);
    vector_free(&reader->stuck);
    sysroot_close(&reader->root);
    free(reader);
}
