/*
 * A thread that samples the main threads of jobs, at irregular moments and within a budget of CPU
 * time. The sampler's thread tells it which processes to watch, and collects the results.
 */
#pragma once

#include "backends/trace/jobs/members.h"

struct watcher;

/* Call this only if stacks_are_possible. Returns NULL if no thread can be started. */
struct watcher *watcher_new(const struct sysroot *root);
/* A read that is still running after `wait_ns` is left to end by itself. Accepts NULL. */
void watcher_free(struct watcher *watcher, int64_t wait_ns);

void watcher_set_members(struct watcher *watcher, const member_vector *members);
/* Adds to `roles` what the stacks have shown so far. */
void watcher_add_roles(struct watcher *watcher, struct seen_roles *roles);
void watcher_report(struct watcher *watcher, const struct sample_context *ctx,
                    struct table *processes, struct table *activity);
