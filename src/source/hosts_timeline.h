/*
 * One timeline for the recordings of several hosts. Its positions are moments at equal distances.
 * Its samples have the tables of host_tables.h, from each host's sample that covers the moment.
 */
#pragma once

#include "source/host_set.h"

/* The hosts' sources must have started. The arguments must outlive the timeline. */
struct timeline *hosts_timeline_new(const struct host_set *set, const struct schema *host_schema,
                                    const struct thresholds *thresholds);
void hosts_timeline_free(struct timeline *timeline);
