#include "backends/process/control.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "backends/common/procfs.h"
#include "util/old_linux.h"

static int open_pidfd(const struct sysroot *root, int pid)
{
    int fd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (fd >= 0 || errno == ESRCH)
        return fd < 0 ? -errno : fd;
    /* Before Linux 5.3, and in sandboxes that refuse pidfd_open, /proc/PID works as a pidfd. */
    char name[16];
    return directory_open(root->proc, FORMAT(name, "%d", pid));
}

/*
 * Signal 0 to hwtop itself is always permitted. So a failure means a kernel before Linux 5.1, or a
 * seccomp filter that refuses the call.
 */
bool can_signal_by_pidfd(const struct sysroot *root)
{
    int pidfd = open_pidfd(root, getpid());
    bool is_refused =
        syscall(SYS_pidfd_send_signal, pidfd, 0, NULL, 0) < 0 && is_unknown_call(-errno);
    file_close(&pidfd);
    return !is_refused;
}

/*
 * Without a pidfd, the only safeguard is to check the start time immediately before kill. The
 * signal goes astray only if the process is reaped, and its pid is reused, between those two calls.
 */
static int signal_by_pid(const struct sysroot *root, struct key process, int signal)
{
    if (!process_is(root->proc, (int)process.id, process.generation))
        return -ESRCH;
    return kill((int)process.id, signal) < 0 ? -errno : 0;
}

int process_signal(const struct sysroot *root, struct key process, int signal)
{
    if (!root->own_pids)
        return -EXDEV;
    if (!can_signal_by_pidfd(root))
        return signal_by_pid(root, process, signal);

    /*
     * Open the pidfd first, then check the start time, so that a reused pid never gets the signal.
     */
    int pid = (int)process.id, pidfd = open_pidfd(root, pid);
    int result = -ESRCH;
    if (process_is(root->proc, pid, process.generation))
        result = pidfd < 0
                     ? pidfd
                     : (syscall(SYS_pidfd_send_signal, pidfd, signal, NULL, 0) < 0 ? -errno : 0);
    file_close(&pidfd);
    return result;
}

static int renice_thread(int tid, int change, int *nice)
{
    errno = 0;
    int current = getpriority(PRIO_PROCESS, (id_t)tid);
    if (errno)
        return -errno;
    *nice = CLAMP(current + change, -20, 19);
    return setpriority(PRIO_PROCESS, (id_t)tid, *nice) < 0 ? -errno : 0;
}

int process_renice(const struct sysroot *root, struct key process, int change, int *nice)
{
    if (!root->own_pids)
        return -EXDEV;
    int pid = (int)process.id, ignored;
    int_vector tids = {0};
    list_threads(&(struct task_files){root->proc, pid, NULL}, &tids);
    int result =
        process_is(root->proc, pid, process.generation) ? renice_thread(pid, change, nice) : -ESRCH;
    vector_each(tid, &tids)
        if (result == 0 && *tid != pid)
            renice_thread(*tid, change, &ignored);
    vector_free(&tids);
    return result;
}
