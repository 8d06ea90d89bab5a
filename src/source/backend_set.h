/* Running the back ends: opening those that are needed, and making one snapshot from the last. */
#pragma once

#include "backends/backend.h"

struct sources;

struct sources *sources_new(const struct root *root, const struct schema *schema,
                            const struct orders *orders);
void sources_free(struct sources *sources);

/* The next sample. `earlier` is NULL the first time. */
struct snapshot *sources_sample(struct sources *sources, const struct snapshot *earlier,
                                const struct request *request, int64_t spare_ns);

/* When sources_halfway is due, or 0 if no back end has asked for it. */
int64_t sources_halfway_ns(const struct sources *sources);
void sources_halfway(struct sources *sources);

/* The same sample again, with the detail that is now asked for. */
struct snapshot *sources_add_detail(struct sources *sources, const struct snapshot *sample,
                                    const struct request *request);
