/* Sums kept in the kernel. One map is filled while hwtop empties the other. */
#pragma once

#include "scope.h"

MAP(even_tallies, HASH, struct tally_key, struct tally, TALLY_LIMIT);
MAP(odd_tallies, HASH, struct tally_key, struct tally, TALLY_LIMIT);

static __always_inline struct tally *tally_in(void *map, const struct tally_key *key)
{
    struct tally *tally = bpf_map_lookup_elem(map, key);
    if (tally)
        return tally;
    bpf_map_update_elem(map, key, &(struct tally){.least = ~0ULL}, BPF_NOEXIST);
    return bpf_map_lookup_elem(map, key);
}

static __always_inline struct tally *find_tally(const struct tally_key *key)
{
    struct trace_state *shared = shared_state();
    struct tally *tally = shared && *(volatile __u32 *)&shared->side ? tally_in(&odd_tallies, key)
                                                                     : tally_in(&even_tallies, key);
    if (!tally)
        count_lost();
    return tally;
}

/* The key names a thread, so nothing else writes this tally. */
static __always_inline void add_to_tally(const struct tally_key *key, __u64 amount, bool failed)
{
    struct tally *tally = find_tally(key);
    if (!tally)
        return;
    tally->count++;
    tally->errors += failed;
    tally->total += amount;
    if (amount < tally->least)
        tally->least = amount;
    if (amount > tally->most)
        tally->most = amount;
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

static __always_inline void add_to_histogram(struct tally_key *key, __u64 value)
{
    key->bucket = (__u32)bucket_of(value);
    struct tally *tally = find_tally(key);
    if (tally)
        __sync_fetch_and_add(&tally->count, 1);
}
