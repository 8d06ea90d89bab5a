/* The types and limits that the BPF programs share with hwtop. */
#pragma once

#include "name_globs.h"

#define STATS_LIMIT 16384  /* different keys in one interval */
#define THREAD_LIMIT 32768 /* threads or requests being timed at once */
#define SCOPE_LIMIT 4096   /* processes and cgroups in a scope */
#define LINEAR_STEPS 1000  /* one more bucket holds all larger values */

#define COMPAT_CALL 0x40000000U /* marks the call numbers of 32-bit programs */

enum calls_mode {
    COUNT_CALLS,
    TIME_ONE_CALL,
    SIZE_ONE_CALL
};

/* Constant once loaded, so the verifier removes the code of tests that are not needed. */
struct trace_settings {
    __u64 step; /* the width of a histogram's buckets; 0 for powers of two */
    __u32 mode, call;
    __u32 own_pid, ancestor;
    __u8 by_pid, by_user, by_name, by_cgroup, includes_idle;
    /* One pid, one user or one name is the usual case, and is tested without a map lookup. */
    __u8 has_only_uid, has_only_name;
    __u32 only_pid, only_uid;
    union task_name only_name;
    union task_name subreaper_name; /* the process that starts a job, and is not part of the job */
    struct name_globs globs;
    /* Call numbers differ between architectures. A call that does not exist has the number ~0. */
    __u32 open, creat, openat, openat2, execve, execveat;
};

/* Mapped into hwtop's memory. */
struct trace_state {
    __u32 active_map;  /* 0 while even_stats is being filled, 1 for odd_stats */
    __u32 hierarchies; /* a bit for each scope_key_kind that has a cgroup in the scope */
    __u64 pid_level, pid_namespace;
    __u64 lost;
    __u64 has_titles; /* whether the scope has any SCOPE_TITLE key */
};

enum scope_key_kind {
    SCOPE_UNIFIED,
    SCOPE_CPU,
    SCOPE_CPUACCT,
    SCOPE_MEMORY,
    SCOPE_PIDS,
    SCOPE_BLKIO,
    SCOPE_CPUSET,
    SCOPE_PROCESS,
    SCOPE_USER,
    SCOPE_TITLE /* the pid of a process whose title matches, which only hwtop can tell */
};

struct scope_key {
    __u64 kind, id;
};

/* The ids are those of hwtop's pid namespace. */
struct task_id {
    __u32 pid, tid;
    union task_name name; /* of the process */
};

/* A key with a `bucket` belongs to a histogram, not to a process. */
struct stats_key {
    struct task_id owner;
    __u64 subject; /* a system call, a function, a stack or a block operation */
    __u64 bucket;
};

/*
 * Buckets count from 1. With powers of two, bucket 1 holds the value 0, and bucket n starts at
 * 2^(n-2).
 */
#define FIRST_BUCKET 1

struct call_stats {
    __u64 count, errors, total, min, max;
};

#define EVENT_PATH_SIZE 4096
#define EVENT_ARGUMENTS_SIZE 4096

/* `text` holds the path, a NUL, and then any arguments. Its unused end is not sent. */
struct file_event {
    __u64 boot_ns;
    __s64 result;
    struct task_id owner;
    __u32 parent, flags;
    __u32 path_size, arguments_size, has_flags, is_truncated;
    char text[EVENT_PATH_SIZE + EVENT_ARGUMENTS_SIZE];
};

#define STACK_COPY_SIZE 16384
#define STACK_CHUNK_SIZE 512 /* divides the page size, so a chunk is fully mapped or not at all */
#define KERNEL_FRAME_LIMIT 64
#define REGISTER_LIMIT 33
#define KNOWN_STACK_LIMIT 16384

/* Sent the first time that a thread blocks with this stack. */
struct stack_event {
    __u64 id;
    __u64 exec_id;  /* changes with each fork and exec */
    __u64 time_ns;  /* also that of the thread's struct python_walk, if one was sent */
    __u64 switches; /* the thread's context switches, with this one */
    __u32 pid, tid, kernel_size, user_size;
    __u64 registers[REGISTER_LIMIT]; /* the start of the architecture's struct pt_regs */
    __u64 kernel[KERNEL_FRAME_LIMIT];
    __u8 user[STACK_COPY_SIZE]; /* starts at the chunk that the stack pointer is in */
};
