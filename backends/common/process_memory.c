#include "backends/common/process_memory.h"

#include <errno.h>
#include <sys/uio.h>
#include <unistd.h>

#include "backends/common/capabilities.h"
#include "backends/common/procfs.h"
#include "util/clock.h"
#include "util/parse.h"

#define MAX_ANCESTORS 64

/* The values of kernel.yama.ptrace_scope. */
enum {
    YAMA_OFF,
    YAMA_DESCENDANTS,
    YAMA_ROOT_ONLY,
    YAMA_NOBODY
};

static atomic_bool is_switched_off;

void process_memory_allow(bool is_allowed)
{
    is_switched_off = !is_allowed;
}

bool process_memory_is_allowed(struct reason *reason)
{
    bool is_allowed = !is_switched_off;
    if (!is_allowed && reason)
        reason_set(
            reason, REASON_DISABLED,
            "hwtop reads no process's memory, because its setting read_process_memory is off");
    return is_allowed;
}

bool process_is_outside_test(const struct sysroot *root, int pid)
{
    const char *setting = root->live ? getenv("HWTOP_TEST_PID") : NULL;
    int64_t test_pid;
    if (!setting || !parse_integer(setting, 1, INT32_MAX, &test_pid))
        return false;
    char text[TASK_TEXT_SIZE];
    struct task_stat stat;
    for (int step = 0; pid != test_pid; step++, pid = stat.ppid)
        if (step == MAX_ANCESTORS ||
            read_process_file(&(struct task_files){root->proc, pid}, FILE_STAT, text) <= 0 ||
            !parse_stat(text, &stat))
            return true;
    return false;
}

static ssize_t read_remote(const struct process_memory *memory, struct iovec local,
                           const struct iovec *remote, size_t pieces)
{
    if (is_switched_off)
        return -ECANCELED;
    if (local.iov_len > MEMORY_READ_LIMIT)
        return -EFBIG;
    if (memory->deadline_ns && monotonic_ns() > memory->deadline_ns)
        return -ETIME;
    ssize_t count = process_vm_readv(memory->pid, &local, 1, remote, pieces, 0);
    return count < 0 ? -errno : count;
}

static struct iovec remote_range(uint64_t address, size_t size)
{
    return (struct iovec){(void *)(uintptr_t)address, size}; // NOLINT(performance-no-int-to-ptr)
}

ssize_t process_memory_read_some(const struct process_memory *memory, uint64_t address, void *out,
                                 size_t size)
{
    struct iovec remote = remote_range(address, size);
    return read_remote(memory, (struct iovec){out, size}, &remote, 1);
}

int process_memory_read(const struct process_memory *memory, uint64_t address, void *out,
                        size_t size)
{
    ssize_t count = process_memory_read_some(memory, address, out, size);
    return count < 0 ? (int)count : (size_t)count == size ? 0 : -EFAULT;
}

size_t process_memory_read_pieces(const struct process_memory *memory, const uint64_t *addresses,
                                  size_t count, size_t size, void *out)
{
    struct iovec remote[MEMORY_PIECE_LIMIT];
    count = MIN(count, MEMORY_PIECE_LIMIT);
    for (size_t i = 0; i < count; i++)
        remote[i] = remote_range(addresses[i], size);
    ssize_t read = read_remote(memory, (struct iovec){out, count * size}, remote, count);
    return (size_t)MAX(read, 0) / size;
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
                   "only root may read the memory of another user's process, or of a protected "
                   "one; run hwtop as root");
    reason_set_fix(reason, "sudo %s", program_invocation_name);
}

void process_memory_explain(int proc, int error, struct reason *reason)
{
    if (!process_memory_is_allowed(reason))
        return;
    if (error == -EPERM || error == -EACCES)
        explain_denial(proc, reason);
    else if (error == -ETIME)
        reason_set(reason, REASON_TIMED_OUT, "reading the process's memory takes too long");
    else
        reason_set(reason, REASON_UNREADABLE, "cannot read the process's memory: %s",
                   strerror(-error));
}

bool process_memory_is_restricted(int proc, struct reason *reason)
{
    explain_denial(proc, reason);
    return reason->code == REASON_DISABLED || !has_capability(CAP_SYS_PTRACE);
}
