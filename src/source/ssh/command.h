/* The command that runs hwtop on another host, and its process. */
#pragma once

#include "job/subreaper.h"
#include "util/buffer.h"

struct ssh_command {
    string_vector before_host, after_host;
    char *typed; /* the user's ssh command, for a fix that the user is to run */
    const struct saved_process_state *saved_state;
};

/*
 * `ssh` is split at blanks outside quotes, as rsync does it, and no shell here reads it. `remote`
 * is text for the other host's shell. `options` are for the hwtop there, and are quoted for that
 * shell.
 */
bool ssh_command_init(struct ssh_command *command, const char *ssh, const char *remote,
                      const string_vector *options, struct buffer *problem);
void ssh_command_free(struct ssh_command *command);

/* The descriptors never block, and are -1 once they are closed. */
struct ssh_process {
    pid_t pid; /* 0 once it has been reaped */
    int input, output, errors;
    int status; /* of waitpid */
};

#define NO_SSH_PROCESS ((struct ssh_process){0, -1, -1, -1})

/* Returns 0 or -errno. */
int ssh_process_start(struct ssh_process *process, const struct ssh_command *command,
                      const char *host);
/* Returns whether the process has ended. It never waits. */
bool ssh_process_reap(struct ssh_process *process);
/* Signals the process and its helpers, such as a ProxyCommand. */
void ssh_process_signal(const struct ssh_process *process, int signal);
