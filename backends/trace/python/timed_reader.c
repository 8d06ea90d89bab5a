#include "backends/trace/python/timed_reader.h"

#include "util/clock.h"

/* A thread without frames may have become a Python thread. Looking again is slow. */
#define THREADS_PERIOD (10 * MILLISECOND)

struct timed_reader *timed_reader_new(struct python_process *python)
{
    struct timed_reader *reader = xcalloc(1, sizeof *reader);
    reader->python = python;
    reader->references = 1;
    return reader;
}

void timed_reader_free(struct timed_reader *reader)
{
    if (!reader || atomic_fetch_sub(&reader->references, 1) > 1)
        return;
    python_close(reader->python);
    python_stack_free(&reader->stack);
    vector_free(&reader->frames);
    free(reader);
}

bool timed_reader_is_stuck(const struct timed_reader *reader)
{
    return reader->references > 1;
}

/* The subject is the reader's address, and a time that makes each call a different one. */
static int run_call(const char *subject, struct buffer *answer)
{
    void *address = NULL;
    if (sscanf(subject, "%p", &address) != 1)
        return -EINVAL;
    struct timed_reader *reader = address;
    int result = reader->call(reader);
    timed_reader_free(reader);
    return result;
}

static int call_on_worker(struct timed_reader *reader, struct timed_calls *calls,
                          int (*call)(struct timed_reader *))
{
    char subject[64];
    struct buffer answer = {0};
    reader->call = call;
    reader->references++;
    FORMAT(subject, "%p %lld", (void *)reader, (long long)monotonic_ns());
    int result = timed_call_run(calls, run_call, subject, &answer);
    buffer_free(&answer);
    return result;
}

static int examine(struct timed_reader *reader)
{
    python_examine(reader->python);
    return 0;
}

int timed_reader_examine(struct timed_reader *reader, struct timed_calls *calls)
{
    return call_on_worker(reader, calls, examine);
}

static int name_frames(struct timed_reader *reader)
{
    return python_name_frames(reader->python, reader->frames.items, reader->frames.count,
                              &reader->stack);
}

int timed_reader_name_frames(struct timed_reader *reader, struct timed_calls *calls,
                             const struct python_walk *walk)
{
    if (python_knows_frames(reader->python, walk->frames, walk->count))
        return python_name_frames(reader->python, walk->frames, walk->count, &reader->stack);
    vector_resize(&reader->frames, walk->count);
    memcpy(reader->frames.items, walk->frames, walk->count * sizeof *walk->frames);
    return call_on_worker(reader, calls, name_frames);
}

static int read_listed_thread(struct timed_reader *reader)
{
    const struct python_thread *thread = python_find_thread(reader->python, reader->tid);
    reader->stack.frames.count = 0;
    return thread ? python_read_stack(reader->python, thread, &reader->stack) : 0;
}

static int read_stack(struct timed_reader *reader)
{
    int result = read_listed_thread(reader);
    if (reader->stack.frames.count || monotonic_ns() - reader->threads_read_ns < THREADS_PERIOD)
        return result;
    result = python_read_threads(reader->python);
    reader->threads_read_ns = monotonic_ns();
    return result < 0 ? result : read_listed_thread(reader);
}

int timed_reader_read_stack(struct timed_reader *reader, struct timed_calls *calls, int tid)
{
    reader->tid = tid;
    return call_on_worker(reader, calls, read_stack);
}
