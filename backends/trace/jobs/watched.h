/* What hwtop has learned about one process of a job. */
#pragma once

#include "backends/trace/jobs/account.h"
#include "backends/trace/jobs/members.h"
#include "backends/trace/jobs/progress.h"

struct watched {
    /* The watcher's lock guards these. Its thread may read all but `account` without the lock. */
    struct member member;
    struct observation seen;
    bool has_observation, has_seen_launcher, has_waited_for_peers;
    int64_t still_ns;
    struct account account;
    struct text *note;
    bool has_changed; /* since the last report */

    /* Only the watcher's thread uses these. */
    struct job_progress progress;
    struct progress_marks marks;
    int64_t looked_ns, gil_read_ns, gil_waited_ns, member_ns;
    int64_t starved_ns; /* when it was last seen to wait for data */
    double jitter;      /* a factor for the time until the next look */
    bool has_busy_descendants, has_gil_waiters, is_unreadable;
};

/* The result of one look at a process. */
struct look {
    struct thread_counters counters;
    struct process_stacks stacks; /* empty if the process has not run since the previous look */
    struct observation seen;
    bool is_usable;
};

void watched_set_member(struct watched *watched, const struct member *member, int64_t now_ns);
/* Reads the process. This can hang, so call it without the lock. */
void watched_look(struct watched *watched, int proc, struct stack_reader *reader,
                  struct look *look);
/* Takes over the look's contents. */
void watched_take_look(struct watched *watched, struct look *look);
/* Adds the process's row to `job_processes`, and its new time to `job_activity`. */
void watched_report(struct watched *watched, const struct sample_context *ctx,
                    struct table *processes, struct table *activity);
void watched_free(struct watched *watched);
