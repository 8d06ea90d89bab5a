/*
 * Processes added up by name. A series for each process would grow without end; a program's
 * counters go on rising while its processes come and go.
 */
#pragma once

#include "query/filter.h"

struct programs;

/* It has each column of `processes` that adds up. The schema must outlive it. */
struct programs *programs_new(const struct schema *schema);
void programs_free(struct programs *programs);

void programs_add(struct programs *programs, const struct snapshot *snapshot,
                  const struct filter *filter);

/* The table `programs`, in a schema of its own. */
const struct relation *programs_relation(const struct programs *programs);
/* A snapshot of that table: half of its rows are the busiest lately, and the rest the largest. */
struct snapshot *programs_choose(const struct programs *programs, size_t limit);
