/* Unpacks a compressed stream on a thread, into a pipe that is read in its place. */
#pragma once

#include "util/buffer.h"

struct unpacking_pipe;

/* The arguments are as for unpacker_new. `fd` stays the caller's. Returns NULL with errno set. */
struct unpacking_pipe *unpacking_pipe_start(int fd, const char *start);
int unpacking_pipe_fd(const struct unpacking_pipe *pipe);
/* Like unpacker_failure. It is NULL until the pipe has ended. */
const char *unpacking_pipe_failure(const struct unpacking_pipe *pipe);
void unpacking_pipe_free(struct unpacking_pipe *pipe);
