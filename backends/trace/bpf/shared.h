/* What the programs in the kernel and hwtop agree on. */
#pragma once

#include "name_globs.h"

#define STATS_LIMIT 16384  /* different keys in one interval */
#define THREAD_LIMIT 32768 /* threads or requests being timed at once */
#define SCOPE_LIMIT 4096   /* processes and cgroups in a scope */
#define LINEAR_STEPS 1000  /* one more bucket takes all that is larger */

#define COMPAT_CALL 0x40000000U /* marks the call numbers of 32-bit programs */

enum calls_mode {
    COUNT_CALLS,
    TIME_ONE_CALL,
    SIZE_ONE_CALL
};

/* Fixed before loading, so that the verifier drops the code for whatever is not asked. */
struct trace_settings {
    __u64 step; /* of a histogram; 0 for powers of two */
    __u32 mode, call;
    __u32 own_pid, ancestor;
    __u8 by_pid, by_user, by_name, by_cgroup, includes_idle;
    /* One pid, one user or one name is the usual case, and is tested without a map lookup. */
    __u8 has_only_uid, has_only_name;
    __u32 only_pid, only_uid;
    union task_name only_name;
    union task_name subreaper_name; /* the process that starts a job, and is not part of the job */
    struct name_globs globs;
    /* Call numbers differ between architectures; one that is lacking is all ones. */
    __u32 open, creat, openat, openat2, execve, execveat;
};

/* Mapped into hwtop's memory. */
struct trace_state {
    __u32 active_map;  /* which of the two maps of tallies is being filled */
    __u32 hierarchies; /* a bit for each chosen_kind that has a cgroup */
    __u64 pid_level, pid_namespace;
    __u64 lost;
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
    SCOPE_USER
};

struct scope_key {
    __u64 kind, id;
};

/* Ids are as hwtop's pid namespace has them. */
struct task_id {
    __u32 pid, tid;
    union task_name name; /* of the process */
};

/* With a `bucket` it is part of a histogram, and belongs to no process. */
struct stats_key {
    struct task_id owner;
    __u64 subject; /* a call, a function, a stack or a kind of request */
    __u64 bucket;
};

/* Bucket 1 is the first. In powers of two it holds 0, and bucket n from 2^(n-2) up. */
#define FIRST_BUCKET 1

struct call_stats {
    __u64 count, errors, total, min, max;
};

#define EVENT_PATH_SIZE 4096
#define EVENT_ARGUMENTS_SIZE 4096

/* Sent without the unused end of `text`, which has the path, a NUL, and then any arguments. */
struct file_event {
    __u64 boot_ns;
    __s64 result;
    struct task_id owner;
    __u32 parent, flags;
    __u32 path_size, arguments_size, has_flags, is_truncated;
    char text[EVENT_PATH_SIZE + EVENT_ARGUMENTS_SIZE];
};

#define STACK_COPY_SIZE 16384
#define STACK_CHUNK_SIZE \
    512 /* divides a page, so a piece of stack is mapped wholly or not at all */
#define KERNEL_FRAME_LIMIT 64
#define REGISTER_LIMIT 33
#define KNOWN_STACK_LIMIT 16384

/* Sent the first time that a thread blocks with this stack. */
struct stack_event {
    __u64 id;
    __u64 exec_id; /* changes with each fork and exec */
    __u32 pid, tid, kernel_size, user_size;
    __u64 registers[REGISTER_LIMIT]; /* the start of the architecture's struct pt_regs */
    __u64 kernel[KERNEL_FRAME_LIMIT];
    __u8 user[STACK_COPY_SIZE]; /* from the piece that the stack pointer is in */
};
