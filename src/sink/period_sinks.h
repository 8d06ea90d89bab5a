/* The sinks that print periods in place of samples. Both return NULL if an option is wrong. */
#pragma once

#include "output/period_totals.h"
#include "output/printer.h"
#include "sink/redact/redactor.h"
#include "sink/sink.h"

struct period_choice {
    const struct print_choice *print;
    const char *path; /* NULL for the standard output */
    enum grouping grouping;
};

/* What --compare names. */
struct baseline {
    struct sample_source *source; /* started, and never waits; NULL without --compare */
    int64_t from_ns;           /* unless it is 0, the start of a period as long as the summary's */
    struct redactor *redactor; /* NULL without --redact */
};

struct sink *summary_sink_new(struct sink_context *context, const struct period_choice *choice,
                              struct baseline baseline, struct buffer *problem);

/* The run ends after `count` periods, unless that is 0. */
struct sink *every_sink_new(struct sink_context *context, const struct period_choice *choice,
                            int64_t length_ns, int64_t count, struct buffer *problem);
