/* OOM kills as events. */
#pragma once

#include "backends/backend.h"
#include "backends/cgroup/tree.h"

void report_oom_kills(const struct tree *tree, struct pass *pass);
