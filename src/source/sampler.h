/* The thread that runs the back ends and publishes immutable snapshots. */
#pragma once

#include "backends/backend.h"
#include "job/job.h"
#include "sink/recorder.h"

enum sampler_mode {
    /* For a screen: the first snapshot comes at once, and a reader may fall some way behind. */
    SAMPLER_INTERACTIVE,
    /* For printing: each snapshot covers a whole interval, and the next waits until it is taken. */
    SAMPLER_BATCH,
};

struct sampler;

/* NULL, with errno, on failure. The root, schema and orders must outlive the sampler. The recorder
 * is as for sampler_tap, and the job is started once there is a base for rates; each may be NULL.
 */
struct sampler *sampler_start(const struct sysroot *root, const struct schema *schema,
                              const struct collect_config *collect, const struct request *request,
                              enum sampler_mode mode, struct recorder *recorder, struct job *job);
/* False if the thread is stuck in the kernel; the root and schema must then be left to it. */
bool sampler_stop(struct sampler *sampler);

/* Readable when there is a snapshot to take. */
int sampler_fd(const struct sampler *sampler);
/* The oldest that is waiting, or NULL. The caller owns the reference. */
struct snapshot *sampler_take(struct sampler *sampler);

/* Takes effect in the next pass; newly wanted detail is fetched at once. */
void sampler_request(struct sampler *sampler, const struct request *request);

/* Takes the next sample as soon as it would mean something. */
void sampler_sample_now(struct sampler *sampler);

/* Gives each sample to a recorder, whatever the reader does, and collects what it needs. */
void sampler_set_recorder(struct sampler *sampler, struct recorder *recorder);
