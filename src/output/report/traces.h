/* Adds up the trace tables over a run, and writes them into a report. */
#pragma once

#include "query/filter.h"

struct trace_report;

/* The filter must outlive the result. */
struct trace_report *trace_report_new(const struct filter *filter);
void trace_report_add(struct trace_report *report, const struct snapshot *snapshot);
void trace_report_free(struct trace_report *report);

/* The callback owns `content`, which may be empty. */
typedef void file_callback(void *context, const char *name, const char *type,
                           struct buffer content);

/* Calls `write_file` for each trace file, and adds the trace sections to `html`. */
void trace_report_write(const struct trace_report *report, file_callback *write_file, void *context,
                        struct buffer *html);
