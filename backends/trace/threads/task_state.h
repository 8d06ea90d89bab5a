/* What the kernel tells about one thread in /proc/PID/task/TID. `process` is the folder /proc/PID.
 */
#pragma once

#include "util/file.h"

struct task_status {
    char name[64];
    char state;
    int inner_tid; /* in the thread's own pid namespace */
    uint64_t switches;
};

/* Where a thread that is not running entered the kernel. */
struct blocked_call {
    int64_t number; /* of the system call; negative if there is none, as in a page fault */
    uint64_t arguments[6];
    uint64_t stack_pointer, program_counter; /* both 0 for a kernel thread or a zombie */
};

/* False if the thread has ended. */
bool task_read_status(int process, int tid, struct task_status *status);
/* Returns 0, -EBUSY if the thread is running, or another -errno. */
int task_read_call(int process, int tid, struct blocked_call *call);
/* Leaves `name` empty if the wait channel is unknown. */
void task_read_wait_channel(int process, int tid, char *name, size_t size);
/* Replaces `out` with "outermost_[k];...;innermost_[k]". Returns 0 or -errno. */
int task_read_kernel_stack(int process, int tid, struct buffer *out);

/* A 32-bit program has other numbers for its calls, and other registers. */
static inline bool call_is_32_bit(const struct blocked_call *call)
{
    return call->stack_pointer && (call->stack_pointer | call->program_counter) <= UINT32_MAX;
}
