/* syscalls, latency:CALL and size:CALL. A call counts when it returns. */
#include "call_stats.h"

#define LAST_ERROR 4095

struct call {
    struct stats_key key;
    __u64 start_ns; /* 0 between calls */
};

/* An entry is kept until its thread exits: updating an entry is much cheaper than adding one. */
MAP(calls, HASH, __u32, struct call, THREAD_LIMIT);

static __always_inline __u32 call_number(struct task_struct *task, __u64 number)
{
    return (__u32)number | (IS_COMPAT(task) ? COMPAT_CALL : 0);
}

SEC("tp_btf/sys_enter")
int enter_call(const __u64 *arguments)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct call new = {.key.subject = call_number(task, arguments[1])};
    if (settings.mode == COUNT_CALLS ? IS_PROBE_CALL(new.key.subject)
                                     : new.key.subject != settings.call)
        return 0;
    if (!is_traced(task, &new.key.owner))
        return 0;
    __u32 thread = (__u32)task->pid;
    struct call *call = bpf_map_lookup_elem(&calls, &thread);
    new.start_ns = bpf_ktime_get_ns();
    if (call)
        *call = new;
    else if (bpf_map_update_elem(&calls, &thread, &new, BPF_ANY))
        count_lost();
    return 0;
}

SEC("tp_btf/sys_exit")
int leave_call(const __u64 *arguments)
{
    if (is_another_process())
        return 0;
    struct call *call = bpf_map_lookup_elem(&calls, &(__u32){(__u32)bpf_get_current_pid_tgid()});
    if (!call || !call->start_ns)
        return 0;
    __u64 elapsed_ns = bpf_ktime_get_ns() - call->start_ns, result = arguments[1];
    bool failed = result >= (__u64)-LAST_ERROR;
    call->start_ns = 0;
    if (settings.mode == COUNT_CALLS)
        add_to_stats(&call->key, elapsed_ns, failed);
    else if (settings.mode == TIME_ONE_CALL)
        add_to_histogram(&(struct stats_key){0}, elapsed_ns);
    else if (!failed)
        add_to_histogram(&(struct stats_key){0}, result);
    return 0;
}

/* A thread that calls execve takes over its leader's id. */
SEC("tp_btf/sched_process_exec")
int follow_exec(const __u64 *arguments)
{
    __u32 old = (__u32)arguments[1], thread = (__u32)bpf_get_current_pid_tgid();
    struct call *call = old == thread ? NULL : bpf_map_lookup_elem(&calls, &old);
    if (call) {
        bpf_map_update_elem(&calls, &thread, call, BPF_ANY);
        bpf_map_delete_elem(&calls, &old);
    }
    return 0;
}

SEC("tp_btf/sched_process_exit")
int forget_thread(const __u64 *arguments)
{
    bpf_map_delete_elem(&calls, &(__u32){(__u32)bpf_get_current_pid_tgid()});
    return 0;
}
