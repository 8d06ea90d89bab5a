/* The `events` table, to which any back end may add. */
#pragma once

#include "backends/backend.h"

/* `cgroup` is the path that it happened in, or NULL. */
void pass_event(struct pass *pass, const char *kind, const char *subject, struct text *cgroup,
                const char *format, ...) PRINTF_LIKE(5);
