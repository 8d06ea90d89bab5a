/*
 * The keeper: a process between hwtop and the command. It adopts every orphan of the job, so that
 * the job is exactly its descendants, and the kernel sums their use for it. It depends on nothing
 * in hwtop, so the job outlives any fault there.
 */
#pragma once

#include <signal.h>

#include "backends/job_facts.h"

/* What hwtop was started with and has changed since. The command gets it back. */
struct saved_process_state {
    sigset_t mask;
    struct sigaction broken_pipe, file_too_large, child;
    struct rlimit files, core;
};

void save_process_state(struct saved_process_state *saved_state);

struct launch {
    char **argv;
    struct saved_process_state saved_state;
    string_vector variables; /* to add to its environment, as NAME=VALUE */
    int outputs[2];          /* in place of its standard output and error, or -1 */
    bool forks_early;        /* its process is made at once, and waits: probes can be tied only to a
                                process */
};

/* On the socket to the keeper, each byte is a signal to pass on, or this. */
#define START_THE_COMMAND 0

/* Those that hwtop passes on rather than obeys. */
void add_job_signals(sigset_t *set);

/*
 * In a forked child; it does not return. It shuts its end of the socket down once the last process
 * has ended, and exits when the other end is closed: at once, if the command was never started.
 * It closes `exec_fd` once the command's process has inherited it.
 */
_Noreturn void subreaper_main(const struct launch *launch, struct job_facts *facts, int socket,
                              int exec_fd);
