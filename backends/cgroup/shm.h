/* How full each container's /dev/shm is. */
#pragma once

#include "backends/backend.h"
#include "backends/cgroup/tree.h"

/*
 * Measures the containers that were read in this sample. Returns whether hwtop was denied access to
 * any container.
 */
bool measure_containers_shm(const struct tree *tree, struct sample_context *ctx);
