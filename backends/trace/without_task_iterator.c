/* Replaces the task iterator in a build without tracing, or without BPF. */
#include <errno.h>

#include "backends/common/task_iterator.h"
#include "backends/trace/tracing.h"

bool task_iterator_open(struct task_iterator *iterator, const struct sysroot *root,
                        struct reason *reason)
{
    *iterator = (struct task_iterator){-1, -1};
    return bpf_is_possible(root, reason);
}

int task_iterator_begin(const struct task_iterator *iterator, const struct task_request *request)
{
    return -ENOSYS;
}
