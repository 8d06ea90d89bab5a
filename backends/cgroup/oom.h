/* OOM kills as events. */
#pragma once

#include "backends/backend.h"
#include "backends/cgroup/membership.h"

void report_oom_kills(const struct tree *tree, const struct membership *membership,
                      struct sample_context *ctx);
