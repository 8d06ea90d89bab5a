/*
 * Wraps a recording's timeline so that every sample has findings. Normally these are the findings
 * that the recorder stored. If it stored none, or used other rules or thresholds, the samples are
 * evaluated as they are read.
 */
#pragma once

#include "findings/findings.h"
#include "model/timeline.h"

struct replay_findings;

struct replay_findings *replay_findings_new(struct timeline *recording,
                                            const struct thresholds *thresholds);
void replay_findings_free(struct replay_findings *replay);
struct timeline *replay_findings_timeline(struct replay_findings *replay);

/*
 * To list the findings that were not stored, and to mark them on the timeline, the whole recording
 * must be evaluated. Each call does a small part of that. Returns whether there is more to do.
 */
bool replay_findings_scan_step(struct replay_findings *replay);
