/* disk: the time from when a request is issued to the driver until it completes. */
#include "call_stats.h"

#define OPERATION_MASK 0xff

MAP(issued, HASH, __u64, __u64, THREAD_LIMIT);

SEC("tp_btf/block_rq_issue")
int issue_request(const __u64 *arguments)
{
    if (bpf_map_update_elem(&issued, &(__u64){arguments[0]}, &(__u64){bpf_ktime_get_ns()}, BPF_ANY))
        count_lost();
    return 0;
}

SEC("tp_btf/block_rq_complete")
int complete_request(const __u64 *arguments)
{
    __u64 address = arguments[0], *start_ns = bpf_map_lookup_elem(&issued, &address);
    struct request *request = (void *)arguments[0];
    if (!start_ns)
        return 0;
    __u64 elapsed_ns = bpf_ktime_get_ns() - *start_ns;
    struct stats_key key = {.subject = request->cmd_flags & OPERATION_MASK};
    bpf_map_delete_elem(&issued, &address);
    /* A request in a controller's admin queue has no disk, and is skipped. */
    if (bpf_probe_read_kernel_str(key.owner.name.bytes, TASK_NAME_SIZE,
                                  request->q->disk->disk_name) > 1)
        add_to_histogram(&key, elapsed_ns);
    return 0;
}
