/* Statistics that are summed in the kernel. Programs fill one map while hwtop empties the other. */
#pragma once

#include "scope.h"

MAP(even_stats, HASH, struct stats_key, struct call_stats, STATS_LIMIT);
MAP(odd_stats, HASH, struct stats_key, struct call_stats, STATS_LIMIT);

static __always_inline struct call_stats *find_or_add_stats(void *map, const struct stats_key *key)
{
    struct call_stats *stats = bpf_map_lookup_elem(map, key);
    if (stats)
        return stats;
    bpf_map_update_elem(map, key, &(struct call_stats){.min = ~0ULL}, BPF_NOEXIST);
    return bpf_map_lookup_elem(map, key);
}

static __always_inline struct call_stats *current_stats(const struct stats_key *key)
{
    struct trace_state *shared = shared_state();
    struct call_stats *stats = shared && *(volatile __u32 *)&shared->active_map
                                   ? find_or_add_stats(&odd_stats, key)
                                   : find_or_add_stats(&even_stats, key);
    if (!stats)
        count_lost();
    return stats;
}

/* The key includes a thread id, so there is only one writer and no need for atomic operations. */
static __always_inline void add_to_stats(const struct stats_key *key, __u64 amount, bool failed)
{
    struct call_stats *stats = current_stats(key);
    if (!stats)
        return;
    stats->count++;
    stats->errors += failed;
    stats->total += amount;
    if (amount < stats->min)
        stats->min = amount;
    if (amount > stats->max)
        stats->max = amount;
}

__noinline int bucket_of(__u64 value)
{
    if (settings.step) {
        __u64 steps = value / settings.step;
        return FIRST_BUCKET + (int)(steps < LINEAR_STEPS ? steps : LINEAR_STEPS);
    }
    int bits = 0;
    for (int shift = 32; shift; shift /= 2) {
        if (value >> shift) {
            value >>= shift;
            bits += shift;
        }
    }
    return FIRST_BUCKET + bits + (int)value;
}

static __always_inline void add_to_histogram(struct stats_key *key, __u64 value)
{
    key->bucket = (__u32)bucket_of(value);
    struct call_stats *stats = current_stats(key);
    if (stats)
        __sync_fetch_and_add(&stats->count, 1);
}
