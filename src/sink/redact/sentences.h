/* Redacts the subjects and sentences of events and findings. */
#pragma once

#include "model/snapshot.h"

/*
 * Replaces the row's HOLDS_SUBJECT and HOLDS_SENTENCE cells. `evaluated` has the redacted tables of
 * the same sample, and the findings that the rules made from those.
 */
void redact_sentences(const struct table_spec *spec, struct row *row,
                      const struct snapshot *evaluated);

/* The kernel's name for the process in the row's `pid`, or `otherwise` if the sample lacks it. */
const char *process_name(const struct table_spec *spec, const struct row *row,
                         const struct snapshot *sample, const char *otherwise);
