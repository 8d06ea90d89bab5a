/* The rule engine: it evaluates each sample in turn, and adds the tables of findings to it. */
#pragma once

#include "findings/findings.h"

/* The most findings that one rule can have at a time. If there are more, the table says so. */
#define FINDINGS_PER_RULE_LIMIT 32

struct rule_engine;

struct rule_engine *rule_engine_new(const struct thresholds *thresholds);
void rule_engine_free(struct rule_engine *engine);

/*
 * Adds the findings to a snapshot that is still being filled. If the snapshot does not directly
 * follow the previous one, the engine forgets all conditions first.
 */
void rules_evaluate(struct rule_engine *engine, struct snapshot *snapshot);

/* These three say whether having no finding means that nothing is wrong. */
struct undecided_rule {
    const char *kind; /* NULL if there is none */
    int64_t needs_ns;
};
/*
 * The quickest rule whose condition has been true since the engine began, but has not lasted long
 * enough yet. Rules that need under `seconds_seen`, or that give only notices, are left out.
 */
struct undecided_rule rules_find_undecided(const struct rule_engine *engine, double seconds_seen);
/* A table that a rule checks, and of which a read has timed out. NULL if there is none. */
const struct table *rules_find_late_table(const struct rule_engine *engine,
                                          const struct snapshot *snapshot);
bool rules_are_on(const struct rule_engine *engine);

/* Whether a recorded sample was evaluated with the same rules and thresholds as this engine has. */
bool rules_match_recording(const struct rule_engine *engine, const struct snapshot *snapshot);
/* The look-back window: how much earlier time the engine must have seen to evaluate this sample. */
int64_t rules_window_ns(const struct rule_engine *engine, const struct snapshot *snapshot);
