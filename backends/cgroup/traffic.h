/*
 * Each cgroup's network traffic. For a container with its own network namespace, it is the sum over
 * the links in that namespace. For any other cgroup, it is the sum of its processes' TCP traffic,
 * which is known only while that is collected.
 */
#pragma once

#include "backends/cgroup/membership.h"

struct traffic {
    struct table *tcp; /* the last table of processes' TCP that was added to the cgroups */
};

void traffic_update(struct traffic *traffic, struct tree *tree, const struct membership *membership,
                    struct sample_context *ctx);
void traffic_free(struct traffic *traffic);
