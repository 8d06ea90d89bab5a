/*
 * Sums over a process's threads. The kernel has no total of the time they waited for a CPU, and
 * its total of their I/O includes that of reaped children. Adding each thread's rise, rather than
 * its counter, keeps a sum from falling when a thread exits.
 */
#pragma once

#include "backends/common/procfs.h"

struct thread_baseline {
    int tid;
    bool ran; /* between the last two updates */
    struct task_times times;
    struct task_io io;
};

struct thread_totals {
    VECTOR(struct thread_baseline) threads;
    int64_t
        exited_threads_ns; /* the CPU clock less the threads' own times: what exited threads used */
};

/*
 * Rereads the threads and adds the rise of their waits to `*waited_ns`; false if the kernel keeps
 * none. With `use_clock`, threads that the process's CPU clock shows to have slept are skipped.
 */
bool thread_totals_update(struct thread_totals *totals, const struct task_files *files,
                          int64_t thread_count, bool use_clock, uint64_t *waited_ns);

/* The I/O done by the threads that the last update found to have run. */
struct task_io thread_totals_own_io(struct thread_totals *totals, const struct task_files *files);
