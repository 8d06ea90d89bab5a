/* The kernel's counters for a process and its main thread. Reading them touches no user memory. */
#pragma once

#include "util/base.h"

struct thread_counters {
    int64_t time_ns;
    bool has_times;            /* false if the kernel has no schedstat */
    uint64_t run_ns, delay_ns; /* on a CPU, and waiting for one */
    uint64_t timeslices;
    uint64_t process_ns;                 /* the CPU time of all threads */
    uint64_t own_faults, process_faults; /* of the main thread, and of all threads */
    uint64_t own_bytes, process_bytes;   /* that the main thread, and all threads, read and wrote */
};

/* Reads the times. False if the process has ended. */
bool counters_read_times(int proc, int pid, struct thread_counters *counters);
/* Reads the faults and the bytes. */
void counters_read_io(int proc, int pid, struct thread_counters *counters);

static inline bool counters_show_no_run(const struct thread_counters *before,
                                        const struct thread_counters *now)
{
    return now->has_times && before->time_ns && before->run_ns == now->run_ns &&
           before->timeslices == now->timeslices;
}
