/* The sink that prints each sample, to the standard output or to the file of --output. */
#pragma once

#include "output/printer.h"
#include "sink/sink.h"

/* `path` is NULL for the standard output. */
struct sink *print_sink_new(struct sink_context *context, const struct print_choice *choice,
                            const char *path, struct buffer *problem);

/* For a run with --stacks that has printed none. `has_told_reason`: a warning has said why. */
void explain_no_stacks(const struct sink_context *context, bool has_told_reason,
                       struct buffer *problem);
