/* Acting on a process. Each action reaches the process with this key, or none: -ESRCH. */
#pragma once

#include "backends/sysroot.h"
#include "model/row.h"

/* Both give -EXDEV if the root's processes are not ours to number. */
int process_signal(const struct sysroot *root, struct key process, int signal);
/* Adds `change` to the nice value of every thread; `*nice` becomes the main thread's. */
int process_renice(const struct sysroot *root, struct key process, int change, int *nice);
