/* Applies the rules to one sample after another, and adds the tables of findings to each. */
#pragma once

#include "findings/findings.h"

/* Of one kind at a time. The table says so if there are more. */
#define FINDINGS_PER_RULE_LIMIT 32

struct rule_engine;

struct rule_engine *rule_engine_new(const struct thresholds *thresholds);
void rule_engine_free(struct rule_engine *engine);

/* For a snapshot that is still being filled. It starts afresh if that does not follow the last. */
void rules_evaluate(struct rule_engine *engine, struct snapshot *snapshot);

/* Whether a recorded sample's findings are what this judge would find. */
bool rules_match_recording(const struct rule_engine *engine, const struct snapshot *snapshot);
/* How much of the past it must have seen to judge this sample. */
int64_t rules_window_ns(const struct rule_engine *engine, const struct snapshot *snapshot);
