/*
 * profile: drops a sample that is outside the scope, before the kernel copies its stack, and sends
 * the sample's Python frames. hwtop usually reads samples in batches. It is woken at once for a new
 * process, which may be Python, and for a new code object, which may soon be freed.
 */
#include "python.h"

#define EARLY_SAMPLES 4 /* an interpreter may need this many samples to start */

MAP(sampled_programs, LRU_HASH, __u64, __u32, THREAD_LIMIT); /* samples, by exec id */
MAP(sampled_code, LRU_HASH, __u64, __u8, 65536);

__noinline int is_new_code(__u64 index)
{
    struct python_walker *walker = python_walker();
    if (!walker || index >= PYTHON_FRAME_LIMIT)
        return false;
    const struct python_raw_frame *frame = &walker->walk.frames[index];
    __u64 id = mix(frame->code, frame->stamp);
    return !bpf_map_lookup_elem(&sampled_code, &id) &&
           !bpf_map_update_elem(&sampled_code, &id, &(__u8){1}, BPF_ANY);
}

/* A new caller nearly always comes with a new callee, so only the inner frames are looked up. */
static __always_inline bool has_new_code(const struct python_walk *walk)
{
    int is_new = false;
    for (__u64 i = 0; i < 8 && i < walk->count; i++)
        is_new |= is_new_code(i);
    return is_new;
}

static __always_inline bool is_new_program(struct task_struct *task)
{
    __u64 id = exec_id_of(task);
    __u32 *samples = bpf_map_lookup_elem(&sampled_programs, &id);
    if (!samples)
        return !bpf_map_update_elem(&sampled_programs, &id, &(__u32){1}, BPF_ANY);
    return *samples < EARLY_SAMPLES && ++*samples;
}

SEC("perf_event")
int keep_sample(void *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct task_id owner = {0};
    if (!is_traced(task, &owner))
        return false;
    if (task->flags & (TASK_IS_KERNEL_THREAD | TASK_IS_EXITING))
        return true;
    struct python_walker *walker = walk_python(task, &owner);
    if (walker)
        send_python_walk(&walker->walk, bpf_ktime_get_ns(),
                         has_new_code(&walker->walk) ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
    else if (is_new_program(task)) /* hwtop ignores a record of this size */
        bpf_ringbuf_output(&python_walks, &owner.pid, sizeof owner.pid, BPF_RB_FORCE_WAKEUP);
    return true;
}
