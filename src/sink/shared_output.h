/* The one output of a run across hosts. The printing sinks of all hosts write through it. */
#pragma once

#include "output/printer.h"
#include "sink/output_sink.h"
#include "sink/shared_stacks.h"
#include "source/host_set.h"

struct shared_output {
    struct output_sink output; /* it is given no samples */
    struct shared_print print;
    bool only_stacks;
    struct shared_stacks stacks;
};

/* `path` is NULL for the standard output. Finish this sink after those of the hosts. */
struct shared_output *shared_output_new(struct sink_context *context, const char *path,
                                        const struct print_choice *choice,
                                        const struct host_set *hosts);
