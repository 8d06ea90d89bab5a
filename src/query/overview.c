#include "query/overview.h"

#include "model/value.h"
#include "query/job_time.h"

static void list_job_processes(const struct snapshot *snapshot, int_vector *pids)
{
    const struct field *role = schema_field(snapshot->schema, JOB_TABLE, "role");
    const struct field *parent = schema_field(snapshot->schema, "processes", "ppid");
    const struct table *members = snapshot->now[role->slot];
    for (size_t i = 0; i < table_size(members); i++) {
        const struct row *member = members->rows.items[i];
        if (!equals(row_string(member, role->index), "main"))
            continue;
        for (int pid = (int)member->key.id; pid > 0 && !ints_contain(pids, pid);
             pid = to_int(field_value(snapshot, parent,
                                      row_pair_find_id(snapshot, parent->slot, (uint64_t)pid))))
            vector_push(pids, pid);
    }
    vector_sort(pids, compare_ints);
}

static void keep_processes(struct table **table, const int_vector *pids)
{
    if (!*table)
        return;
    struct table *kept = table_new((*table)->spec, (*table)->time_ns, (*table)->uptime_ns);
    table_set_missing(kept, WHOLE_TABLE, REASON_NOT_REQUESTED,
                      "While a host is not open, it sends only the processes of its jobs");
    vector_each(pid, pids) {
        struct row *row = table_find_id(*table, (uint64_t)*pid);
        if (row)
            table_share_next(kept, row);
    }
    table_unref(*table);
    *table = kept;
}

struct snapshot *snapshot_overview(const struct snapshot *snapshot, const struct slot_set *slots)
{
    const struct schema *schema = snapshot->schema;
    struct snapshot *part = snapshot_copy(snapshot);
    int processes = schema_slot(schema, "processes");
    int_vector pids = {0};
    list_job_processes(snapshot, &pids);
    for (int slot = 0; slot < part->slot_count; slot++) {
        const char *extends = schema->specs.items[slot]->extends;
        int base = extends ? schema_slot(schema, extends) : slot;
        if (!slots_have(slots, base) || (base == processes && extends && !pids.count)) {
            snapshot_drop(part, slot);
        } else if (base == processes) {
            keep_processes(&part->now[slot], &pids);
            keep_processes(&part->before[slot], &pids);
        }
    }
    vector_free(&pids);
    return part;
}
