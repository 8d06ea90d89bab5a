/*
 * Calls that may never return: the command line of a stuck process, statvfs on a dead mount, a
 * name service. They run in batches on a helper thread while the caller waits, but only so long
 * for any one. A helper that overruns is left behind with its errand and another takes over. That
 * errand is not started again until it has returned, and its late answer serves the next request.
 *
 * One thread uses a `struct timed_calls`.
 */
#pragma once

#include <errno.h>

#include "util/buffer.h"

/* Beyond this many helpers left behind, every errand is late until some return. */
#define STUCK_WORKER_LIMIT 128
#define CALL_TIMED_OUT (-ETIME)

/* Runs on the helper, so it may touch nothing but its arguments. Returns 0 or -errno. */
typedef int timed_call_fn(const char *subject, struct buffer *answer);
/* Runs on the caller's thread. `answer` is empty if the result is CALL_TIMED_OUT. */
typedef void timed_call_done_fn(void *context, int result, struct buffer *answer);

struct timed_calls;

struct timed_calls *timed_calls_new(int64_t timeout_ns);
void timed_calls_free(struct timed_calls *calls);

/*
 * Many slow errands could each use all the patience. From this call on, once slow errands have
 * taken `budget_ns` together, each further one is left behind after a moment.
 */
void timed_calls_set_budget(struct timed_calls *calls, int64_t budget_ns);

/* Queues an errand. `done` is called by timed_calls_finish at the latest, and must not add more. */
void timed_calls_add(struct timed_calls *calls, timed_call_fn *run, const char *subject,
                     timed_call_done_fn *done, void *context);
void timed_calls_finish(struct timed_calls *calls);

/* Runs one errand now. */
int timed_call_run(struct timed_calls *calls, timed_call_fn *run, const char *subject,
                   struct buffer *answer);
