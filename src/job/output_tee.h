/*
 * A process that shows the job's output as it comes, and keeps a copy. It lives as long as the job,
 * whatever becomes of hwtop.
 */
#pragma once

#include <sys/types.h>

#include "util/base.h"

/* Of more than this, the copy has the start and the end. */
#define TEE_HEAD_BYTES ((size_t)256 << 20)
#define TEE_TAIL_BYTES ((size_t)4 << 20)

struct output_tee {
    pid_t pid;
    int outputs[2]; /* for the job: a pty in place of a terminal, and otherwise a pipe */
    int exit_pipe;  /* it ends once everybody has closed this */
};

enum tee_outcome {
    COPY_COMPLETE,
    COPY_TRUNCATED,
    COPY_FAILED
};

/* Returns 0 or -errno. No thread may exist yet. */
int output_tee_start(struct output_tee *tee, int copy_fd);
/* Once the keeper has its own. */
void output_tee_close_fds(struct output_tee *tee);
enum tee_outcome output_tee_wait(struct output_tee *tee);
