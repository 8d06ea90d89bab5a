/*
 * Calls that may never return: the command line of a stuck process, statvfs on a dead mount, a
 * name service. They run in batches on a helper thread while the caller waits, but only so long
 * for any one. A helper that overruns is left behind with its errand and another takes over. That
 * errand is not started again until it has returned, and its late answer serves the next request.
 *
 * One thread uses a `struct errands`.
 */
#pragma once

#include <errno.h>

#include "util/buffer.h"

/* Beyond this many helpers left behind, every errand is late until some return. */
#define ERRAND_STUCK_LIMIT 128
#define ERRAND_LATE (-ETIME)

/* Runs on the helper, so it may touch nothing but its arguments. Returns 0 or -errno. */
typedef int errand_fn(const char *subject, struct buffer *answer);
/* Runs on the caller's thread. `answer` is empty if the result is ERRAND_LATE. */
typedef void errand_done_fn(void *context, int result, struct buffer *answer);

struct errands;

struct errands *errands_new(int64_t patience_ns);
void errands_free(struct errands *errands);

/*
 * Many slow errands could each use all the patience. From this call on, once slow errands have
 * taken `budget_ns` together, each further one is left behind after a moment.
 */
void errands_set_budget(struct errands *errands, int64_t budget_ns);

/* Queues an errand. `done` is called by errands_finish at the latest, and must not add more. */
void errands_add(struct errands *errands, errand_fn *run, const char *subject, errand_done_fn *done,
                 void *context);
void errands_finish(struct errands *errands);

/* Runs one errand now. */
int errands_ask(struct errands *errands, errand_fn *run, const char *subject,
                struct buffer *answer);
