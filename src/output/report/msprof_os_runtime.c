#include "output/report/msprof_os_runtime.h"

#include "output/printer.h"

static const struct call_table {
    const char *table, *call;
} call_tables[] = {{"thread_syscalls", "syscall"}, {"pthread", "function"}};

struct entry {
    int pid, tid;
    const char *call;
    double count, total_us, min_us, max_us;
};

typedef VECTOR(struct entry) entry_vector;

static void collect_entries(entry_vector *entries, const struct snapshot *totals,
                            const struct call_table *calls)
{
    const struct relation *relation = schema_relation(totals->schema, calls->table);
    vector_each(row, &totals->now[relation->slot]->rows) {
#define VALUE(name) field_value(totals, relation_field(relation, name), (struct row_pair){*row})
        vector_push(entries, (struct entry){
                                 .pid = to_int(VALUE("pid")),
                                 .tid = to_int(VALUE("tid")),
                                 .call = text_or(VALUE(calls->call).text, ""),
                                 .count = VALUE("calls").number,
                                 .total_us = VALUE("total_seconds").number * 1e6,
                                 .min_us = VALUE("min_microseconds").number,
                                 .max_us = VALUE("max_microseconds").number,
                             });
#undef VALUE
    }
}

static int compare_identities(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return a->pid != b->pid   ? COMPARE(a->pid, b->pid)
           : a->tid != b->tid ? COMPARE(a->tid, b->tid)
                              : strcmp(a->call, b->call);
}

static int compare_times(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return a->total_us != b->total_us ? COMPARE(b->total_us, a->total_us)
                                      : compare_identities(a, b);
}

/*
 * A thread has separate rows for each name that its process has had. msprof's table has no process
 * names, so those rows are merged.
 */
static void merge_process_names(entry_vector *entries)
{
    size_t kept = 0;
    vector_sort(entries, compare_identities);
    vector_each(entry, entries) {
        struct entry *last = kept ? &entries->items[kept - 1] : NULL;
        if (!last || compare_identities(last, entry)) {
            entries->items[kept++] = *entry;
            continue;
        }
        last->count += entry->count;
        last->total_us += entry->total_us;
        last->min_us = MIN(last->min_us, entry->min_us);
        last->max_us = MAX(last->max_us, entry->max_us);
    }
    entries->count = kept;
}

static void add_figure(struct buffer *out, double value, int decimals)
{
    char number[NUMBER_SIZE];
    buffer_printf(out, ",%s", format_fixed(number, value, decimals));
}

bool os_runtime_csv(const struct snapshot *totals, struct buffer *out)
{
    entry_vector entries = {0};
    double all_us = 0;
    for (size_t i = 0; i < COUNT_OF(call_tables); i++)
        if (snapshot_table(totals, call_tables[i].table))
            collect_entries(&entries, totals, &call_tables[i]);
    merge_process_names(&entries);
    vector_sort(&entries, compare_times);
    vector_each(entry, &entries)
        all_us += entry->total_us;

    bool any = entries.count > 0;
    if (any)
        buffer_add_string(
            out, "Process ID,Thread ID,Name,Time(%),Time(us),Count,Avg(us),Max(us),Min(us)\n");
    vector_each(entry, &entries) {
        buffer_printf(out, "%d,%d,", entry->pid, entry->tid);
        csv_string(out, entry->call);
        add_figure(out, all_us > 0 ? 100 * entry->total_us / all_us : 0, 3);
        add_figure(out, entry->total_us, 3);
        add_figure(out, entry->count, 0);
        add_figure(out, entry->total_us / MAX(entry->count, 1), 3);
        add_figure(out, entry->max_us, 3);
        add_figure(out, entry->min_us, 3);
        buffer_add_char(out, '\n');
    }
    vector_free(&entries);
    return any;
}
