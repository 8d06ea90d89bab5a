/*
 * Decides whether a process has made progress between two samples. A hung thread can spin, and a
 * healthy one can be at the same line in every sample, so neither CPU time nor the stack is enough.
 * Whatever is in doubt counts as progress.
 */
#pragma once

#include "backends/trace/jobs/classify.h"
#include "backends/trace/jobs/counters.h"
#include "backends/trace/jobs/watchpoint.h"

#define REMEMBERED_HASHES 64

/* A loop that only waits goes through a few states again and again. Work keeps finding new ones. */
struct recent_hashes {
    uint64_t hashes[REMEMBERED_HASHES];
    size_t next;
};

/* A zeroed struct has seen no sample. */
struct job_progress {
    int64_t moved_ns; /* the last sample that showed progress */
    struct thread_counters counters;
    uint64_t place, resumes_at;
    bool was_waiting, is_transferring, has_had_registers;
    int same_samples, new_register_samples; /* in a row */
    struct recent_hashes variables, registers;
    struct watchpoint watchpoint;
    int64_t watched_ns; /* when a watchpoint was last tried */
    bool cannot_watch;
};

struct progress_sample {
    int pid;
    const struct thread_counters *counters;
    const struct observation *seen;
    const struct progress_marks *marks;
    bool has_busy_descendants;
};

void job_progress_update(struct job_progress *progress, const struct progress_sample *sample);
void job_progress_free(struct job_progress *progress);
