#include "query/snapshot_filter.h"

static struct table *empty_like(const struct table *table)
{
    struct table *copy = table_new(table->spec, table->time_ns, table->uptime_ns);
    table_copy_missing_reasons(copy, table);
    return copy;
}

/* Keeps only the rows of `*table` whose keys are in `these` or in `those`. */
static void keep_keys(struct table **table, const struct table *these, const struct table *those)
{
    if (!*table)
        return;
    struct table *kept = empty_like(*table);
    for (int side = 0; side < 2; side++) {
        const struct table *keys = side ? those : these;
        for (size_t i = 0; i < table_size(keys); i++) {
            struct row *row = table_find(*table, keys->rows.items[i]->key);
            if (row && !(side && table_find(these, row->key)))
                table_share(kept, row);
        }
    }
    table_seal(kept);
    table_unref(*table);
    *table = kept;
}

static struct table *matching_rows(const struct snapshot *snapshot, const struct filter *filter,
                                   const struct relation *relation)
{
    const struct table *table = snapshot->now[relation->slot];
    struct table *kept = empty_like(table);
    struct compiled_filter compiled;
    filter_compile(&compiled, filter, snapshot, relation);
    vector_each(row, &table->rows)
        if (filter_match(&compiled, (struct row_pair){*row}))
            table_share_next(kept, *row);
    compiled_filter_free(&compiled);
    return kept;
}

/*
 * Filters a table and its extensions. The previous reading keeps the rows that have just begun to
 * pass the filter, because their rates need a base. It also keeps the rows that have just stopped
 * passing, so that it usually equals the latest reading of `previous`.
 */
static void filter_relation(struct snapshot *filtered, const struct snapshot *previous,
                            const struct relation *relation, const struct table *kept)
{
    const struct schema *schema = filtered->schema;
    for (size_t slot = 0; slot < schema->specs.count; slot++) {
        const char *extends = schema->specs.items[slot]->extends;
        if ((int)slot != relation->slot && !(extends && equals(extends, relation->spec->name)))
            continue;
        keep_keys(&filtered->now[slot], kept, NULL);
        keep_keys(&filtered->before[slot], kept, previous ? previous->now[slot] : NULL);
    }
}

static bool has_rows(const struct snapshot *snapshot, int slot)
{
    return snapshot->now[slot] &&
           (table_size(snapshot->now[slot]) || table_size(snapshot->before[slot]));
}

struct snapshot *snapshot_narrow(const struct snapshot *snapshot, const struct filter *filter,
                                 const struct snapshot *previous)
{
    struct snapshot *filtered = snapshot_copy(snapshot);
    vector_each(relation, &snapshot->schema->relations) {
        if (!has_rows(snapshot, relation->slot))
            continue;
        bool applies = filter->scopes.count ||
                       (filter_picks_processes(filter) && relation_find_field(relation, "pid"));
        if ((applies && filter_can_narrow(relation)) || where_narrows(&filter->where, relation)) {
            struct table *kept = matching_rows(snapshot, filter, relation);
            filter_relation(filtered, previous, relation, kept);
            table_unref(kept);
        }
    }
    return filtered;
}

struct snapshot *snapshot_filter(const struct snapshot *snapshot, const struct filter *filter,
                                 const struct snapshot *previous)
{
    struct snapshot *filtered = snapshot_narrow(snapshot, filter, previous);
    vector_each(relation, &snapshot->schema->relations)
        if (relation->spec->on_request && !slots_have(&snapshot->asked, relation->slot))
            snapshot_drop(filtered, relation->slot);
    return filtered;
}
