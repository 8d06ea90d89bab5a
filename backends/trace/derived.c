#include "backends/trace/derived.h"

#include "backends/trace/tables.h"
#include "query/accumulate.h"
#include "query/flame.h"

#define TOTAL_AFTER 16384 /* rows, so that deep stacks take bounded memory */

static void add_function(struct table *table, char *name, uint64_t id, uint64_t self,
                         uint64_t total)
{
    struct row *row = table_add(table, (struct key){0, id});
    bool in_kernel = ends_with(name, KERNEL_MARK);
    if (in_kernel)
        name[strlen(name) - strlen(KERNEL_MARK)] = '\0';
    row_set_string(row, HOT_FUNCTION, name);
    row_set(row, HOT_IN_KERNEL, in_kernel);
    row_set_counter(row, HOT_SELF, self);
    row_set_counter(row, HOT_TOTAL, total);
}

/* A function that is on a stack twice counts once. */
static void add_functions(struct table *table, const struct row *stack)
{
    VECTOR(uint64_t) seen = {0};
    uint64_t samples = row_counter(stack, STACK_COUNT);
    char *copy = xstrdup(row_string(stack, STACK_FRAMES)), *rest = copy;
    for (char *name; (name = strsep(&rest, ";"));) {
        uint64_t id = hash_string(name);
        bool is_new = true;
        vector_each(other, &seen)
            is_new &= *other != id;
        vector_push(&seen, id);
        if (is_new || !rest)
            add_function(table, name, id, rest ? 0 : samples, is_new ? samples : 0);
    }
    vector_free(&seen);
    free(copy);
}

void derive_functions(struct table *functions, const struct table *stacks)
{
    size_t total_at = TOTAL_AFTER;
    vector_each(row, &stacks->rows) {
        add_functions(functions, *row);
        if (functions->rows.count > total_at) {
            table_total(functions);
            total_at = 2 * functions->rows.count + TOTAL_AFTER;
        }
    }
}

/* The first column of such a table is what its totals are by. */
static void derive_totals(struct table *totals, const struct table *calls)
{
    vector_each(call, &calls->rows) {
        struct row *row = row_new(totals->spec, (struct key){0});
        for (int i = 0; i < totals->spec->column_count; i++) {
            int from = spec_column(calls->spec, totals->spec->columns[i].name);
            if (from >= 0)
                row_copy_cell(row, i, *call, from);
        }
        row->key.generation = hash_string(row_string(row, 0));
        table_take(totals, row);
    }
}

struct narrowing {
    const struct snapshot *recorded;
    const trace_vector *named;
    const struct filter *filter;
    const char *recorded_scope;    /* NULL if the filter asks for no less than was traced */
    struct compiled_filter owners; /* of processes, by user and cgroup */
};

static const char *wider_scope(const struct table *traces, const struct filter *filter)
{
    struct buffer asked = {0};
    const char *scope = NULL;
    filter_describe(filter, &asked);
    vector_each(trace, &traces->rows)
        if (asked.length && !starts_with(row_string(*trace, STATUS_TRACE), "disk") &&
            !equals(row_string(*trace, STATUS_SCOPE), asked.bytes))
            scope = row_string(*trace, STATUS_SCOPE);
    buffer_free(&asked);
    return scope;
}

static bool is_named(const struct narrowing *narrowing, enum trace_table table,
                     const struct row *row)
{
    if (!narrowing->named->count)
        return true;
    if (table == KERNEL_FUNCTIONS) {
        const char *name = row_string(row, spec_column(&trace_specs[table], "function"));
        vector_each(trace, narrowing->named)
            if (equals(trace->subject, name))
                return true;
        return false;
    }
    return (table != TRACES && table != HISTOGRAMS) ||
           traces_find(narrowing->named,
                       row_string(row, table == TRACES ? STATUS_TRACE : BUCKET_TRACE));
}

static bool is_within(const struct narrowing *narrowing, const struct compiled_filter *compiled,
                      const struct row *row, struct table *kept)
{
    const struct snapshot *recorded = narrowing->recorded;
    if (!filter_match(compiled, (struct row_pair){row}))
        return false;
    if (!filter_picks_users(narrowing->filter) && !narrowing->filter->scopes.count)
        return true;
    int slot = narrowing->owners.relation->slot;
    uint64_t pid = (uint64_t)to_int(field_value(recorded, compiled->pid, (struct row_pair){row}));
    const struct row *process = table_find_id(recorded->now[slot], pid);
    if (!process && !(process = table_find_id(recorded->before[slot], pid)))
        table_set_missing(kept, WHOLE_TABLE, REASON_UNCLASSIFIED,
                          "processes whose owner no sample has are left out");
    return process && filter_match(&narrowing->owners, (struct row_pair){process});
}

static void sift(const struct narrowing *narrowing, enum trace_table table, struct table *kept)
{
    const struct snapshot *recorded = narrowing->recorded;
    const struct relation *relation = schema_relation(recorded->schema, trace_specs[table].name);
    struct compiled_filter compiled;
    filter_compile(&compiled, narrowing->filter, recorded, relation);
    vector_each(each, &recorded->now[relation->slot]->rows) {
        struct row *row = *each;
        if (!is_named(narrowing, table, row))
            continue;
        if (!narrowing->recorded_scope || table == TRACES ||
            (table == HISTOGRAMS ? starts_with(row_string(row, BUCKET_TRACE), "disk")
                                 : is_within(narrowing, &compiled, row, kept)))
            table_share_next(kept, row);
        else if (table == HISTOGRAMS)
            table_set_missing(kept, WHOLE_TABLE, REASON_UNCLASSIFIED,
                              "%s was traced for %s, and a histogram cannot be split",
                              row_string(row, BUCKET_TRACE), narrowing->recorded_scope);
    }
    compiled_filter_free(&compiled);
}

/* A table comes after the one that it follows from. */
static struct table *narrow_table(const struct narrowing *narrowing,
                                  const struct snapshot *narrowed, enum trace_table table,
                                  const struct table *whole)
{
    struct table *kept = table_new(whole->spec, whole->time_ns, whole->uptime_ns);
    bool is_derived =
        table == PROFILE_FUNCTIONS || table == SYSCALLS_BY_CALL || table == SYSCALLS_BY_NAME;
    const struct table *source =
        snapshot_table(narrowed, trace_specs[table == PROFILE_FUNCTIONS ? PROFILE : SYSCALLS].name);
    if (!is_derived || !narrowing->recorded_scope) {
        table_copy_missing_reasons(kept, whole);
        sift(narrowing, table, kept);
    } else if (source) {
        (table == PROFILE_FUNCTIONS ? derive_functions : derive_totals)(kept, source);
        table_copy_missing_reasons(kept, source);
        table_total(kept);
    }
    return kept;
}

struct snapshot *narrow_traces(struct snapshot *recorded, const struct filter *filter,
                               const trace_vector *named)
{
    const struct table *traces = snapshot_table(recorded, trace_specs[TRACES].name);
    if (!table_size(traces))
        return snapshot_ref(recorded);
    struct snapshot *narrowed = snapshot_copy(recorded);
    struct narrowing narrowing = {recorded, named, filter, wider_scope(traces, filter)};
    struct filter nameless = *filter; /* a traced row has the name that its process had then */
    nameless.names.count = 0;
    filter_compile(&narrowing.owners, &nameless, recorded,
                   schema_relation(recorded->schema, "processes"));
    for (enum trace_table table = 0; table < TRACE_TABLES; table++) {
        struct table **place =
            &narrowed->now[schema_slot(recorded->schema, trace_specs[table].name)];
        struct table *whole = *place;
        if (whole)
            *place = narrow_table(&narrowing, narrowed, table, whole);
        table_unref(whole);
    }
    compiled_filter_free(&narrowing.owners);
    return narrowed;
}
