/*
 * The members of kernel types that the programs read. libbpf finds each by name in the running
 * kernel's BTF, so their order here does not matter.
 */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define RELOCATED __attribute__((preserve_access_index))

#define TASK_IS_EXITING 0x4
#define TASK_IS_KERNEL_THREAD 0x200000

struct upid {
    int nr;
    void *ns;
} RELOCATED;

struct pid {
    unsigned int level;
    struct upid numbers[1];
} RELOCATED;

static __always_inline struct upid *number_at(struct pid *pid, __u64 level)
{
    return (void *)pid + bpf_core_field_offset(pid->numbers) +
           level * bpf_core_type_size(struct upid);
}

struct kernfs_node {
    __u64 id;
} RELOCATED;

struct cgroup_subsys_state {
    struct cgroup *cgroup;
    struct cgroup_subsys_state *parent;
} RELOCATED;

struct cgroup {
    struct cgroup_subsys_state self;
    struct kernfs_node *kn;
} RELOCATED;

struct css_set {
    struct cgroup_subsys_state *subsys[1];
    struct cgroup *dfl_cgrp;
} RELOCATED;

enum cgroup_subsys_id {
    cpuset_cgrp_id,
    cpu_cgrp_id,
    cpuacct_cgrp_id,
    io_cgrp_id,
    memory_cgrp_id,
    pids_cgrp_id
};

typedef struct {
    __u32 val;
} RELOCATED kuid_t;

struct cred {
    kuid_t euid;
} RELOCATED;

typedef struct {
    long counter;
} RELOCATED atomic_long_t;

struct percpu_counter {
    __s64 count;
    __s32 *counters;
} RELOCATED;

struct mm_struct {
    unsigned long start_code, end_code, mmap_base, arg_start, arg_end, total_vm;
    struct percpu_counter rss_stat[4];
    atomic_long_t hugetlb_usage;
} RELOCATED;

struct task_io_accounting {
    __u64 read_bytes, write_bytes;
} RELOCATED;

struct signal_struct {
    int nr_threads;
    __u64 cutime, cstime, sum_sched_runtime;
    unsigned long min_flt, maj_flt, cmin_flt, cmaj_flt;
    struct task_io_accounting ioac;
} RELOCATED;

struct sched_entity {
    __u64 sum_exec_runtime;
} RELOCATED;

struct sched_info {
    __u64 run_delay;
} RELOCATED;

struct thread_info {
    unsigned long flags;
    __u32 status, cpu;
} RELOCATED;

struct thread_struct {
#if defined(HWTOP_X86_64)
    unsigned long fsbase;
#else
    struct {
        unsigned long tp_value;
    } RELOCATED uw;
#endif
} RELOCATED;

struct task_struct {
    struct thread_info thread_info;
    unsigned int __state, flags; // NOLINT(bugprone-reserved-identifier): the kernel's name
    int pid, tgid, exit_state, prio, static_prio;
    struct task_struct *real_parent, *group_leader;
    struct pid *thread_pid;
    struct mm_struct *mm;
    const struct cred *cred, *real_cred;
    struct signal_struct *signal;
    struct css_set *cgroups;
    __u64 start_time, start_boottime, self_exec_id;
    unsigned long nvcsw, nivcsw, min_flt, maj_flt;
    struct sched_entity se;
    struct sched_info sched_info;
    struct task_io_accounting ioac;
    char comm[16];
    struct thread_struct thread;
} RELOCATED;

struct linux_binprm {
    const char *filename;
} RELOCATED;

struct gendisk {
    char disk_name[32];
} RELOCATED;

struct request_queue {
    struct gendisk *disk;
} RELOCATED;

struct request {
    struct request_queue *q;
    unsigned int cmd_flags;
} RELOCATED;

#if defined(HWTOP_X86_64)
struct pt_regs {
    unsigned long di, si, dx, orig_ax, ip, sp;
} RELOCATED;

#define REGISTER_COUNT 21
#define CALL_NUMBER(regs) ((regs)->orig_ax)
#define FIRST_ARGUMENT(regs) ((regs)->di)
#define SECOND_ARGUMENT(regs) ((regs)->si)
#define THIRD_ARGUMENT(regs) ((regs)->dx)
#define PROGRAM_COUNTER(regs) ((regs)->ip)
#define THREAD_POINTER(task) ((task)->thread.fsbase)
#define IS_COMPAT(task) ((task)->thread_info.status & 0x2)
/* The kernel's uprobe trampolines make these calls. The traced program does not. */
#define IS_PROBE_CALL(number) ((number) == 335 || (number) == 336)
#elif defined(HWTOP_AARCH64)
struct pt_regs {
    __u64 regs[31], sp, pc, orig_x0;
    __s32 syscallno;
} RELOCATED;

#define REGISTER_COUNT 33
#define CALL_NUMBER(saved) ((saved)->syscallno)
#define FIRST_ARGUMENT(saved) ((saved)->orig_x0)
#define SECOND_ARGUMENT(saved) ((saved)->regs[1])
#define THIRD_ARGUMENT(saved) ((saved)->regs[2])
#define PROGRAM_COUNTER(saved) ((saved)->pc)
#define THREAD_POINTER(task) ((task)->thread.uw.tp_value)
#define IS_COMPAT(task) ((task)->thread_info.flags & (1 << 22))
#define IS_PROBE_CALL(number) false
#endif

// NOLINTBEGIN(bugprone-macro-parentheses): these are types, and a name being declared
#define MAP(name, kind, key_type, value_type, size) \
    struct {                                        \
        __uint(type, BPF_MAP_TYPE_##kind);          \
        __uint(max_entries, size);                  \
        __type(key, key_type);                      \
        __type(value, value_type);                  \
    } name SEC(".maps")

#define RING(name, bytes)                   \
    struct {                                \
        __uint(type, BPF_MAP_TYPE_RINGBUF); \
        __uint(max_entries, bytes);         \
    } name SEC(".maps")
// NOLINTEND(bugprone-macro-parentheses)

/* The kernel allows some helpers only in programs that declare a GPL-compatible licence. */
char program_license[] SEC("license") = "GPL";
