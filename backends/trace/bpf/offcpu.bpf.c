/*
 * offcpu. The kernel cannot unwind a program without frame pointers, and a copy of the stack at
 * every switch would be dear. So a stack gets a fingerprint, from its kernel frames and from the
 * words near its top that could be return addresses. Time is summed by fingerprint, and only the
 * first stack with each is copied out to be unwound.
 */
#include "call_stats.h"

#define PIECE_WORDS (PIECE_SIZE / 8)
#define FINGERPRINT_PIECES 5
#define LIBRARY_SPAN (1ULL << 40) /* below the place where mappings start */
#define STACK_REACH (8ULL << 20)

struct wait {
    struct tally_key key;
    __u64 blocked_ns, ready_ns; /* since when; 0 if it is not */
};

struct sketch {
    __u64 kernel[KERNEL_FRAME_LIMIT], words[PIECE_WORDS];
    __u64 sp, code, code_size, libraries, fingerprint;
};

MAP(waits, HASH, __u32, struct wait, THREAD_LIMIT);
MAP(known_stacks, LRU_HASH, __u64, __u8, KNOWN_STACK_LIMIT);
MAP(sketches, PERCPU_ARRAY, __u32, struct sketch, 1);
RING(events, 8 << 20);

static __always_inline __u64 mix(__u64 hash, __u64 word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 29;
}

__noinline int add_piece(__u64 address)
{
    struct sketch *sketch = bpf_map_lookup_elem(&sketches, &(__u32){0});
    if (!sketch || bpf_probe_read_user(sketch->words, PIECE_SIZE, (const void *)address))
        return false;
    for (__u64 i = 0; i < PIECE_WORDS; i++) {
        __u64 word = sketch->words[i];
        bool could_be_code = word - sketch->code < sketch->code_size ||
                             (word - sketch->libraries < LIBRARY_SPAN &&
                              word - sketch->sp + STACK_REACH > 2 * STACK_REACH);
        if (could_be_code && address + 8 * i >= sketch->sp)
            sketch->fingerprint = mix(sketch->fingerprint, word + i);
    }
    return true;
}

static __always_inline void add_user_stack(struct sketch *sketch, struct task_struct *task)
{
    struct pt_regs *regs = (void *)bpf_task_pt_regs(task);
    sketch->sp = regs->sp;
    sketch->code = task->mm->start_code;
    sketch->code_size = task->mm->end_code - sketch->code;
    sketch->libraries = task->mm->mmap_base - LIBRARY_SPAN;
    sketch->fingerprint = mix(mix(sketch->fingerprint, sketch->sp), PROGRAM_COUNTER(regs));
    for (__u64 i = 0; i < FINGERPRINT_PIECES; i++)
        if (!add_piece((sketch->sp & -(__u64)PIECE_SIZE) + i * PIECE_SIZE))
            break;
}

static __always_inline void copy_user_stack(struct stack_event *event, struct task_struct *task)
{
    struct pt_regs *regs = (void *)bpf_task_pt_regs(task);
    __u64 start = regs->sp & -(__u64)PIECE_SIZE;
    bpf_probe_read_kernel(event->registers, REGISTER_COUNT * sizeof(__u64), regs);
    for (__u32 done = 0; done < STACK_COPY_SIZE; done += PIECE_SIZE) {
        if (bpf_probe_read_user(event->user + done, PIECE_SIZE, (const void *)(start + done)))
            break;
        event->user_size = done + PIECE_SIZE;
    }
}

static __always_inline __u64 identify_stack(void *context, struct task_struct *task,
                                            const struct who *who)
{
    struct sketch *sketch = bpf_map_lookup_elem(&sketches, &(__u32){0});
    if (!sketch)
        return 0;
    long size = bpf_get_stack(context, sketch->kernel, sizeof sketch->kernel, 0);
    bool has_user = !(task->flags & TASK_IS_KERNEL_THREAD) && !IS_COMPAT(task);
    __u64 program = mix(task->group_leader->start_time, task->self_exec_id);
    __u64 id = mix(who->pid, program);
    for (int i = 0; i < KERNEL_FRAME_LIMIT; i++) /* the helper zeroes what it does not use */
        id = mix(id, sketch->kernel[i]);
    sketch->fingerprint = id;
    if (has_user)
        add_user_stack(sketch, task);
    id = sketch->fingerprint;
    if (bpf_map_lookup_elem(&known_stacks, &id))
        return id;

    struct stack_event *event = bpf_ringbuf_reserve(&events, sizeof *event, 0);
    if (!event) {
        count_lost();
        return 0;
    }
    event->id = id;
    event->program = program;
    event->pid = who->pid;
    event->tid = who->tid;
    event->kernel_size = size > 0 ? (__u32)size : 0;
    event->user_size = 0;
    bpf_probe_read_kernel(event->kernel, sizeof event->kernel, sketch->kernel);
    if (has_user)
        copy_user_stack(event, task);
    bpf_ringbuf_submit(event, 0);
    bpf_map_update_elem(&known_stacks, &id, &(__u8){1}, BPF_ANY);
    return id;
}

static __always_inline void end_block(struct wait *wait, __u64 now_ns)
{
    if (wait->blocked_ns)
        add_to_tally(&wait->key, now_ns - wait->blocked_ns, false);
    wait->blocked_ns = 0;
}

static __always_inline void begin_wait(struct task_struct *task, const struct wait *wait)
{
    if (bpf_map_update_elem(&waits, &(__u32){(__u32)task->pid}, wait, BPF_ANY))
        count_lost();
}

static __always_inline int wake(struct task_struct *task)
{
    struct wait *wait = bpf_map_lookup_elem(&waits, &(__u32){(__u32)task->pid});
    struct wait first = {.ready_ns = bpf_ktime_get_ns()};
    if (wait && wait->blocked_ns) {
        end_block(wait, first.ready_ns);
        wait->ready_ns = first.ready_ns;
    } else if (!wait && !(task->flags & TASK_IS_EXITING) && is_traced(task, &first.key.who)) {
        begin_wait(task, &first);
    }
    return 0;
}

SEC("tp_btf/sched_wakeup")
int wake_task(const __u64 *arguments)
{
    return wake((void *)arguments[0]);
}

SEC("tp_btf/sched_wakeup_new")
int wake_new_task(const __u64 *arguments)
{
    return wake((void *)arguments[0]);
}

SEC("tp_btf/sched_switch")
int switch_tasks(__u64 *arguments)
{
    bool preempted = (__u8)arguments[0];
    struct task_struct *leaving = (void *)arguments[1], *coming = (void *)arguments[2];
    struct wait *ended = bpf_map_lookup_elem(&waits, &(__u32){(__u32)coming->pid}), wait = {0};
    if (ended) {
        __u64 now_ns = bpf_ktime_get_ns();
        end_block(ended, now_ns);
        if (ended->ready_ns)
            add_to_histogram(&(struct tally_key){0}, now_ns - ended->ready_ns);
        ended->ready_ns = 0;
    }
    if (leaving->flags & TASK_IS_EXITING) {
        bpf_map_delete_elem(&waits, &(__u32){(__u32)leaving->pid});
        return 0;
    }
    if (!is_traced(leaving, &wait.key.who))
        return 0;
    if (preempted || !leaving->__state) {
        wait.ready_ns = bpf_ktime_get_ns();
    } else {
        wait.blocked_ns = bpf_ktime_get_ns();
        wait.key.what = identify_stack(arguments, leaving, &wait.key.who);
    }
    begin_wait(leaving, &wait);
    return 0;
}
