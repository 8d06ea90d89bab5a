/* The `job` table: the command that hwtop runs, with all its descendants. */
#pragma once

#include <sys/resource.h>

#include "model/snapshot.h"

#define SUBREAPER_NAME "hwtop-job" /* and the command's, until it has been executed */

/* In memory shared with the subreaper, which starts the command and reaps its descendants. */
struct job_facts {
    int subreaper;
    const char *command;
    _Atomic int64_t started_ns;
    atomic_int pid, start_error;
    atomic_int status;   /* of the command itself, as from wait; -1 until it has ended */
    struct rusage usage; /* of them all; it is set before `all_ended` */
    atomic_bool all_ended;
    atomic_bool group_was_interrupted;
    _Atomic int64_t over_ns; /* when the last one ended, or hwtop stopped waiting; 0 until then */
};

extern const struct table_spec job_spec;

/* Whether a sample was begun after that, and so has all of the job. */
static inline bool job_is_over(const struct job_facts *job, const struct snapshot *snapshot)
{
    return job && job->over_ns && job->over_ns <= snapshot->time_ns;
}

/* As a shell gives it. */
int shell_status(int wait_status);
