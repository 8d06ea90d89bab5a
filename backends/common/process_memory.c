#include "backends/common/process_memory.h"

#include <errno.h>
#include <sys/uio.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/file.h"

/* The values of kernel.yama.ptrace_scope. */
enum {
    YAMA_OFF,
    YAMA_DESCENDANTS,
    YAMA_ROOT_ONLY,
    YAMA_NOBODY
};

ssize_t process_memory_read_some(const struct process_memory *memory, uint64_t address, void *out,
                                 size_t size)
{
    if (size > MEMORY_READ_LIMIT)
        return -EFBIG;
    if (memory->deadline_ns && monotonic_ns() > memory->deadline_ns)
        return -ETIME;
    struct iovec local = {out, size};
    struct iovec remote = {(void *)(uintptr_t)address, size}; // NOLINT(performance-no-int-to-ptr)
    ssize_t count = process_vm_readv(memory->pid, &local, 1, &remote, 1, 0);
    return count < 0 ? -errno : count;
}

int process_memory_read(const struct process_memory *memory, uint64_t address, void *out,
                        size_t size)
{
    ssize_t count = process_memory_read_some(memory, address, out, size);
    return count < 0 ? (int)count : (size_t)count == size ? 0 : -EFAULT;
}

static void explain_denial(int proc, struct reason *reason)
{
    int64_t yama = YAMA_OFF;
    file_read_integer(proc, "sys/kernel/yama/ptrace_scope", &yama);
    if (yama >= YAMA_NOBODY) {
        reason_set(reason, REASON_DISABLED,
                   "kernel.yama.ptrace_scope is 3, so nobody may read another process's memory; "
                   "only a reboot can lower it");
        return;
    }
    if (geteuid() == 0) {
        reason_set(reason, REASON_DENIED,
                   "reading the process's memory needs CAP_SYS_PTRACE, and a security policy that "
                   "allows it");
        reason_set_fix(reason, "docker run --cap-add=SYS_PTRACE ...");
        return;
    }
    if (yama == YAMA_DESCENDANTS)
        reason_set(reason, REASON_NEEDS_ROOT,
                   "kernel.yama.ptrace_scope is 1, so hwtop may read only the memory of programs "
                   "that it starts; use hwtop -- COMMAND, or run hwtop as root");
    else if (yama == YAMA_ROOT_ONLY)
        reason_set(reason, REASON_NEEDS_ROOT,
                   "kernel.yama.ptrace_scope is 2, so only root may read another process's memory; "
                   "run hwtop as root");
    else
        reason_set(reason, REASON_NEEDS_ROOT,
                   "only root may read the memory of this process; run hwtop as root");
    reason_set_fix(reason, "sudo %s", program_invocation_name);
}

void process_memory_explain(int proc, int error, struct reason *reason)
{
    if (error == -EPERM || error == -EACCES)
        explain_denial(proc, reason);
    else if (error == -ETIME)
        reason_set(reason, REASON_TIMED_OUT, "reading the process's memory takes too long");
    else
        reason_set(reason, REASON_UNREADABLE, "cannot read the process's memory: %s",
                   strerror(-error));
}
