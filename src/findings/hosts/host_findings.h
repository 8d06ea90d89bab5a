/*
 * The findings that need the samples of several hosts: which rank, on which host, holds a job up.
 * A host's own `job_stalled` or `job_straggler` finding gets a sentence that names that rank. If
 * the rank's host has no such finding, it is given one.
 */
#pragma once

#include "findings/findings.h"

struct host_findings;

struct host_findings *host_findings_new(const struct thresholds *thresholds, size_t host_count);
/* Call this before the hosts' schemas are freed. */
void host_findings_free(struct host_findings *all);

/*
 * Takes each sample of each host, in order, and returns a new reference to it or to a copy with
 * other findings. `host` is an index, and its `name` must stay valid. `taken_ns` is the sample's
 * time on a clock that all hosts share.
 */
struct snapshot *host_findings_add(struct host_findings *all, size_t host, const char *name,
                                   struct snapshot *sample, int64_t taken_ns);
