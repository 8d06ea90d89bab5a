/* The host set for the recordings of several hosts. Each host's source is a replay. */
#pragma once

#include "source/host_set.h"
#include "source/replay.h"

/* In each function, `all` is a replay of all the recordings, for which no period has been set. */

size_t count_recorded_hosts(struct sample_source *all, struct replay_period period);
/* The earliest sample of any host that has a sample in the period, or the period's start. */
int64_t recorded_hosts_began_ns(struct sample_source *all, struct replay_period period);

/*
 * A replay of the host that has this name in the set, or NULL. It fills `paths` with strings of
 * `all`. Both must outlive the replay.
 */
struct sample_source *recorded_host_open(const struct schema *schema, struct sample_source *all,
                                         const char *name, path_list *paths,
                                         struct buffer *problem);

/*
 * The set has each host with
 * a sample in `listed`, in the order of their names. Their sources give the samples in `replayed`,
 * and a host that has none there gets a reason instead. The schema must outlive the set.
 */
struct host_set *recorded_hosts_open(const struct schema *schema, struct sample_source *all,
                                     struct replay_period listed, struct replay_period replayed);
