/*
 * The subreaper is a process between hwtop and the command. It adopts every orphan of the job, so
 * the job is exactly its descendants, and the kernel adds up their resource usage. It does not
 * depend on hwtop's process, so the job survives a crash of hwtop.
 */
#pragma once

#include <signal.h>

#include "backends/job_facts.h"

/* The settings that hwtop inherited and then changed. The command gets the original ones. */
struct saved_process_state {
    sigset_t mask;
    struct sigaction broken_pipe, file_too_large, child;
    struct rlimit files, core;
};

void save_process_state(struct saved_process_state *saved_state);
/* For a forked child, before it runs a program. */
void restore_process_state(const struct saved_process_state *saved_state);

struct launch {
    char **argv;
    struct saved_process_state saved_state;
    string_vector variables; /* NAME=VALUE, added to the environment */
    int outputs[2];          /* to replace the standard output and error, or -1 */
    /* Fork the command's process at once and let it wait, so that uprobes can attach to it. */
    bool forks_early;
};

/* Each byte on the socket to the subreaper is either this or a signal to forward. */
#define START_THE_COMMAND 0

/* Adds the signals that hwtop forwards to the job instead of acting on them. */
void add_job_signals(sigset_t *set);

/*
 * Runs in a forked child. When the job's last process has ended, it shuts down its end of the
 * socket. It exits when hwtop has closed the other end too, or at once if hwtop closes it before
 * the command has started. It closes `exec_fd` after the command's process has inherited it.
 */
_Noreturn void subreaper_main(const struct launch *launch, struct job_facts *facts, int socket,
                              int exec_fd);
