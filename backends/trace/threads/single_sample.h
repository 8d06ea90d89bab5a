/* One perf sample of a running thread: its registers and the top of its stack. */
#pragma once

#include <linux/perf_event.h>

#include "backends/trace/stacks/unwind.h"

/* A zeroed one is closed. */
struct single_sample {
    int fd; /* readable once the sample has been taken */
    struct perf_event_mmap_page *ring;
    size_t page_size, ring_size;
};

/*
 * The sample is taken once the thread has run for a moment. Returns 0, -ENOMEM if too many rings
 * are locked in memory, or another -errno.
 */
int single_sample_open(struct single_sample *sample, int tid, size_t page_size);
/* False until the sample has been taken. `stack` is valid until single_sample_close. */
bool single_sample_get(const struct single_sample *sample, struct raw_stack *stack);
void single_sample_close(struct single_sample *sample);
