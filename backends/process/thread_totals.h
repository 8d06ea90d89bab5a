/*
 * Sums over the threads of a process. The kernel has no total of their wait for a CPU, and its
 * total of their I/O includes reaped children. We add up each thread's rise, not its counter, so
 * that a sum does not fall when a thread exits.
 */
#pragma once

#include "backends/common/procfs.h"

#define BUSY_SHARE 100 /* a busy thread runs or waits for one part in this many of the time */

struct thread_baseline {
    int tid;
    bool ran : 1;     /* between its last two reads */
    bool is_read : 1; /* it has been read in the update that is under way */
    bool is_busy : 1; /* it ran or waited enough to be read in every sample */
    char state;       /* if the task iterator gave it with these times; otherwise 0 */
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
    uint64_t minor_faults, major_faults; /* only the task iterator gives these */
};

/*
 * A thread's file costs about 10 microseconds. When a sample would read too many, the threads that
 * hardly run take turns. A wait of such a thread shows late, but it is not lost.
 */
struct thread_turns {
    uint32_t count;   /* a round has this many samples; 1 if every thread is read */
    uint32_t current; /* this sample's number in the round */
    size_t demand;    /* the threads that this sample would have read without turns */
    int64_t interval_ns;
};

/* Call this once in each sample, before any update. */
void thread_turns_advance(struct thread_turns *turns, int64_t interval_ns);

struct thread_totals {
    VECTOR(struct thread_baseline) threads;
    int64_t exited_threads_ns; /* the process's CPU clock minus the times of its living threads */
    bool is_partial;           /* the last update left out threads that may have run */
};

/*
 * Rereads the threads, and adds the rise of their waits to `*waited_ns`. Returns whether any wait
 * is known. With `use_clock`, it skips threads when the process's CPU clock proves that they slept.
 * `turns` is NULL if no other thread may be skipped.
 */
bool thread_totals_update(struct thread_totals *totals, const struct task_files *files,
                          int64_t thread_count, bool use_clock, struct thread_turns *turns,
                          uint64_t *waited_ns);

/* The new I/O of the threads that had run at the last update. */
struct task_io thread_totals_own_io(struct thread_totals *totals, const struct task_files *files);
