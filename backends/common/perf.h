/* Opening perf events, on kernels that lack some of the newer flags. */
#pragma once

#include <linux/perf_event.h>

#include "backends/kernel_release.h"

/* perf_event_open. The descriptor is closed on exec. Returns the descriptor or -errno. */
int perf_open(struct perf_event_attr *attr, int pid, int cpu, int leader, unsigned long flags);

/* Whether new threads can inherit an event while new processes do not (Linux 5.13). */
bool perf_has_inherit_thread(void);
/* Whether an event can take its times from the monotonic clock (Linux 4.1). */
bool perf_has_monotonic_time(void);
void perf_use_monotonic_time(struct perf_event_attr *attr);
/* True, with the reason, if the kernel is too old to read inherited events as a group. */
bool explain_no_process_counters(const struct kernel_release *kernel, struct reason *reason);

/*
 * The capability that allows perf events, without "CAP_". CAP_PERFMON came with Linux 5.8; before
 * that it is CAP_SYS_ADMIN.
 */
const char *perf_capability(int proc);
