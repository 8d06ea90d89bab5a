/*
 * Runs calls that may never return, such as reading the command line of a stuck process, statvfs on
 * a dead mount, or a name service lookup. The calls run in batches on a worker thread, and the
 * caller waits for each only until its timeout.
 *
 * After a timeout, the worker is abandoned with its call, and a new worker continues the batch. The
 * same call is not started again until it has returned. Its late answer is then given to the next
 * request for that call.
 *
 * Only one thread may use a `struct timed_calls`.
 */
#pragma once

#include <errno.h>

#include "util/buffer.h"

/* With this many stuck worker threads, new calls time out at once, until some workers return. */
#define STUCK_WORKER_LIMIT 128
#define CALL_TIMED_OUT (-ETIME)

/* Runs on the worker, so it may use nothing but its arguments. Returns 0 or -errno. */
typedef int timed_call_fn(const char *subject, struct buffer *answer);
/* Runs on the caller's thread. `answer` is empty if the result is CALL_TIMED_OUT. */
typedef void timed_call_done_fn(void *context, int result, struct buffer *answer);

struct timed_calls;

struct timed_calls *timed_calls_new(int64_t timeout_ns);
void timed_calls_free(struct timed_calls *calls);

/*
 * Limits the total wait, since many slow calls could each use the whole timeout. From now on, once
 * slow calls have together taken `budget_ns`, further calls get a timeout of only 2 ms.
 */
void timed_calls_set_budget(struct timed_calls *calls, int64_t budget_ns);

/* Queues a call. `done` is called in timed_calls_finish() or earlier, and must not queue a call. */
void timed_calls_add(struct timed_calls *calls, timed_call_fn *run, const char *subject,
                     timed_call_done_fn *done, void *context);
void timed_calls_finish(struct timed_calls *calls);

/* Runs one call now. Returns its result, or CALL_TIMED_OUT. */
int timed_call_run(struct timed_calls *calls, timed_call_fn *run, const char *subject,
                   struct buffer *answer);
