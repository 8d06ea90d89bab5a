/* How full each container's /dev/shm is. */
#pragma once

#include "backends/backend.h"
#include "backends/cgroup/tree.h"

/* Measures the containers that were read in this pass. Returns whether any is closed to us. */
bool measure_containers_shm(const struct tree *tree, struct sample_context *ctx);
