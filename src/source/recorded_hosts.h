/* The host set for the recordings of several hosts. Each host's source is a replay. */
#pragma once

#include "source/host_set.h"
#include "source/replay.h"

/*
 * `all` is a replay of all the recordings, and may be closed afterwards. The set has each host with
 * a sample in `listed`, in the order of their names. Their sources give the samples in `replayed`,
 * and a host that has none there gets a reason instead. The schema must outlive the set.
 */
struct host_set *recorded_hosts_open(const struct schema *schema, struct sample_source *all,
                                     struct replay_period listed, struct replay_period replayed);
