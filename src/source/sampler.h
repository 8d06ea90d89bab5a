/* The thread that runs the back ends and the rules, and publishes immutable snapshots. */
#pragma once

#include "source/source.h"

struct sampler;

/* The root and the schema must outlive the sampler. */
struct sampler *sampler_new(const struct sysroot *root, const struct schema *schema);
/* Starts the thread. Returns 0 or -errno. */
int sampler_start(struct sampler *sampler, const struct source_config *config);
/* Stops the thread and frees the sampler. False, with nothing freed, if the thread is stuck. */
bool sampler_close(struct sampler *sampler);

/* Readable when there is a snapshot to take. */
int sampler_fd(const struct sampler *sampler);
/* Returns the oldest published snapshot, or NULL. The caller owns the reference. */
struct snapshot *sampler_take(struct sampler *sampler);

/* Applies to the next sample. Newly wanted detail is read at once. */
void sampler_request(struct sampler *sampler, const struct request *request);
/* From now on, samples are taken after the shortest interval that gives usable rates. */
void sampler_sample_now(struct sampler *sampler);
/* May be called before the start. When it returns, the earlier callback is no longer running. */
void sampler_set_callback(struct sampler *sampler, struct sample_callback callback);
