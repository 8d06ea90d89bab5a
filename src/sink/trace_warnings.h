/*
 * The sink that reports on --trace in a run without a screen. Not every format has a place for the
 * `traces` table, so each trace's notes and the number of lost events become warnings.
 */
#pragma once

#include "output/printer.h"
#include "sink/sink.h"

/* Unless `totals` is NULL, the sink also prints the totals of the whole run when the run ends. */
struct sink *trace_warnings_new(struct sink_context *context, const struct print_choice *totals);
