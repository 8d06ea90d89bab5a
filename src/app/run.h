/* Carrying out a run plan: the steps that both event loops share. */
#pragma once

#include "app/run_plan.h"

typedef VECTOR(struct pollfd) pollfd_vector;

/* The event loops, in interactive.c and batch.c. Each calls run_start, and returns an exit status.
 */
int run_screen(struct run_plan *plan);
int run_batch(struct run_plan *plan);
/* batch_hosts.c */
int run_screen_across_hosts(struct run_plan *whole);
int run_batch_across_hosts(struct run_plan *whole);

/* Whether the sample has the processes and containers that the filter names. See batch.c. */
bool run_filter_matches(const struct run_plan *plan, const struct snapshot *snapshot, bool explain);

/* Starts the sinks, the job and the source. Returns an exit status. */
int run_start(struct run_plan *plan);

/* Adds SINK_FDS entries for each sink. They must be the last entries of `fds`. */
void run_add_sink_fds(struct run_plan *plan, pollfd_vector *fds);
/* Like poll, but it works under a descriptor limit that is lower than the number of entries. */
int run_poll(pollfd_vector *fds, int timeout_ms);
/* Call this after each poll. Returns whether a sink ends the run. */
bool run_update_sinks(struct run_plan *plan, const pollfd_vector *fds);
/* Gives a new sample to each sink. Returns whether a sink, -n or --duration makes it the last. */
bool run_take_sample(struct run_plan *plan, struct snapshot *snapshot);
/* Asks the source for what the screen shows, and for what the sinks need. */
void run_request(struct run_plan *plan, const struct request *shown);

/*
 * Waits for the job, finishes the sinks and frees the plan. `status` is the exit status so far.
 * Returns hwtop's exit status, which is the command's if one was run.
 */
int run_finish(struct run_plan *plan, int status);
