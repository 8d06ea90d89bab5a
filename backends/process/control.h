/* Signals a process, or changes how it is scheduled. */
#pragma once

#include "backends/sysroot.h"
#include "model/process_change.h"
#include "model/row.h"

/* If this is false, signals are sent with kill, which cannot fully exclude a reused pid. */
bool can_signal_by_pidfd(const struct sysroot *root);

/*
 * Returns 0, -ESRCH if no process has this pid and start time, -EXDEV if the root's pids are not
 * those of hwtop's pid namespace, or the kernel's -errno. After any change but a signal, `now` has
 * what the kernel has made of it.
 */
int process_change(const struct sysroot *root, struct key process,
                   const struct process_change *change, struct scheduling *now);
