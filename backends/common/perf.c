#include "backends/common/perf.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "util/file.h"
#include "util/old_linux.h"

int perf_open(struct perf_event_attr *attr, int pid, int cpu, int leader, unsigned long flags)
{
    int fd =
        (int)syscall(SYS_perf_event_open, attr, pid, cpu, leader, flags | PERF_FLAG_FD_CLOEXEC);
    if (fd < 0 && errno == EINVAL) { /* the flag came with Linux 3.14 */
        fd = (int)syscall(SYS_perf_event_open, attr, pid, cpu, leader, flags);
        if (fd >= 0)
            fcntl(fd, F_SETFD, FD_CLOEXEC);
    }
    return fd < 0 ? -errno : fd;
}

/* The kernel gives EINVAL for what it does not know. Any other failure says nothing about that. */
static bool accepts_inherited(struct perf_event_attr attr)
{
    attr.size = sizeof attr;
    attr.type = PERF_TYPE_SOFTWARE;
    attr.config = PERF_COUNT_SW_CPU_CLOCK;
    attr.disabled = attr.inherit = attr.exclude_kernel = true;
    int fd = perf_open(&attr, 0, -1, -1, 0);
    bool is_known = fd != -EINVAL;
    file_close(&fd);
    return is_known;
}

bool perf_has_inherit_thread(void)
{
    struct perf_event_attr attr = {0};
    perf_set_inherit_thread(&attr, true);
    return accepts_inherited(attr);
}

void perf_use_monotonic_time(struct perf_event_attr *attr)
{
    attr->use_clockid = true;
    attr->clockid = CLOCK_MONOTONIC;
}

bool perf_has_monotonic_time(void)
{
    struct perf_event_attr attr = {0};
    perf_use_monotonic_time(&attr);
    return accepts_inherited(attr);
}

bool explain_no_process_counters(const struct kernel_release *kernel, struct reason *reason)
{
    return kernel_is_before(kernel, LINUX(4, 13)) &&
           !accepts_inherited((struct perf_event_attr){.read_format = PERF_FORMAT_GROUP}) &&
           explain_old_kernel(kernel, LINUX(4, 13), "counting the events of a process", reason);
}

const char *perf_capability(int proc)
{
    int64_t last;
    bool is_unknown =
        file_read_integer(proc, "sys/kernel/cap_last_cap", &last) == 0 && last < CAP_PERFMON;
    return is_unknown ? "SYS_ADMIN" : "PERFMON";
}
