/* Writes the totals of the trace tables into a report. */
#pragma once

#include "output/report/run_summary.h"

/* The callback owns `content`, which may be empty. */
typedef void file_callback(void *context, const char *name, const char *type,
                           struct buffer content);

/* Calls `write_file` for each trace file, and adds the trace sections to `html`. */
void write_traces(const struct run_summary *run, file_callback *write_file, void *context,
                  struct buffer *html);
