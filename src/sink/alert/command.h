/* Runs the command of --alert once. This blocks, so only the alerts' own thread calls it. */
#pragma once

#include "job/subreaper.h"

struct alert_command {
    const char *line; /* for /bin/sh */
    int64_t timeout_ns;
    const struct saved_process_state *saved_state;
};

/*
 * Gives the command `input`, and waits for it. Its process group is killed when the time is up, or
 * when `stop_fd` becomes readable. False if the command did not exit with status 0.
 */
bool alert_command_run(const struct alert_command *command, const char *input, int stop_fd,
                       struct buffer *problem);
