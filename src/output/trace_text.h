/* Printing what was traced. */
#pragma once

#include "output/printer.h"

#define BUSIEST_ROWS 30

/* The list of tables to print if none is named, to be freed. Text has functions, not every stack.
 */
char *traced_tables(const trace_vector *traces, enum format format);

/* What accumulate_sample has gathered, as text. Unless chosen: the busiest rows, and every event.
 */
void print_totals(const struct snapshot *totals, const trace_vector *traces,
                  struct print_choice choice, struct buffer *out);
