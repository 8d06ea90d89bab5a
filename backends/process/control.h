/* Signals or renices a process. If no process has this pid and start time, the result is -ESRCH. */
#pragma once

#include "backends/sysroot.h"
#include "model/row.h"

/* If this is false, process_signal uses kill, which cannot fully exclude a reused pid. */
bool can_signal_by_pidfd(const struct sysroot *root);

/* Both return -EXDEV if the root's pids are not those of hwtop's pid namespace. */
int process_signal(const struct sysroot *root, struct key process, int signal);
/* Adds `change` to the nice value of every thread; `*nice` becomes the main thread's. */
int process_renice(const struct sysroot *root, struct key process, int change, int *nice);
