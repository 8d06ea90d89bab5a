/*
 * Where one main thread's time goes. The kernel counts its time on a CPU and its waits for one, and
 * the rest of the time it is blocked. Stack samples only divide the first part and the last.
 */
#pragma once

#include "backends/trace/jobs/classify.h"
#include "backends/trace/jobs/counters.h"
#include "util/clock.h"

#define ACCOUNT_WINDOW (60 * SECOND)

/* What a sample found. */
struct sampled_place {
    int64_t time_ns;
    enum activity activity;
    bool is_on_cpu, is_following;
    struct text *line;
};

/* The time between two samples has two entries: one on a CPU, and one blocked. */
struct account_entry {
    struct sampled_place place;
    int64_t spent_ns, cpu_wait_ns;
    int64_t still_ns; /* for how long the process had made no progress */
    bool is_in_pause;
    bool is_sample; /* the later of the two samples was of this kind */
};

struct gil_entry {
    int waiters; /* first, for compare_ints */
    int64_t time_ns, since_previous_ns;
    struct text *line; /* of the holder */
};

/* A zeroed account is empty. */
struct account {
    VECTOR(struct account_entry) entries; /* the oldest first */
    size_t unreported;                    /* how many of the last entries are in no sample yet */
    VECTOR(struct gil_entry) gil_entries;
    struct thread_counters counters;
    struct sampled_place on_cpu, blocked; /* the latest sample of each kind */
    int64_t blocked_ns;                   /* what is in no entry yet; it can be negative */
};

/* `is_throttled` says that a quota holds the process back, which new kernels count as no wait. */
void account_add(struct account *account, const struct thread_counters *counters,
                 const struct observation *seen, int64_t still_ns, bool is_throttled);
void account_add_gil(struct account *account, const struct gil_queue *queue);
void account_free(struct account *account);

/* Sets the columns of a row of `job_processes` that are about the last minute. */
void account_summarize(const struct account *account, struct row *row);
/* Adds the unreported time to `job_activity`. Each new row starts as a copy of `model`. */
void account_report(struct account *account, struct table *table, const struct row *model);
