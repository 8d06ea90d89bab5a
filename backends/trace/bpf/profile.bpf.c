/* profile: drops a sample that is outside the scope, before the kernel copies its stack. */
#include "scope.h"

SEC("perf_event")
int keep_sample(void *context)
{
    return is_traced(bpf_get_current_task_btf(), &(struct task_id){0});
}
