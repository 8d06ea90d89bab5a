/*
 * Sums over the threads of a process. The kernel has no total of their wait for a CPU, and its
 * total of their I/O includes reaped children. We add up each thread's rise, not its counter, so
 * that a sum does not fall when a thread exits.
 */
#pragma once

#include "backends/common/procfs.h"

struct thread_baseline {
    int tid;
    bool ran; /* between the last two updates */
    /* For blocked_threads.c: what is known of the sleep that followed `searched_run_ns`. */
    enum {
        SLEEP_UNSEEN,
        SLEEP_OLD, /* it may have begun before hwtop saw the thread */
        SLEEP_NEW,
        SLEEP_INTERRUPTIBLE
    } sleep : 8;
    uint64_t searched_run_ns;
    struct task_times times;
    struct task_io io;
};

struct thread_totals {
    VECTOR(struct thread_baseline) threads;
    int64_t exited_threads_ns; /* the process's CPU clock minus the times of its living threads */
};

/*
 * Rereads the threads, and adds the rise of their waits to `*waited_ns`. Returns whether any wait
 * is known. With `use_clock`, it skips threads when the process's CPU clock proves that they slept.
 */
bool thread_totals_update(struct thread_totals *totals, const struct task_files *files,
                          int64_t thread_count, bool use_clock, uint64_t *waited_ns);

/* The new I/O of the threads that had run at the last update. */
struct task_io thread_totals_own_io(struct thread_totals *totals, const struct task_files *files);
