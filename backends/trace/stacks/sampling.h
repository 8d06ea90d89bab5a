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

/* A process whose samples are kept, when hwtop filters the samples itself. */
struct kept_process {
    int pid;
    uint64_t first_event; /* events with a lower id were inherited from an ancestor */
    bool has_left;        /* it has left the scope, but the rings may still have its samples */
};

struct sampling {
    VECTOR(struct ring) rings;
    size_t page_size;
    int poll_fd; /* readable when a ring is filling */
    bool by_thread, user_only, has_started;
    bool is_prompt; /* each sample wakes the reader, so that Python frames are still there */
    bool has_monotonic_time;          /* the time of a sample is on the monotonic clock */
    bool children_inherit;            /* new processes inherit the events, as new threads do */
    bool filters;                     /* the rings get samples from outside the scope */
    int left_out;                     /* a pid whose samples are dropped, or 0 */
    VECTOR(struct kept_process) kept; /* by pid; used only if `filters` */
    VECTOR(struct sampled_process) processes;
    size_t descriptors; /* how many all `processes` hold together */
};

bool may_sample_kernel(void);

/*
 * If the tracer has a BPF program, samples every CPU, and the program drops what is outside the
 * scope. Otherwise it opens events for each thread in the scope. If those would be too many, and
 * the user may sample every CPU, it does that instead, and sampling_keeps applies the scope.
 */
bool sampling_start(struct sampling *sampling, struct tracer *tracer,
                    const struct trace_scope *scope);
void sampling_follow(struct sampling *sampling, struct tracer *tracer,
                     const struct trace_scope *scope);
/* Whether to keep a sample of this process, which was taken by the event with this id. */
bool sampling_keeps(const struct sampling *sampling, int pid, uint64_t event);
/* Call this when the rings have been read, to forget the processes that have left the scope. */
void sampling_prune(struct sampling *sampling);
/* Closes every event. The caller closes `poll_fd`, once no thread waits for it. */
void sampling_stop(struct sampling *sampling);

/* Moves all complete records from a ring to the end of `out`. */
void ring_take(const struct sampling *sampling, const struct ring *ring, struct buffer *out);
