/*
 * From Linux 6.12 to 6.14, and in the long-term kernels that took over that change, an error stops
 * ext4's writes, but the mount table does not show it. Only ext4's record of its last error does.
 */
#pragma once

#include "backends/backend.h"

/* `device` is MAJOR << 32 | MINOR. */
bool ext4_has_stopped_writes(const struct sample_context *ctx, uint64_t device);
