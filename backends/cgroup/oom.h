/* Turns a rise in a cgroup's count of OOM kills into an event. */
#pragma once

#include "backends/backend.h"
#include "backends/cgroup/membership.h"

void report_oom_kills(const struct tree *tree, const struct membership *membership,
                      struct sample_context *ctx);
