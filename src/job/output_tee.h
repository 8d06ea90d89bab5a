/*
 * A process that shows the job's output as it comes, and keeps a copy. It lives as long as the job,
 * whatever becomes of hwtop.
 */
#pragma once

#include <sys/types.h>

#include "util/base.h"

/* Of more than this, the copy has the start and the end. */
#define RELAY_HEAD ((size_t)256 << 20)
#define RELAY_TAIL ((size_t)4 << 20)

struct relay {
    pid_t pid;
    int outputs[2]; /* for the job: a pty in place of a terminal, and otherwise a pipe */
    int life;       /* it ends once everybody has closed this */
};

enum relay_outcome {
    COPIED,
    COPIED_THE_ENDS,
    COPY_FAILED
};

/* Returns 0 or -errno. No thread may exist yet. */
int relay_start(struct relay *relay, int copy_fd);
/* Once the keeper has its own. */
void relay_let_go(struct relay *relay);
enum relay_outcome relay_wait(struct relay *relay);
