/* `hwtop -- COMMAND`, from hwtop's side. Every function but the first accepts NULL. */
#pragma once

#include "job/subreaper.h"

struct job;

/* Forks the keeper, so no thread may exist yet. NULL, with errno, on failure. */
struct job *job_prepare(const struct launch *launch);
struct job_facts *job_facts(struct job *job);
/* From any thread. It returns when the command runs, or has failed to. */
void job_start(struct job *job);
bool job_could_not_start(const struct job *job);

/* Readable when its last process has ended; then call job_notice_end. -1 after that. */
int job_fd(const struct job *job);
void job_mark_ended(struct job *job);
/* Passes it on. Once the command itself has ended, a second one makes hwtop stop waiting. */
void job_forward_signal(struct job *job, int signal);

/* Waits for the end, if it was started. */
void job_wait(struct job *job, int signal_fd);
/* Returns the command's exit status, or `otherwise` if there is none. */
int job_finish(struct job *job, int otherwise);

/* The arguments as one line that a shell would take apart into the same. The caller frees it. */
char *quote_command(char *const *argv);
