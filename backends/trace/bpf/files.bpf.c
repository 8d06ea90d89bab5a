/* opens and execs. A path is read when the call returns, because by then it has been paged in. */
#include "scope.h"

#define CREAT_FLAGS 01101 /* O_WRONLY, O_CREAT and O_TRUNC */

RING(events, 4 << 20);
/* Two programs of one trace use different entries, because one can preempt the other on a CPU. */
MAP(event_buffers, PERCPU_ARRAY, __u32, struct file_event, 2);

static __always_inline struct file_event *begin_event(struct task_struct *task, __u32 buffer_index,
                                                      __s64 result)
{
    struct task_id owner = {0};
    struct file_event *event =
        is_traced(task, &owner) ? bpf_map_lookup_elem(&event_buffers, &buffer_index) : NULL;
    if (!event)
        return NULL;
    event->boot_ns = bpf_ktime_get_boot_ns();
    event->result = result;
    event->owner = owner;
    event->parent = (__u32)visible_process(address_of(task->real_parent));
    event->flags = event->has_flags = event->arguments_size = event->is_truncated = 0;
    return event;
}

static __always_inline void send_event(struct file_event *event)
{
    __u64 size = (__u64)event->path_size + event->arguments_size;
    if (size > sizeof event->text ||
        bpf_ringbuf_output(&events, event, offsetof(struct file_event, text) + size,
                           BPF_RB_NO_WAKEUP))
        count_lost();
}

static __always_inline void read_path(struct file_event *event, __u64 address)
{
    long size = bpf_probe_read_user_str(event->text, EVENT_PATH_SIZE, (const void *)address);
    event->path_size = size > 0 ? (__u32)size : 0;
}

SEC("tp_btf/sys_exit")
int leave_open(const __u64 *arguments)
{
    struct pt_regs *regs = (void *)arguments[0];
    __u32 call = (__u32)CALL_NUMBER(regs);
    bool is_at = call == settings.openat || call == settings.openat2;
    if (call == ~0U || (!is_at && call != settings.open && call != settings.creat))
        return 0;
    struct task_struct *task = bpf_get_current_task_btf();
    struct file_event *event = IS_COMPAT(task) ? NULL : begin_event(task, 0, (__s64)arguments[1]);
    if (!event)
        return 0;
    __u64 first = FIRST_ARGUMENT(regs), second = SECOND_ARGUMENT(regs);
    __u64 third = THIRD_ARGUMENT(regs);
    barrier_var(first); /* the verifier needs each read to have a fixed offset */
    barrier_var(second);
    barrier_var(third);
    read_path(event, is_at ? second : first);
    event->flags = (__u32)(is_at ? third : call == settings.creat ? CREAT_FLAGS : second);
    event->has_flags = call != settings.openat2 ||
                       !bpf_probe_read_user(&event->flags, sizeof event->flags, (void *)third);
    send_event(event);
    return 0;
}

SEC("tp_btf/sys_exit")
int leave_failed_exec(const __u64 *arguments)
{
    struct pt_regs *regs = (void *)arguments[0];
    __u32 call = (__u32)CALL_NUMBER(regs);
    if ((call != settings.execve && call != settings.execveat) || (__s64)arguments[1] >= 0)
        return 0;
    struct task_struct *task = bpf_get_current_task_btf();
    struct file_event *event = IS_COMPAT(task) ? NULL : begin_event(task, 0, (__s64)arguments[1]);
    if (!event)
        return 0;
    __u64 first = FIRST_ARGUMENT(regs), second = SECOND_ARGUMENT(regs);
    barrier_var(first);
    barrier_var(second);
    read_path(event, call == settings.execve ? first : second);
    send_event(event);
    return 0;
}

SEC("tp_btf/sched_process_exec")
int start_program(const __u64 *arguments)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct linux_binprm *binprm = (void *)arguments[2];
    struct file_event *event = begin_event(task, 1, 0);
    if (!event)
        return 0;
    long path_size = bpf_probe_read_kernel_str(event->text, EVENT_PATH_SIZE, binprm->filename);
    if (path_size < 0 || path_size > EVENT_PATH_SIZE)
        path_size = 0;
    __u64 start = task->mm->arg_start, size = task->mm->arg_end - start;
    event->is_truncated = size > EVENT_ARGUMENTS_SIZE;
    barrier_var(size);
    if (size > EVENT_ARGUMENTS_SIZE)
        size = EVENT_ARGUMENTS_SIZE;
    event->path_size = (__u32)path_size;
    if (!bpf_probe_read_user(event->text + path_size, (__u32)size, (const void *)start))
        event->arguments_size = (__u32)size;
    send_event(event);
    return 0;
}
