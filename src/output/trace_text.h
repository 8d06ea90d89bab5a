/* Prints the results of traces. */
#pragma once

#include "output/printer.h"

#define BUSIEST_ROWS 30

/*
 * Returns the comma-separated tables to print when --tables is not given. The caller frees the
 * list. For a profile, text output lists functions instead of stacks.
 */
char *traced_tables(const trace_vector *traces, enum format format);

/*
 * Prints the totals from an accumulator as text. Without --top, it prints every event, and
 * BUSIEST_ROWS rows of each sorted table.
 */
void print_totals(const struct snapshot *totals, const trace_vector *traces,
                  struct print_choice choice, struct where where, struct buffer *out);
