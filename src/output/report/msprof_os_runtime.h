/* msprof's os_runtime_statistic: each thread's system calls and pthread calls over a whole run. */
#pragma once

#include "query/filter.h"

struct os_runtime;

/* The filter, which may be NULL, must outlive it. */
struct os_runtime *os_runtime_new(const struct filter *filter);
void os_runtime_free(struct os_runtime *runtime);
void os_runtime_add(struct os_runtime *runtime, const struct snapshot *snapshot);

/* False, and nothing, if no call was traced. */
bool os_runtime_csv(const struct os_runtime *runtime, struct buffer *out);
