/* Prints the one answer for a period: --summary and --compare. */
#pragma once

#include "output/printer.h"
#include "query/period/accumulator.h"

/* Without --top, text has this many rows of a ranked table. */
#define SUMMARY_ROWS 20

struct summary_heading {
    const struct period *period, *baseline; /* `baseline` is NULL without --compare */
    enum grouping grouping;
    const char *recorded_filter; /* the filter of a narrowed recording, or "" */
    bool limits_rows;
};

void print_summary(struct printer *printer, const struct snapshot *result,
                   const struct summary_heading *heading, struct buffer *out);
