/*
 * A process that passes the job's output on as it comes, and keeps a copy for a bundle. It lives as
 * long as the job does, even if hwtop is killed.
 */
#pragma once

#include <sys/types.h>

#include "util/base.h"

/* Of a longer output, the copy keeps only this much of the start and of the end. */
#define TEE_HEAD_BYTES ((size_t)256 << 20)
#define TEE_TAIL_BYTES ((size_t)4 << 20)

struct output_tee {
    pid_t pid;
    int outputs[2]; /* the job's standard output and error: ptys or pipes */
    int exit_pipe;  /* the tee exits when every process has closed this */
};

enum tee_outcome {
    COPY_COMPLETE,
    COPY_TRUNCATED,
    COPY_FAILED
};

/* Forks the tee, so call it before any thread exists. Returns 0 or -errno. */
int output_tee_start(struct output_tee *tee, int copy_fd);
/* Closes hwtop's own descriptors. Call it when the subreaper has inherited them. */
void output_tee_close_fds(struct output_tee *tee);
enum tee_outcome output_tee_wait(struct output_tee *tee);
