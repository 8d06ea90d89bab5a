/*
 * A recording's timeline, with findings for every sample. A recording has those that its recorder
 * found. Where it has none, or the thresholds were others, the samples are judged as they are read.
 */
#pragma once

#include "findings/findings.h"
#include "model/timeline.h"

struct retrial;

struct retrial *retrial_new(struct timeline *recording, const struct thresholds *thresholds);
void retrial_free(struct retrial *retrial);
struct timeline *retrial_timeline(struct retrial *retrial);

/*
 * To list and mark such findings the whole recording has to be read, which this does a little at a
 * time. Returns whether there is more to do.
 */
bool retrial_survey(struct retrial *retrial);
