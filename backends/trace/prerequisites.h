/* What each kind of trace needs from the machine. These checks attach nothing. */
#pragma once

#include "backends/trace/tracing.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

/* If the result is false, `reason` says what is missing. */
bool kind_is_possible(const struct sysroot *root, enum trace_kind kind, struct reason *reason);

/* The reason for a permission error from perf_event_open. */
void explain_sampling_denied(const struct sysroot *root, struct reason *reason);
/* False for a kind that copies from a process's memory, while the settings forbid that. */
bool kind_is_allowed(enum trace_kind kind, struct reason *reason);
