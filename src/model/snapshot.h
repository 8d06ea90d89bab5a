/*
 * Everything that is known at one moment. For each table, a snapshot holds the latest reading and
 * the one before it. So one snapshot is enough to derive rates, even for tables that are read less
 * often. One thread fills a snapshot, and it is immutable once it is published.
 */
#pragma once

#include "model/schema.h"
#include "model/table.h"

struct snapshot {
    atomic_uint references;
    const struct schema *schema;
    uint64_t sequence; /* counts samples from 0; an update with more detail keeps the number */
    int64_t wall_ns;
    int64_t time_ns;     /* monotonic */
    int64_t interval_ns; /* since the previous sample; 0 in the first */
    struct text *boot_id;
    struct slot_set asked; /* the tables that were in the request; none in a replay */
    /* Both have an entry for each slot of the schema. */
    struct table **now;    /* NULL: not collected */
    struct table **before; /* NULL: no rates yet */
    int slot_count;        /* a snapshot may be freed after its schema */
    struct table *storage[];
};

struct snapshot *snapshot_new(const struct schema *schema);
/* A new snapshot to fill, which starts with all tables of `earlier`. */
struct snapshot *snapshot_copy(const struct snapshot *earlier);
struct snapshot *snapshot_ref(struct snapshot *snapshot);
void snapshot_unref(struct snapshot *snapshot);

/* Takes ownership of a new reading. The reading that it replaces becomes the base for rates. */
void snapshot_put(struct snapshot *snapshot, int slot, struct table *table);
void snapshot_drop(struct snapshot *snapshot, int slot);
/* For a decoded sample that is written again: a writer keeps only the tables that were asked for.
 */
void snapshot_ask_for_all(struct snapshot *snapshot);

/* A copy whose rates cover the whole time since `older`. */
struct snapshot *snapshot_since(const struct snapshot *snapshot, const struct snapshot *older);

const struct table *snapshot_table(const struct snapshot *snapshot, const char *name);

/* Whether `later` is the very next sample of the same run. */
static inline bool snapshot_follows(const struct snapshot *earlier, const struct snapshot *later)
{
    return later->sequence == earlier->sequence + 1 &&
           later->time_ns - later->interval_ns == earlier->time_ns &&
           text_equal(earlier->boot_id, later->boot_id);
}

static inline bool snapshot_same_sample(const struct snapshot *a, const struct snapshot *b)
{
    return a->sequence == b->sequence && a->time_ns == b->time_ns;
}
