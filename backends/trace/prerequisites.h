/* What stands in the way of tracing, found without attaching anything. */
#pragma once

#include "backends/trace/tracing.h"

#define KERNEL_TYPES "/sys/kernel/btf/vmlinux"
#define SAMPLING_FIX "run it as root, or set kernel.perf_event_paranoid to 2 or less"

/* Adds "cause; fix" if not. */
bool kind_is_possible(const struct sysroot *root, enum trace_kind kind, struct buffer *problem);
