/*
 * Which processes have an accelerator's node open. A process must run to open one, so only those
 * that ran are searched, and one that keeps running is searched ever less often.
 */
#pragma once

#include "backends/backend.h"

struct descriptor {
    struct key process;
    int fd;
    char node[32]; /* below /dev */
};

struct suspect {
    struct key key;
    int64_t due_ns, wait_ns;
    bool ran, searched, denied;
};

struct descriptors {
    VECTOR(struct descriptor) all;
    VECTOR(struct suspect) suspects; /* by key */
    struct table *processes;         /* the reading that `suspects` describes */
    bool any_denied, any_unsearched;
};

void descriptors_update(struct descriptors *descriptors, const struct sample_context *ctx);
void descriptors_free(struct descriptors *descriptors);
