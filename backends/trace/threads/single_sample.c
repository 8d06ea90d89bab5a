#include "backends/trace/threads/single_sample.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "backends/common/perf.h"
#include "util/clock.h"
#include "util/file.h"

#define PERIOD (100 * MICROSECOND)
#define RING_SIZE ((size_t)64 << 10)
#define STACK_SIZE (60 << 10) /* a record has at most 64 KiB */

static int open_event(int tid, bool with_kernel)
{
    struct perf_event_attr event = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof event,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = PERIOD,
        .sample_type = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .sample_regs_user = SAMPLED_REGISTERS,
        .sample_stack_user = STACK_SIZE,
        .disabled = true,
        .exclude_kernel = !with_kernel,
        .exclude_callchain_kernel = !with_kernel,
        .wakeup_events = 1,
    };
    return perf_open(&event, tid, -1, -1, 0);
}

int single_sample_open(struct single_sample *sample, int tid, size_t page_size)
{
    int fd = open_event(tid, true);
    fd = fd == -EACCES ? open_event(tid, false) : fd;
    if (fd < 0)
        return fd;
    size_t size = page_size + MAX(RING_SIZE, page_size);
    void *ring = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (ring == MAP_FAILED) {
        file_close(&fd);
        return -ENOMEM;
    }
    *sample = (struct single_sample){fd, ring, page_size, size};
    /* The kernel disables the event after one sample. */
    int result = ioctl(fd, PERF_EVENT_IOC_REFRESH, 1) < 0 ? -errno : 0;
    if (result < 0)
        single_sample_close(sample);
    return result;
}

/* Nothing is ever taken out of the ring, so no record wraps around its end. */
bool single_sample_get(const struct single_sample *sample, struct raw_stack *stack)
{
    if (!sample->ring)
        return false;
    const char *data = (const char *)sample->ring + sample->page_size;
    uint64_t head = __atomic_load_n(&sample->ring->data_head, __ATOMIC_ACQUIRE);
    for (uint64_t at = 0; at < head;) {
        const struct perf_event_header *header = (const void *)(data + at);
        if (header->type == PERF_RECORD_SAMPLE) {
            *stack = parse_sampled_stack((const uint64_t *)(header + 1));
            return true;
        }
        at += header->size;
    }
    return false;
}

void single_sample_close(struct single_sample *sample)
{
    if (!sample->ring)
        return;
    munmap(sample->ring, sample->ring_size);
    file_close(&sample->fd);
    *sample = (struct single_sample){0};
}
