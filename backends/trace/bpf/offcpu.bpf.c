/*
 * offcpu. The kernel cannot unwind a program that has no frame pointers, and copying the stack at
 * every context switch would be too slow. So each stack gets a fingerprint: a hash of its kernel
 * frames, of its Python frames, and of the words near its top that could be return addresses. Time
 * is summed by fingerprint. Only the first stack with each fingerprint is copied to hwtop, which
 * unwinds it.
 */
#include "call_stats.h"
#include "python.h"

#define CHUNK_WORDS (STACK_CHUNK_SIZE / 8)
#define FINGERPRINT_CHUNKS 5
#define LIBRARY_SPAN (1ULL << 40) /* libraries are mapped in this span below mmap_base */
#define STACK_SPAN (8ULL << 20)

struct wait {
    struct stats_key key;
    __u64 blocked_ns, ready_ns; /* when the thread entered this state; 0 if it is not in it */
};

struct stack_fingerprint {
    __u64 kernel[KERNEL_FRAME_LIMIT], words[CHUNK_WORDS];
    __u64 sp, code, code_size, libraries, hash;
};

MAP(waits, HASH, __u32, struct wait, THREAD_LIMIT);
MAP(known_stacks, LRU_HASH, __u64, __u8, KNOWN_STACK_LIMIT);
MAP(fingerprints, PERCPU_ARRAY, __u32, struct stack_fingerprint, 1);
RING(events, 8 << 20);

__noinline int hash_chunk(__u64 address)
{
    struct stack_fingerprint *fingerprint = bpf_map_lookup_elem(&fingerprints, &(__u32){0});
    if (!fingerprint ||
        bpf_probe_read_user(fingerprint->words, STACK_CHUNK_SIZE, (const void *)address))
        return false;
    for (__u64 i = 0; i < CHUNK_WORDS; i++) {
        __u64 word = fingerprint->words[i];
        bool could_be_code = word - fingerprint->code < fingerprint->code_size ||
                             (word - fingerprint->libraries < LIBRARY_SPAN &&
                              word - fingerprint->sp + STACK_SPAN > 2 * STACK_SPAN);
        if (could_be_code && address + 8 * i >= fingerprint->sp)
            fingerprint->hash = mix(fingerprint->hash, word + i);
    }
    return true;
}

static __always_inline void hash_user_stack(struct stack_fingerprint *fingerprint,
                                            struct task_struct *task)
{
    struct pt_regs *regs = (void *)bpf_task_pt_regs(task);
    fingerprint->sp = regs->sp;
    fingerprint->code = task->mm->start_code;
    fingerprint->code_size = task->mm->end_code - fingerprint->code;
    fingerprint->libraries = task->mm->mmap_base - LIBRARY_SPAN;
    fingerprint->hash = mix(mix(fingerprint->hash, fingerprint->sp), PROGRAM_COUNTER(regs));
    for (__u64 i = 0; i < FINGERPRINT_CHUNKS; i++)
        if (!hash_chunk((fingerprint->sp & -(__u64)STACK_CHUNK_SIZE) + i * STACK_CHUNK_SIZE))
            break;
}

static __always_inline void copy_user_stack(struct stack_event *event, struct task_struct *task)
{
    struct pt_regs *regs = (void *)bpf_task_pt_regs(task);
    __u64 start = regs->sp & -(__u64)STACK_CHUNK_SIZE;
    bpf_probe_read_kernel(event->registers, REGISTER_COUNT * sizeof(__u64), regs);
    for (__u32 done = 0; done < STACK_COPY_SIZE; done += STACK_CHUNK_SIZE) {
        if (bpf_probe_read_user(event->user + done, STACK_CHUNK_SIZE, (const void *)(start + done)))
            break;
        event->user_size = done + STACK_CHUNK_SIZE;
    }
}

static __always_inline __u64 identify_stack(void *context, struct task_struct *task,
                                            const struct task_id *owner)
{
    struct stack_fingerprint *fingerprint = bpf_map_lookup_elem(&fingerprints, &(__u32){0});
    if (!fingerprint)
        return 0;
    long size = bpf_get_stack(context, fingerprint->kernel, sizeof fingerprint->kernel, 0);
    bool has_user = !(task->flags & TASK_IS_KERNEL_THREAD) && !IS_COMPAT(task);
    __u64 exec_id = exec_id_of(task);
    __u64 id = mix(owner->pid, exec_id);
    for (int i = 0; i < KERNEL_FRAME_LIMIT; i++) /* bpf_get_stack zeroes the unused entries */
        id = mix(id, fingerprint->kernel[i]);
    fingerprint->hash = id;
    if (has_user)
        hash_user_stack(fingerprint, task);
    struct python_walker *python = has_user ? walk_python(task, owner) : NULL;
    id = mix(fingerprint->hash, python ? python->hash : 0);
    if (bpf_map_lookup_elem(&known_stacks, &id))
        return id;

    struct stack_event *event = bpf_ringbuf_reserve(&events, sizeof *event, 0);
    if (!event) {
        count_lost();
        return 0;
    }
    event->id = id;
    event->exec_id = exec_id;
    event->time_ns = bpf_ktime_get_ns();
    event->switches = task->nvcsw + task->nivcsw;
    event->pid = owner->pid;
    event->tid = owner->tid;
    event->kernel_size = size > 0 ? (__u32)size : 0;
    event->user_size = 0;
    bpf_probe_read_kernel(event->kernel, sizeof event->kernel, fingerprint->kernel);
    if (has_user)
        copy_user_stack(event, task);
    if (python)
        send_python_walk(&python->walk, event->time_ns, BPF_RB_NO_WAKEUP);
    bpf_ringbuf_submit(event, 0);
    bpf_map_update_elem(&known_stacks, &id, &(__u8){1}, BPF_ANY);
    return id;
}

static __always_inline void end_block(struct wait *wait, __u64 now_ns)
{
    if (wait->blocked_ns)
        add_to_stats(&wait->key, now_ns - wait->blocked_ns, false);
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
    } else if (!wait && !(task->flags & TASK_IS_EXITING) && is_traced(task, &first.key.owner)) {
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
    struct task_struct *previous = (void *)arguments[1], *next = (void *)arguments[2];
    struct wait *ended = bpf_map_lookup_elem(&waits, &(__u32){(__u32)next->pid}), wait = {0};
    if (ended) {
        __u64 now_ns = bpf_ktime_get_ns();
        end_block(ended, now_ns);
        if (ended->ready_ns)
            add_to_histogram(&(struct stats_key){0}, now_ns - ended->ready_ns);
        ended->ready_ns = 0;
    }
    if (previous->flags & TASK_IS_EXITING) {
        bpf_map_delete_elem(&waits, &(__u32){(__u32)previous->pid});
        return 0;
    }
    if (!is_traced(previous, &wait.key.owner))
        return 0;
    if (preempted || !previous->__state) {
        wait.ready_ns = bpf_ktime_get_ns();
    } else {
        wait.blocked_ns = bpf_ktime_get_ns();
        wait.key.subject = identify_stack(arguments, previous, &wait.key.owner);
    }
    begin_wait(previous, &wait);
    return 0;
}
