/*
 * Each cgroup's network traffic. A container with a namespace of its own has its links' counters.
 * The others are on the host's network, and have the sum of their processes' TCP while that is
 * read.
 */
#pragma once

#include "backends/cgroup/membership.h"

struct traffic {
    struct table *tcp; /* the reading of processes' TCP that has been added up */
};

void traffic_update(struct traffic *traffic, struct tree *tree, const struct membership *membership,
                    struct sample_context *ctx);
void traffic_free(struct traffic *traffic);
