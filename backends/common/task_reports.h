/* What hwtop and its BPF task iterator (backends/trace/bpf/tasks.bpf.c) tell each other. */
#pragma once

#include <linux/types.h>

#define WANTED_PID_BITS 65536

/* Given to the program before each pass. */
struct task_request {
    __u32 pass; /* must differ from that of the previous pass */
    __u32 salt; /* after a change of this, every task counts as changed */
    /* The processes to report even if they have not changed, as bits at pid % WANTED_PID_BITS. */
    __u64 wanted[WANTED_PID_BITS / 64];
};

/* A pass gives one entry for each task, in the order of their ids in hwtop's pid namespace. */
struct task_entry {
    __s32 tid;
    __u32 pid : 30;
    __u32 has_thread : 1;  /* a thread_report follows */
    __u32 has_process : 1; /* a process_report follows that */
};

struct task_counters {
    __u64 run_ns, minor_faults, major_faults, read_bytes, written_bytes;
};

/* For a thread that is runnable, or has changed since the previous pass. */
struct thread_report {
    struct task_counters counters;
    __u64 wait_ns;
    __u32 next; /* zero; the reader may use it to link the reports of a process */
    char state;
};

/* For a process that is wanted or has a thread_report. It comes with its first such thread. */
struct process_report {
    struct task_counters exited; /* of its exited threads; the I/O also of its reaped children */
    __u64 reaped_faults, reaped_user_ns, reaped_system_ns;
    __u64 start_ns; /* since boot */
    __u64 virtual_pages, anonymous_pages, shared_pages, swap_pages, huge_pages;
    __s32 ppid, threads, priority, nice, last_cpu;
    __u32 uid;
    char name[16];
    char state;
    __u8 is_exiting, is_kernel_thread, is_in_parents_cgroups;
    __u8 has_longer_name; /* /proc may give a longer name than `name` */
};
