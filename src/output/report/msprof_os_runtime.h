/* msprof's os_runtime_statistic: each thread's system calls and pthread calls over a whole run. */
#pragma once

#include "query/filter.h"

struct os_runtime;

/* The filter may be NULL. It must outlive the result. */
struct os_runtime *os_runtime_new(const struct filter *filter);
void os_runtime_free(struct os_runtime *runtime);
void os_runtime_add(struct os_runtime *runtime, const struct snapshot *snapshot);

/* If no call was traced, writes nothing and returns false. */
bool os_runtime_csv(const struct os_runtime *runtime, struct buffer *out);
