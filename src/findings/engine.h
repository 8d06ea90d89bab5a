/* Applies the rules to one sample after another, and adds the tables of findings to each. */
#pragma once

#include "findings/findings.h"

/* Of one kind at a time. The table says so if there are more. */
#define MOST_OF_A_KIND 32

struct judge;

struct judge *judge_new(const struct thresholds *thresholds);
void judge_free(struct judge *judge);

/* For a snapshot that is still being filled. It starts afresh if that does not follow the last. */
void judge_sample(struct judge *judge, struct snapshot *snapshot);

/* Whether a recorded sample's findings are what this judge would find. */
bool judge_agrees(const struct judge *judge, const struct snapshot *snapshot);
/* How much of the past it must have seen to judge this sample. */
int64_t judge_window_ns(const struct judge *judge, const struct snapshot *snapshot);
