/* The sink for --serve: the exporter. */
#pragma once

#include "sink/sink.h"

struct serve_options {
    const char *address; /* [ADDRESS:]PORT */
    const char *tables;  /* a comma-separated list; NULL for the default tables */
    size_t top;          /* how many processes and programs to serve; 0 for the default */
    bool with_commands;
};

struct sink *serve_sink_new(struct sink_context *context, const struct serve_options *options,
                            struct buffer *problem);
