#include "backends/trace/jobs/watchpoint.h"

#include <linux/hw_breakpoint.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "backends/common/perf.h"

#define MAX_OPEN 32 /* these come out of the reserve of descriptors */

static atomic_int open_count;

bool watchpoint_open(struct watchpoint *watchpoint, int tid, uint64_t address)
{
    struct perf_event_attr event = {
        .type = PERF_TYPE_BREAKPOINT,
        .size = sizeof event,
        .bp_type = HW_BREAKPOINT_W,
        .bp_addr = address,
        .bp_len = HW_BREAKPOINT_LEN_4,
        .sample_period = 1,
        .disabled = true,
        .exclude_kernel = true,
        .exclude_hv = true,
    };
    int fd = open_count < MAX_OPEN ? perf_open(&event, tid, -1, -1, 0) : -1;
    if (fd < 0)
        return false;
    open_count++;
    *watchpoint = (struct watchpoint){address, fd};
    /* The kernel disables the event after one hit. */
    if (ioctl(fd, PERF_EVENT_IOC_REFRESH, 1) < 0)
        watchpoint_close(watchpoint);
    return watchpoint->address != 0;
}

bool watchpoint_has_fired(const struct watchpoint *watchpoint)
{
    uint64_t hits;
    return read(watchpoint->fd, &hits, sizeof hits) != sizeof hits || hits > 0;
}

void watchpoint_close(struct watchpoint *watchpoint)
{
    if (!watchpoint->address)
        return;
    close(watchpoint->fd);
    open_count--;
    *watchpoint = (struct watchpoint){0};
}
