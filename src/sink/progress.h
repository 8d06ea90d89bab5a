/* A line on the terminal that says how much of a recording has been read. */
#pragma once

#include "sink/sink.h"

struct progress {
    const char *label;
    struct sample_source *source;
    int64_t next_ns; /* when to draw again; 0 if the standard error is no terminal */
    bool is_drawn;
};

/* Nothing is drawn for the first second. */
struct progress progress_begin(const char *label, struct sample_source *source);
void progress_update(struct progress *progress, const struct snapshot *sample);
void progress_erase(struct progress *progress);

/* For a source that ends by itself. Add it first, so that the line is gone before any result. */
struct sink *progress_sink_new(struct sink_context *context);
