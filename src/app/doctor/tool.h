/* Runs another program for --verify, without a shell and with a time limit, and keeps its output.
 */
#pragma once

#include <sys/types.h>

#include "util/buffer.h"

struct tool_run {
    pid_t pid;
    int input_fd, output_fd;
    int64_t deadline_ns;
    struct buffer output; /* its standard output and standard error; `bytes` is never NULL */
    char failure[128];    /* empty if it exited with status 0 */
};

/* `argv[0]` is a path. The program reads `input`, and its input then stays open. */
void tool_start(struct tool_run *run, const char *const *argv, const char *input);
/* False if the program ends, or the time is up, before it has printed `text`. */
bool tool_await(struct tool_run *run, const char *text);
/* Closes the program's input, and waits for its end. The caller frees `output`. */
void tool_finish(struct tool_run *run);
