/*
 * All locks wait in futex. The function that made the call tells them apart, and where a stripped C
 * library has no name for that function, the arguments do.
 */
#include <linux/futex.h>

#include "backends/trace/threads/waits.h"

#define MUTEX_OWNER_OFFSET 8 /* in glibc's pthread_mutex_t, which starts with the futex */
/* Four words, two condition variables and a mutex, and the futex of a second mutex. */
#define GIL_SIZE 184

bool is_in_gil(const struct python_process *python, uint64_t address)
{
    vector_each(thread, &python->threads)
        if (address - thread->gil < GIL_SIZE)
            return true;
    return false;
}

static bool has_function(const struct thread_wait *wait, const char *part)
{
    array_each(frame, wait->frames)
        if (strstr(frame->function, part))
            return true;
    return false;
}

static bool is_in_glibc(const struct wait_frame *frame)
{
    return starts_with(frame->file, "libc.so.6") || starts_with(frame->file, "libc-2.") ||
           starts_with(frame->file, "libpthread");
}

static bool is_called_by_python(const struct thread_wait *wait)
{
    array_each(frame, wait->frames)
        if (!is_in_glibc(frame))
            return starts_with(frame->file, "python") || starts_with(frame->file, "libpython") ||
                   starts_with(frame->function, "PyThread_") || starts_with(frame->function, "_Py");
    return false;
}

/* 0 if no thread of the process has this id in the process's own pid namespace. */
static int outer_tid(const struct thread_wait *wait, uint32_t inner)
{
    vector_each(ids, wait->threads)
        if ((uint32_t)ids->inner == inner)
            return ids->outer;
    return 0;
}

static enum wait_kind on_mutex(const struct thread_wait *wait, uint64_t owner_address,
                               struct buffer *out)
{
    uint32_t owner = 0;
    buffer_add_string(out, "a lock");
    if (wait_read(wait, owner_address, &owner, sizeof owner) &&
        outer_tid(wait, owner & FUTEX_TID_MASK))
        buffer_printf(out, " held by thread %d", outer_tid(wait, owner & FUTEX_TID_MASK));
    return WAIT_LOCK;
}

static enum wait_kind say(struct buffer *out, const char *words, enum wait_kind kind)
{
    buffer_add_string(out, words);
    return kind;
}

/* glibc waits for a semaphore while it is 0, and for a thread's end while the word has its id. */
static enum wait_kind on_other_glibc_wait(const struct thread_wait *wait, struct buffer *out)
{
    uint32_t operation = (uint32_t)wait->arguments[1], expected = (uint32_t)wait->arguments[2];
    bool is_private = operation & FUTEX_PRIVATE_FLAG;
    bool has_deadline_form = (operation & (uint32_t)FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET;
    if (!is_private && expected > 2 && outer_tid(wait, expected)) {
        buffer_printf(out, "the end of thread %d", outer_tid(wait, expected));
        return WAIT_THREAD;
    }
    if (!has_function(wait, "sem_") && (expected || !has_deadline_form))
        return expected == 2 ? say(out, "a lock inside the C library", WAIT_LOCK)
                             : say(out, "a futex", WAIT_FUTEX);
    if (!is_private)
        return say(out, "a semaphore that processes share", WAIT_SEMAPHORE);
    return is_called_by_python(wait) ? say(out, "a Python lock", WAIT_LOCK)
                                     : say(out, "a semaphore", WAIT_SEMAPHORE);
}

enum wait_kind describe_futex(const struct thread_wait *wait, struct buffer *out)
{
    uint64_t address = wait->arguments[0];
    bool from_glibc = is_in_glibc(wait->frames) && !equals(wait->frames->function, "syscall");
    if (wait->python && is_in_gil(wait->python, address))
        return say(out, "the GIL", WAIT_GIL);
    if (((uint32_t)wait->arguments[1] & (uint32_t)FUTEX_CMD_MASK) == FUTEX_LOCK_PI)
        return on_mutex(wait, address, out);
    if (has_function(wait, "pthread_mutex_"))
        return from_glibc ? on_mutex(wait, address + MUTEX_OWNER_OFFSET, out)
                          : say(out, "a lock", WAIT_LOCK);
    if (has_function(wait, "pthread_rwlock_"))
        return say(out, "a read-write lock", WAIT_LOCK);
    if (has_function(wait, "pthread_cond_"))
        return say(out, "a condition variable", WAIT_CONDITION);
    if (has_function(wait, "barrier_wait"))
        return say(out, "a barrier", WAIT_CONDITION);
    return from_glibc ? on_other_glibc_wait(wait, out) : say(out, "a futex", WAIT_FUTEX);
}
