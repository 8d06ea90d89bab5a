/* The `job` table: the command that hwtop runs, with all its descendants. */
#pragma once

#include <sys/resource.h>

#include "model/snapshot.h"

#define SUBREAPER_NAME "hwtop-job" /* also the command's name until its exec */

/* In memory shared with the subreaper, which starts the command and reaps its descendants. */
struct job_facts {
    int subreaper;
    const char *command;
    _Atomic int64_t started_ns;
    atomic_int pid, start_error;
    atomic_int status;   /* the command's wait status; -1 until the command has ended */
    struct rusage usage; /* of all the job's processes; set before `all_ended` */
    atomic_bool all_ended;
    atomic_bool group_was_interrupted;
    _Atomic int64_t over_ns; /* when the job ended or hwtop stopped waiting; 0 until then */
};

extern const struct table_spec job_spec;

/* Whether the sample began after `over_ns`, and therefore covers the whole job. */
static inline bool job_is_over(const struct job_facts *job, const struct snapshot *snapshot)
{
    return job && job->over_ns && job->over_ns <= snapshot->time_ns;
}

/* The exit code, or 128 plus the signal number. */
int shell_status(int wait_status);
