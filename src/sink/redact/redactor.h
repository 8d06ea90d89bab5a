/*
 * --redact: copies samples without the arguments of commands and the values of variables. Each
 * column's `holds` says what is kept of it. The sinks get only these copies.
 */
#pragma once

#include "findings/findings.h"
#include "query/filter.h"

struct redactor;

/*
 * The copies cannot answer a --where that tests a redacted column. So the redactor then applies it
 * first, and hides its text in `filter`, because that text can quote an argument.
 */
struct redactor *redactor_new(const struct schema *schema, const struct thresholds *thresholds,
                              struct filter *filter);
void redactor_free(struct redactor *redactor);

/* Takes each sample in order, and returns a new reference. */
struct snapshot *redactor_copy(struct redactor *redactor, const struct snapshot *sample);
