/* Reads a process's environment. No other code opens /proc/PID/environ. */
#pragma once

#include "backends/backend.h"

/* Linux allows a quarter of the stack's limit, usually 2 MiB, for arguments and environment. */
#define ENVIRONMENT_LIMIT ((size_t)2 << 20)

/*
 * Queues a timed call, because the read takes the process's memory lock and can hang. The answer
 * holds NAME=VALUE entries with NULs between them, as they were when the program started. The
 * result is -EFBIG if the answer was cut at ENVIRONMENT_LIMIT. `pid` can be any living thread's id.
 */
void environment_read(const struct sample_context *ctx, int pid, timed_call_done_fn *done,
                      void *context);

/*
 * Reads the environment at once, for showing. `remark` says why it is missing or incomplete.
 * Returns false if the read has not returned yet; a later call then gets its answer.
 */
bool environment_read_now(const struct sample_context *ctx, struct key process,
                          struct buffer *environment, struct buffer *remark);

/* Whether the process has reused this memory for a longer title, as setproctitle does. */
bool environment_is_overwritten(const struct buffer *environment);

// NOLINTBEGIN(bugprone-macro-parentheses): `entry` is a name being declared
#define environment_each(entry, environment)                            \
    for (const char *entry = (environment)->bytes;                      \
         entry && entry < (environment)->bytes + (environment)->length; \
         entry += strlen(entry) + 1)
// NOLINTEND(bugprone-macro-parentheses)
