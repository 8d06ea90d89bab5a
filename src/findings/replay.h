/*
 * A recording's timeline, with findings for every sample. A recording has those that its recorder
 * found. Where it has none, or the thresholds were others, the samples are judged as they are read.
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
 * To list and mark such findings the whole recording has to be read, which this does a little at a
 * time. Returns whether there is more to do.
 */
bool replay_findings_scan_step(struct replay_findings *replay);
