/* Opens the back ends that are needed, and runs them to make each snapshot from the one before. */
#pragma once

#include "backends/backend.h"

struct backend_set;

struct backend_set *backend_set_new(const struct sysroot *root, const struct schema *schema,
                                    const struct collect_config *collect);
void backend_set_free(struct backend_set *set);

/* Returns a new snapshot without findings. `earlier` is NULL the first time. */
struct snapshot *backend_set_sample(struct backend_set *set, const struct snapshot *earlier,
                                    const struct request *request, int64_t budget_ns);

/* When backend_set_mid_interval is due, or 0 if no back end has asked for it. */
int64_t backend_set_mid_interval_ns(const struct backend_set *set);
void backend_set_mid_interval(struct backend_set *set);

/* Returns a copy of the sample, with the on-request tables that are newly wanted. */
struct snapshot *backend_set_add_detail(struct backend_set *set, const struct snapshot *sample,
                                        const struct request *request);
