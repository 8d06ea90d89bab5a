/* Running the command of `hwtop -- COMMAND`, as seen from hwtop's own process. */
#pragma once

#include "job/subreaper.h"
#include "util/buffer.h"

struct job;

/* Forks the subreaper, so call it before any thread exists. The command does not run yet. */
struct job *job_prepare(const struct launch *launch, struct buffer *problem);

/* Call this when job_fd has become readable. */
void job_mark_ended(struct job *job);
/*
 * Sends a signal on to the job. False if hwtop stops waiting for the job: that happens at a second
 * SIGINT or SIGTERM, once the command has ended and only its orphans are left.
 */
bool job_forward_signal(struct job *job, int signal, struct buffer *problem);

/* The functions below accept a NULL job. */

struct job_facts *job_facts(struct job *job);
/* Any thread may call this. It returns when the command is running or has failed to start. */
void job_start(struct job *job);
bool job_could_not_start(const struct job *job);
/* Readable when the job's last process has ended. It is -1 after job_mark_ended. */
int job_fd(const struct job *job);

/* Whether hwtop has got SIGINT or SIGTERM. */
bool job_was_asked_to_stop(const struct job *job);

/* Waits for a started job, and forwards signals. False if it could not start, or has not ended. */
bool job_wait(struct job *job, int signal_fd, struct buffer *problem);
/*
 * Sets `*status` to the command's exit status, if the command was started. False if that status is
 * lost. It does not return if Ctrl-C killed the command: hwtop then dies of SIGINT too.
 */
bool job_finish(struct job *job, int *status, struct buffer *problem);

/* Joins the arguments into one line, quoted for a shell. The caller frees it. */
char *quote_command(char *const *argv);
