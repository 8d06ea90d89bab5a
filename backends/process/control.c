#include "backends/process/control.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "backends/common/procfs.h"
#include "util/old_linux.h"

#define IOPRIO_OF_THREAD 1 /* IOPRIO_WHO_PROCESS, which old kernels' headers lack */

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

static int send_signal(const struct sysroot *root, struct key process, int signal)
{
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

static int read_nice(int tid, int *nice)
{
    errno = 0;
    *nice = getpriority(PRIO_PROCESS, (id_t)tid);
    return -errno;
}

static int change_thread(int tid, const struct process_change *change)
{
    long result = 0;
    int nice = 0;
    if (change->kind == CHANGE_NICE_BY && read_nice(tid, &nice) < 0)
        return -errno;
    if (change->kind == CHANGE_NICE || change->kind == CHANGE_NICE_BY)
        result = setpriority(PRIO_PROCESS, (id_t)tid, CLAMP(nice + change->number, -20, 19));
    else if (change->kind == CHANGE_AFFINITY)
        result = sched_setaffinity(tid, sizeof change->cpus.sets, change->cpus.sets);
    else if (change->kind == CHANGE_IO_PRIORITY)
        result = syscall(SYS_ioprio_set, IOPRIO_OF_THREAD, tid, change->number);
    return result < 0 ? -errno : 0;
}

static int read_scheduling(int tid, struct scheduling *now)
{
    /* A sandbox can lack I/O priorities, and still have nice values and affinities. */
    int io_priority = (int)syscall(SYS_ioprio_get, IOPRIO_OF_THREAD, tid);
    now->io_priority = io_priority < 0 ? IO_PRIORITY(IO_CLASS_NONE, 0) : io_priority;
    if (sched_getaffinity(tid, sizeof now->cpus.sets, now->cpus.sets) < 0)
        return -errno;
    return read_nice(tid, &now->nice);
}

/*
 * These calls take no pidfd. But an open /proc/PID stays with its process, so each thread is looked
 * up in it immediately before its change. The result is the first failure of a living thread.
 */
static int change_threads(const struct sysroot *root, struct key process,
                          const struct process_change *change, struct scheduling *now)
{
    char name[32];
    int pid = (int)process.id, threads = directory_open(root->proc, FORMAT(name, "%d/task", pid));
    int_vector tids = {0};
    int result = is_shortage(threads) ? threads : -ESRCH;
    if (threads >= 0 && process_is(root->proc, pid, process.generation))
        directory_numbers(threads, ".", "", &tids);
    vector_each(tid, &tids) {
        int own =
            file_exists(threads, FORMAT(name, "%d", *tid)) ? change_thread(*tid, change) : -ESRCH;
        if (result == -ESRCH || (result == 0 && own != -ESRCH))
            result = own;
    }
    vector_free(&tids);
    file_close(&threads);
    return result == 0 ? read_scheduling(pid, now) : result;
}

int process_change(const struct sysroot *root, struct key process,
                   const struct process_change *change, struct scheduling *now)
{
    if (!root->own_pids)
        return -EXDEV;
    return change->kind == CHANGE_SIGNAL ? send_signal(root, process, change->number)
                                         : change_threads(root, process, change, now);
}
