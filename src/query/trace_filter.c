#include "query/trace_filter.h"

#include "query/aggregate.h"
#include "query/profile_functions.h"

struct trace_filter {
    const struct snapshot *recorded;
    const trace_vector *named;
    const struct filter *filter;
    const char *recorded_scope;    /* NULL if the filter is empty, or is the one that was traced */
    struct compiled_filter owners; /* tests a process's user and cgroup */
};

/* Groups the rows of `calls` by the first column of `totals`. */
static void add_call_totals(struct table *totals, const struct table *calls)
{
    vector_each(call, &calls->rows) {
        struct row *row = row_new(totals->spec, (struct key){0});
        for (int i = 0; i < totals->spec->column_count; i++) {
            int from = spec_find_column(calls->spec, totals->spec->columns[i].name);
            if (from >= 0)
                row_copy_cell(row, i, *call, from);
        }
        row->key.generation = hash_string(row_string(row, 0));
        table_take(totals, row);
    }
}

/* These tables have no pid to filter by, so they are computed again from a filtered table. */
static const struct derived_table {
    const char *name, *source;
    void (*add_rows)(struct table *derived, const struct table *source);
} derived_tables[] = {
    {"syscalls_by_call", "syscalls", add_call_totals},
    {"syscalls_by_name", "syscalls", add_call_totals},
    {"profile_functions", "profile", profile_functions_add},
};

static const char *cell_text(const struct table *table, const struct row *row, const char *column)
{
    int index = spec_find_column(table->spec, column);
    return index >= 0 ? row_string(row, index) : "";
}

static bool covers_whole_machine(const char *trace)
{
    const struct trace_kind_spec *kind = trace_kind_of(trace);
    return kind && kind->ignores_scope;
}

static const char *find_other_scope(const struct table *traces, const struct filter *filter)
{
    struct buffer asked = {0};
    const char *scope = NULL;
    filter_describe(filter, &asked);
    vector_each(trace, &traces->rows)
        if (asked.length && !covers_whole_machine(cell_text(traces, *trace, "trace")) &&
            !equals(cell_text(traces, *trace, "scope"), asked.bytes))
            scope = cell_text(traces, *trace, "scope");
    buffer_free(&asked);
    return scope;
}

/* Only a table that several traces can fill says which trace a row is from. */
static bool is_from_named_trace(const trace_vector *named, const struct table *table,
                                const struct row *row)
{
    if (!named->count)
        return true;
    if (spec_find_column(table->spec, "trace") >= 0)
        return traces_find(named, cell_text(table, row, "trace"));
    if (!equals(table->spec->name, trace_kinds[TRACE_FUNCTION].tables[0]))
        return true;
    vector_each(trace, named)
        if (equals(trace->subject, cell_text(table, row, "function")))
            return true;
    return false;
}

static bool keeps_process_row(const struct trace_filter *filter,
                              const struct compiled_filter *compiled, const struct row *row,
                              struct table *kept)
{
    const struct snapshot *recorded = filter->recorded;
    if (!filter_match(compiled, (struct row_pair){row}))
        return false;
    if (!filter_picks_users(filter->filter) && !filter->filter->scopes.count &&
        !filter->filter->where.picks_processes)
        return true;
    int slot = filter->owners.relation->slot;
    uint64_t pid = (uint64_t)to_int(field_value(recorded, compiled->pid, (struct row_pair){row}));
    const struct row *process = table_find_id(recorded->now[slot], pid);
    if (!process && !(process = table_find_id(recorded->before[slot], pid)))
        table_set_missing(kept, WHOLE_TABLE, REASON_LIMIT,
                          "processes that are in no sample are left out, because their user and "
                          "cgroup are unknown");
    return process && filter_match(&filter->owners, (struct row_pair){process});
}

static bool keeps_bucket(const struct trace_filter *filter, const struct row *row,
                         struct table *kept)
{
    const char *trace = cell_text(kept, row, "trace");
    if (covers_whole_machine(trace))
        return true;
    table_set_missing(kept, WHOLE_TABLE, REASON_UNSUPPORTED,
                      "%s was traced for %s, and a histogram cannot be split by process", trace,
                      filter->recorded_scope);
    return false;
}

static struct table *filter_table(const struct trace_filter *filter,
                                  const struct relation *relation, const struct table *whole)
{
    struct table *kept = table_new(whole->spec, whole->time_ns, whole->uptime_ns);
    bool keeps_all = !filter->recorded_scope || equals(whole->spec->name, "traces");
    bool is_histogram = equals(whole->spec->name, "histograms");
    struct compiled_filter compiled;
    table_copy_missing_reasons(kept, whole);
    filter_compile(&compiled, filter->filter, filter->recorded, relation);
    vector_each(row, &whole->rows)
        if (is_from_named_trace(filter->named, whole, *row) &&
            (keeps_all || (is_histogram ? keeps_bucket(filter, *row, kept)
                                        : keeps_process_row(filter, &compiled, *row, kept))))
            table_share_next(kept, *row);
    compiled_filter_free(&compiled);
    return kept;
}

static void replace_table(struct table **place, struct table *table)
{
    table_unref(*place);
    *place = table;
}

static void derive_again(struct snapshot *filtered, const struct derived_table *derived)
{
    const struct table *whole = snapshot_table(filtered, derived->name);
    const struct table *source = snapshot_table(filtered, derived->source);
    if (!whole)
        return;
    struct table *table = table_new(whole->spec, whole->time_ns, whole->uptime_ns);
    if (source) {
        derived->add_rows(table, source);
        table_copy_missing_reasons(table, source);
        table_total(table);
    }
    replace_table(&filtered->now[schema_slot(filtered->schema, derived->name)], table);
}

struct snapshot *filter_traces(struct snapshot *recorded, const struct filter *filter,
                               const trace_vector *named)
{
    const struct table *traces = snapshot_table(recorded, "traces");
    if (!table_size(traces))
        return snapshot_ref(recorded);
    struct snapshot *filtered = snapshot_copy(recorded);
    struct trace_filter trace_filter = {recorded, named, filter, find_other_scope(traces, filter)};
    /* A process can change its name, so only the name in the traced row is tested. */
    struct filter without_names = *filter;
    without_names.names.count = 0;
    filter_compile(&trace_filter.owners, &without_names, recorded,
                   schema_relation(recorded->schema, "processes"));
    vector_each(relation, &recorded->schema->relations) {
        const struct table *whole = recorded->now[relation->slot];
        if (whole && spec_is_trace(relation->spec))
            replace_table(&filtered->now[relation->slot],
                          filter_table(&trace_filter, relation, whole));
    }
    array_each(derived, derived_tables)
        if (trace_filter.recorded_scope)
            derive_again(filtered, derived);
    compiled_filter_free(&trace_filter.owners);
    return filtered;
}
