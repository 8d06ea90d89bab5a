/* What is missing on a machine that has no cgroups, or that has version 1. */
#pragma once

#include "backends/common/cgroup_hierarchy.h"
#include "model/reason.h"

/* Each returns false, and leaves `reason` unchanged, if nothing of that kind is missing. */
bool explain_no_cgroups(const struct hierarchies *hierarchies, const struct kernel_release *kernel,
                        struct reason *reason);
bool explain_no_pressure(const struct hierarchies *hierarchies, const struct kernel_release *kernel,
                         struct reason *reason);
bool explain_no_buffered_writes(const struct hierarchies *hierarchies,
                                const struct kernel_release *kernel, struct reason *reason);
