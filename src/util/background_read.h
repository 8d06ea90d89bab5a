/*
 * A read that a driver or firmware can make slow every time, such as the clock speeds of all CPUs.
 * It runs on a thread of its own. The caller waits for it only if the previous read was quick. A
 * slow read continues between calls, and a later call takes its result.
 *
 * The reading thread and the caller share one object, `work`, but never use it at the same time.
 * For many small reads that seldom hang, see timed_call.h.
 */
#pragma once

#include "util/base.h"

struct background_ops {
    /* Runs on the read's thread, and may touch nothing but `work`. */
    void (*read)(void *work);
    /* Runs on the caller's thread after a read. It is not called for every read. */
    void (*take)(void *context, void *work);
    /* Frees `work`, on either thread. */
    void (*release)(void *work);
};

struct background;

struct background *background_new(const struct background_ops *ops, void *work);
/* Does not wait: if a read is running, its thread frees `work` afterwards. Accepts NULL. */
void background_free(struct background *background);

/*
 * Starts a read unless one is running, and waits up to `wait_ns` for it. If the previous read took
 * longer than `wait_ns`, this call takes that read's result, and starts the next read without
 * waiting. Returns whether it called `take`.
 */
bool background_read(struct background *background, int64_t wait_ns, void *context);
/* Calls `take` if a read has finished since the last call, and returns whether. Starts no read. */
bool background_collect(struct background *background, void *context);

/* How long the present read has been running; 0 if none is. */
int64_t background_running_ns(struct background *background);
