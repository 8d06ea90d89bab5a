#include "model/snapshot.h"

struct snapshot *snapshot_new(const struct schema *schema)
{
    size_t slots = schema->specs.count;
    struct snapshot *snapshot = xcalloc(1, sizeof *snapshot + 2 * slots * sizeof(struct table *));
    atomic_init(&snapshot->references, 1);
    snapshot->schema = schema;
    snapshot->slot_count = (int)slots;
    snapshot->now = snapshot->storage;
    snapshot->before = snapshot->storage + slots;
    return snapshot;
}

struct snapshot *snapshot_copy(const struct snapshot *earlier)
{
    struct snapshot *snapshot = snapshot_new(earlier->schema);
    snapshot->sequence = earlier->sequence;
    snapshot->wall_ns = earlier->wall_ns;
    snapshot->time_ns = earlier->time_ns;
    snapshot->interval_ns = earlier->interval_ns;
    snapshot->boot_id = text_ref(earlier->boot_id);
    snapshot->asked = earlier->asked;
    for (int slot = 0; slot < snapshot->slot_count; slot++) {
        snapshot->now[slot] = table_ref(earlier->now[slot]);
        snapshot->before[slot] = table_ref(earlier->before[slot]);
    }
    return snapshot;
}

struct snapshot *snapshot_ref(struct snapshot *snapshot)
{
    if (snapshot)
        atomic_fetch_add_explicit(&snapshot->references, 1, memory_order_relaxed);
    return snapshot;
}

void snapshot_unref(struct snapshot *snapshot)
{
    if (!snapshot || atomic_fetch_sub_explicit(&snapshot->references, 1, memory_order_acq_rel) != 1)
        return;
    for (int slot = 0; slot < snapshot->slot_count; slot++)
        snapshot_drop(snapshot, slot);
    text_unref(snapshot->boot_id);
    free(snapshot);
}

void snapshot_put(struct snapshot *snapshot, int slot, struct table *table)
{
    table_unref(snapshot->before[slot]);
    snapshot->before[slot] = snapshot->now[slot];
    snapshot->now[slot] = table;
}

void snapshot_drop(struct snapshot *snapshot, int slot)
{
    table_unref(snapshot->before[slot]);
    table_unref(snapshot->now[slot]);
    snapshot->before[slot] = snapshot->now[slot] = NULL;
}

void snapshot_ask_for_all(struct snapshot *snapshot)
{
    for (int slot = 0; slot < snapshot->slot_count; slot++)
        slots_add(&snapshot->asked, slot);
}

struct snapshot *snapshot_since(const struct snapshot *snapshot, const struct snapshot *older)
{
    struct snapshot *copy = snapshot_copy(snapshot);
    for (int slot = 0; slot < snapshot->slot_count; slot++) {
        struct table *base = older->now[slot], *before = copy->before[slot];
        /* Skip tables that are read on request: their counters may have restarted since. */
        if (!base || !before || base->spec->on_request || base->time_ns >= before->time_ns)
            continue;
        copy->before[slot] = table_ref(base);
        table_unref(before);
    }
    return copy;
}

const struct table *snapshot_table(const struct snapshot *snapshot, const char *name)
{
    int slot = schema_slot(snapshot->schema, name);
    return slot < 0 ? NULL : snapshot->now[slot];
}
