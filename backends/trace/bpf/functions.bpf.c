/* pthread and function:NAME: the time from a function's entry to its return. */
#include "call_stats.h"

struct activation {
    __u64 task, function;
};

struct entry {
    struct stats_key key;
    __u64 start_ns;
};

/*
 * A thread can exit inside a function and leave its entry behind, so the oldest entries are
 * evicted.
 */
MAP(entries, LRU_HASH, struct activation, struct entry, THREAD_LIMIT);

static __always_inline int enter(__u64 function)
{
    struct activation activation = {bpf_get_current_task(), function};
    struct entry entry = {.key.subject = function};
    if (!is_traced(bpf_get_current_task_btf(), &entry.key.owner))
        return 0;
    if (!entry.key.owner.pid) /* the idle tasks of all CPUs have the id 0 */
        entry.key.owner.tid = bpf_get_smp_processor_id();
    /* If calls are nested, only the innermost is timed, and the outer one counts as lost. */
    struct entry *outer = bpf_map_lookup_elem(&entries, &activation);
    if (outer && outer->key.owner.tid == entry.key.owner.tid)
        count_lost();
    entry.start_ns = bpf_ktime_get_ns();
    if (bpf_map_update_elem(&entries, &activation, &entry, BPF_ANY))
        count_lost();
    return 0;
}

static __always_inline int leave(__u64 function, bool has_histogram)
{
    struct activation activation = {bpf_get_current_task(), function};
    struct entry *entry = bpf_map_lookup_elem(&entries, &activation);
    if (!entry)
        return 0;
    __u64 elapsed_ns = bpf_ktime_get_ns() - entry->start_ns;
    add_to_stats(&entry->key, elapsed_ns, false);
    bpf_map_delete_elem(&entries, &activation);
    if (has_histogram)
        add_to_histogram(&(struct stats_key){0}, elapsed_ns);
    return 0;
}

SEC("uprobe")
int user_enter(void *context)
{
    return enter(bpf_get_attach_cookie(context));
}

SEC("uretprobe")
int user_leave(void *context)
{
    return leave(bpf_get_attach_cookie(context), false);
}

SEC("fentry")
int fentry_enter(void *context)
{
    return enter(0);
}

SEC("fexit")
int fentry_leave(void *context)
{
    return leave(0, true);
}

SEC("kprobe")
int kprobe_enter(void *context)
{
    return enter(0);
}

SEC("kretprobe")
int kprobe_leave(void *context)
{
    return leave(0, true);
}
