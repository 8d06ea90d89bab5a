/*
 * A read that a driver or firmware can make slow every time, such as the clock speeds of all CPUs.
 * It runs on a thread of its own. The caller waits for it only while it has been quick. A slow read
 * goes on between calls, and a later call takes its result.
 *
 * The read and the caller share one object, the `work`, but never at the same time. For many small
 * reads that seldom hang, see errand.h.
 */
#pragma once

#include "util/base.h"

struct background_ops {
    /* Runs on the read's thread, and may touch nothing but `work`. */
    void (*read)(void *work);
    /* Runs on the caller's thread after a read. A read may be repeated without it. */
    void (*take)(void *context, void *work);
    /* Frees `work`, on either thread. */
    void (*release)(void *work);
};

struct background;

struct background *background_new(const struct background_ops *ops, void *work);
/* Does not wait: a read that is running releases the work when it returns. Accepts NULL. */
void background_free(struct background *background);

/*
 * Starts a read unless one is running, and waits up to `wait_ns` for it. After a read that took
 * longer than that, it takes that read's result, and starts the next without waiting. Returns
 * whether it called `take`.
 */
bool background_read(struct background *background, int64_t wait_ns, void *context);
/* Takes the result of a read that has returned since the last call, and starts none. */
bool background_collect(struct background *background, void *context);

/* How long the present read has been running; 0 if none is. */
int64_t background_running_ns(struct background *background);
