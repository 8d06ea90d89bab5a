/* The `container_restarts` table: containers that keep ending and starting again. */
#pragma once

#include "backends/backend.h"
#include "backends/cgroup/tree.h"

struct restarts {
    VECTOR(struct restart_series) series;
    int64_t earlier_uptime_ns; /* of the previous sample */
    bool has_changed;
};

extern const struct table_spec restart_spec;

/* Call it after containers_update, and before the cgroups that are gone are freed. */
void restarts_update(struct restarts *restarts, const struct tree *tree, bool names_changed,
                     struct sample_context *ctx);
void restarts_free(struct restarts *restarts);
