/*
 * The task iterator. It gives the figures of /proc/PID/stat, statm, io and schedstat, but only for
 * the tasks that have changed since the previous pass. It takes no lock of the tasks that it reads.
 */
#include "../../common/task_reports.h"
#include "kernel.h"

#define SLOT_BITS 17
#define PID_BITS 22
#define MIXER 0x9e3779b97f4a7c15ULL

#define TASK_IS_WORKER 0x20
#define TASK_REPORTED_STATES 0x7f
#define TASK_IDLE 0x402
#define TASK_RTLOCK_WAIT_OR_FROZEN 0x9000
#define DEFAULT_PRIORITY 120
#define REAL_TIME_PRIORITIES 100

/* These two are the same in every kernel. Each relocated type adds 2 ms to the loading. */
struct bpf_iter_meta {
    struct seq_file *seq;
};

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
};

/* libbpf ignores the part of a type's name from the three underscores on. */
struct task_struct___before_5_16 {
    unsigned int cpu;
} RELOCATED;

struct mm_rss_stat {
    atomic_long_t count[4];
} RELOCATED;

struct mm_struct___before_6_2 {
    struct mm_rss_stat rss_stat;
} RELOCATED;

struct bpf_array {
    void *pptrs[1];
} RELOCATED;

enum memory_kind {
    FILE_PAGES,
    ANONYMOUS_PAGES,
    SWAP_PAGES,
    SHMEM_PAGES,
    MEMORY_KINDS
};

/* Tasks whose ids share a slot overwrite each other there, so they are reported in every pass. */
struct slot {
    __u32 fingerprint;    /* of the thread with this id */
    __u32 process_report; /* says in which pass the process with this id was last reported */
};

struct output {
    struct task_entry entry;
    struct thread_report thread;
    struct process_report process;
};

const volatile __u32 cpu_count SEC(".rodata.cpus");

MAP(request, ARRAY, __u32, struct task_request, 1);
MAP(slots, ARRAY, __u32, struct slot, 1 << SLOT_BITS);
MAP(per_cpu, PERCPU_ARRAY, __u32, __u64, 1);

static __always_inline struct slot *slot_of(__u32 id)
{
    return bpf_map_lookup_elem(&slots, &(__u32){id % (1 << SLOT_BITS)});
}

/* The id of a task in the pid namespace at this depth, or 0 if the task is above it. */
static __always_inline int id_at(struct task_struct *task, unsigned int level)
{
    struct pid *pid = task->thread_pid;
    struct upid *number = number_at((void *)BPF_CORE_READ(task, thread_pid), level);
    return pid->level < level ? 0 : BPF_CORE_READ(number, nr);
}

static __always_inline int state_letter(struct task_struct *task)
{
    unsigned int state = task->__state;
    if (state & TASK_RTLOCK_WAIT_OR_FROZEN)
        return 'D';
    if ((state & TASK_IDLE) == TASK_IDLE)
        return 'I';
    state = (state | (unsigned int)task->exit_state) & TASK_REPORTED_STATES;
    if (state & 0x70)
        return state & 0x40 ? 'P' : state & 0x20 ? 'Z' : 'X';
    if (state & 0xc)
        return state & 0x8 ? 't' : 'T';
    return state & 0x2 ? 'D' : state ? 'S' : 'R';
}

/* The verifier does not allow arithmetic on some pointers, but it does on a copy of their bytes. */
static __always_inline __u64 address_of(const void *pointer)
{
    __u64 address = 0;
    bpf_probe_read_kernel(&address, sizeof address, &pointer);
    return address;
}

/*
 * Since Linux 6.2, each CPU holds a part of a process's page counts. The kernel does not tell a
 * program where a CPU's memory is. But its offset is the same as that of the CPU's value in a map.
 */
static __always_inline void add_pages_on_cpus(struct mm_struct *mm, __s64 pages[MEMORY_KINDS])
{
    struct bpf_array *map = (void *)address_of(&per_cpu);
    __u64 base = (__u64)BPF_CORE_READ(map, pptrs[0]), parts[MEMORY_KINDS];
    struct percpu_counter *first = (void *)address_of(mm) + bpf_core_field_offset(mm->rss_stat);
    for (__u64 kind = 0; kind < MEMORY_KINDS; kind++) {
        struct percpu_counter *counter = (void *)first + kind * bpf_core_type_size(*first);
        pages[kind] = BPF_CORE_READ(counter, count);
        parts[kind] = (__u64)BPF_CORE_READ(counter, counters) - base;
    }
    for (__u32 cpu = 0; cpu < cpu_count; cpu++) {
        __u64 value = address_of(bpf_map_lookup_percpu_elem(&per_cpu, &(__u32){0}, cpu));
        for (int kind = 0; kind < MEMORY_KINDS; kind++) {
            __s32 part = 0;
            bpf_probe_read_kernel(&part, sizeof part, (void *)(value + parts[kind]));
            pages[kind] += part;
        }
    }
}

/* A function that is not static is verified once, which matters for the loop over all CPUs. */
__noinline int count_pages(__u64 address, struct process_report *report)
{
    struct mm_struct___before_6_2 *old = (void *)address;
    __s64 pages[MEMORY_KINDS] = {0};
    if (!report)
        return 0;
    if (bpf_core_field_exists(old->rss_stat.count))
        bpf_core_read(pages, sizeof pages, &old->rss_stat.count);
    else
        add_pages_on_cpus((void *)address, pages);
    for (int kind = 0; kind < MEMORY_KINDS; kind++)
        pages[kind] &= ~(pages[kind] >> 63); /* a sum can be negative for a moment */
    report->anonymous_pages = (__u64)pages[ANONYMOUS_PAGES];
    report->shared_pages = (__u64)(pages[FILE_PAGES] + pages[SHMEM_PAGES]);
    report->swap_pages = (__u64)pages[SWAP_PAGES];
    return 0;
}

static __always_inline void report_thread(struct task_struct *task, struct thread_report *report)
{
    *report = (struct thread_report){
        {task->se.sum_exec_runtime, task->min_flt, task->maj_flt, task->ioac.read_bytes,
         task->ioac.write_bytes},
        task->sched_info.run_delay,
        .state = (char)state_letter(task),
    };
}

static __always_inline void report_process(struct task_struct *leader, unsigned int level,
                                           struct process_report *report)
{
    struct signal_struct *signal = leader->signal;
    struct task_struct___before_5_16 *old = (void *)leader;
    struct task_struct *parent = leader->real_parent->group_leader;
    struct mm_struct *mm = leader->mm;
    unsigned int flags = leader->flags;

    report->exited.read_bytes = signal->ioac.read_bytes;
    report->exited.written_bytes = signal->ioac.write_bytes;
    report->exited.minor_faults = signal->min_flt;
    report->exited.major_faults = signal->maj_flt;
    report->exited.run_ns = signal->sum_sched_runtime;
    report->reaped_faults = signal->cmin_flt + signal->cmaj_flt;
    report->reaped_user_ns = signal->cutime;
    report->reaped_system_ns = signal->cstime;
    report->threads = signal->nr_threads;
    report->start_ns = leader->start_boottime;
    report->ppid = level ? id_at(parent, level) : parent->tgid;
    report->is_in_parents_cgroups = leader->cgroups == parent->cgroups;
    report->priority = leader->prio - REAL_TIME_PRIORITIES;
    report->nice = leader->static_prio - DEFAULT_PRIORITY;
    report->last_cpu = (int)(bpf_core_field_exists(old->cpu) ? old->cpu : leader->thread_info.cpu);
    report->uid = leader->real_cred->euid.val;
    report->state = (char)state_letter(leader);
    report->is_exiting = (flags & TASK_IS_EXITING) != 0;
    report->is_kernel_thread = (flags & TASK_IS_KERNEL_THREAD) != 0;
    long length = bpf_core_read_str(report->name, sizeof report->name, &leader->comm);
    report->has_longer_name =
        report->is_kernel_thread && (flags & TASK_IS_WORKER || length == sizeof report->name);
    if (!mm || flags & TASK_IS_KERNEL_THREAD)
        return;
    report->virtual_pages = mm->total_vm;
    if (bpf_core_field_exists(mm->hugetlb_usage))
        report->huge_pages = (__u64)mm->hugetlb_usage.counter;
    count_pages(address_of(mm), report);
}

/* A task must run to change most of its figures. Others can change its priority and its parent. */
static __always_inline __u32 fingerprint_of(struct task_struct *task, __u32 salt)
{
    __u64 hash = task->se.sum_exec_runtime * MIXER;
    hash = (hash + ((__u64)task->real_parent->tgid << 32 | task->__state)) * MIXER;
    hash = (hash + ((__u64)task->pid << 32 | (__u32)(task->prio << 8 | task->static_prio))) * MIXER;
    return (__u32)(hash >> 32) + salt;
}

SEC("iter/task")
int report_task(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    const struct task_request *asked = bpf_map_lookup_elem(&request, &(__u32){0});
    if (!task || !asked)
        return 0;

    unsigned int level = bpf_get_current_task_btf()->thread_pid->level;
    int tid = level ? id_at(task, level) : task->pid;
    __u32 pid = (__u32)(level ? id_at(task->group_leader, level) : task->tgid);
    struct slot *thread = slot_of((__u32)tid), *process = slot_of(pid);
    if (!tid || !pid || !thread || !process)
        return 0;

    __u32 fingerprint = fingerprint_of(task, asked->salt), bit = pid % WANTED_PID_BITS;
    __u32 this_report = asked->pass << (PID_BITS - SLOT_BITS) | pid >> SLOT_BITS;
    bool is_wanted = (__u32)tid == pid && asked->wanted[bit / 64] >> bit % 64 & 1;
    struct seq_file *file = context->meta->seq;
    struct output output;
    output.entry = (struct task_entry){tid, pid};
    if (thread->fingerprint == fingerprint && task->__state && !is_wanted) {
        bpf_seq_write(file, &output.entry, sizeof output.entry);
        return 0;
    }

    __u32 size = sizeof output.entry + sizeof output.thread;
    __builtin_memset(&output.thread, 0, sizeof output - sizeof output.entry);
    output.entry.has_thread = true;
    report_thread(task, &output.thread);
    if (process->process_report != this_report) {
        output.entry.has_process = true;
        report_process(task->group_leader, level, &output.process);
        size = sizeof output;
    }
    /* If the buffer is full, the kernel gives this task again in the next read. */
    if (bpf_seq_write(file, &output, size) == 0) {
        thread->fingerprint = fingerprint;
        process->process_report = this_report;
    }
    return 0;
}
