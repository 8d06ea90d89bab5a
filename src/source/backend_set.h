/* Running the back ends: opening those that are needed, and making one snapshot from the last. */
#pragma once

#include "backends/backend.h"

struct backend_set;

struct backend_set *backend_set_new(const struct sysroot *root, const struct schema *schema,
                                    const struct collect_config *collect);
void backend_set_free(struct backend_set *set);

/* The next sample. `earlier` is NULL the first time. */
struct snapshot *backend_set_sample(struct backend_set *set, const struct snapshot *earlier,
                                    const struct request *request, int64_t budget_ns);

/* When sources_halfway is due, or 0 if no back end has asked for it. */
int64_t backend_set_mid_interval_ns(const struct backend_set *set);
void backend_set_mid_interval(struct backend_set *set);

/* The same sample again, with the detail that is now asked for. */
struct snapshot *backend_set_add_detail(struct backend_set *set, const struct snapshot *sample,
                                        const struct request *request);
