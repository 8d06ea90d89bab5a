/* msprof's os_runtime_statistic: each thread's system calls and pthread calls over a whole run. */
#pragma once

#include "model/snapshot.h"

/* If no call was traced, writes nothing and returns false. */
bool os_runtime_csv(const struct snapshot *totals, struct buffer *out);
