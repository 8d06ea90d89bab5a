/* The kernel's side of the profile: sampling events, and a ring of records for each CPU. */
#pragma once

#include <linux/perf_event.h>

#include "backends/trace/tracer.h"

struct ring {
    int cpu, fd;
    struct perf_event_mmap_page *page; /* followed by the data */
    size_t size;                       /* of that */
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
    size_t descriptors; /* of `processes` */
};

bool may_sample_kernel(void);

/* With the tracer's program, if it has one, as a filter on every CPU; else thread by thread. */
bool sampling_start(struct sampling *sampling, struct tracer *tracer,
                    const struct trace_scope *scope);
void sampling_follow(struct sampling *sampling, struct tracer *tracer,
                     const struct trace_scope *scope);
/* Closes every event. The caller closes `poll_fd`, once no thread waits for it. */
void sampling_stop(struct sampling *sampling);

/* Moves all whole records out of a ring, to the end of `out`. */
void ring_take(const struct sampling *sampling, const struct ring *ring, struct buffer *out);
