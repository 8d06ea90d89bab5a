/* The perf events that sample stacks for the profile, and the ring buffer of each CPU. */
#pragma once

#include <linux/perf_event.h>

#include "backends/trace/tracer.h"

struct ring {
    int cpu, fd;
    struct perf_event_mmap_page *page; /* followed by the data */
    size_t size;                       /* of the data */
};

/* The events that sample one process's threads. */
struct sampled_process {
    struct key process;
    int_vector fds;
    bool is_in_scope;
};

struct sampling {
    VECTOR(struct ring) rings;
    size_t page_size;
    int poll_fd; /* readable when a ring is filling */
    bool by_thread, user_only, has_started;
    VECTOR(struct sampled_process) processes;
    size_t descriptors; /* how many all `processes` hold together */
};

bool may_sample_kernel(void);

/*
 * If the tracer has a BPF program, samples every CPU, and the program drops what is outside the
 * scope. Otherwise it opens events for each thread in the scope.
 */
bool sampling_start(struct sampling *sampling, struct tracer *tracer,
                    const struct trace_scope *scope);
void sampling_follow(struct sampling *sampling, struct tracer *tracer,
                     const struct trace_scope *scope);
/* Closes every event. The caller closes `poll_fd`, once no thread waits for it. */
void sampling_stop(struct sampling *sampling);

/* Moves all complete records from a ring to the end of `out`. */
void ring_take(const struct sampling *sampling, const struct ring *ring, struct buffer *out);
