/* Adds each process's use to a run summary. Only rows that changed are read. */
#include "output/report/run_summary.h"

static const char *const size_names[SIZES] = {"virtual_bytes", "rss_bytes", "shared_bytes"};

struct process_scan {
    struct run_summary *run;
    const struct relation *relation;
    double seconds;
    double *use;
};

static struct value value_of(const struct process_scan *scan, struct row_pair pair,
                             const char *name)
{
    return field_value(scan->run->last, relation_field(scan->relation, name), pair);
}

static double number_of(const struct process_scan *scan, struct row_pair pair, const char *name)
{
    return value_or(value_of(scan, pair, name), NAN);
}

static int compare_keys(const void *a, const void *b)
{
    return key_compare(*(const struct key *)a, *(const struct key *)b);
}

/* Finds or adds the process. Returns NULL if MAX_PROCESSES is reached. */
static struct process_use *use_of(const struct process_scan *scan, struct row_pair pair)
{
    struct run_summary *run = scan->run;
    struct key key = pair.now->key;
    size_t at = vector_lower_bound(&run->processes, &key, compare_keys);
    if (at < run->processes.count && key_equal(run->processes.items[at].key, key))
        return &run->processes.items[at];
    if ((run->too_many_processes |= run->processes.count == MAX_PROCESSES))
        return NULL;
    vector_insert(&run->processes, at,
                  (struct process_use){key, .cpu_seconds = NAN, NAN, NAN, NAN, NAN,
                                       fmax(run->clock - number_of(scan, pair, "age_seconds"), 0),
                                       NAN, .sized_in = run->samples});
    return &run->processes.items[at];
}

void update_mean_sizes(struct process_use *process, uint64_t sample)
{
    for (int i = 0; i < SIZES && isnan(process->last_at); i++)
        mean_add(&process->mean_sizes[i], process->sizes[i], (double)(sample - process->sized_in));
    process->sized_in = sample;
}

static double rate_with_children(const struct process_scan *scan, struct row_pair pair,
                                 const char *own, const char *children, enum measure measure)
{
    double rate = number_of(scan, pair, own);
    const struct filter *filter = scan->run->filter;
    /*
     * With -p or --name, exited children are left out. Otherwise a child would count only if no
     * sample had seen it.
     */
    if (!filter->pids.count && !filter->names.count)
        add_known(&rate, number_of(scan, pair, children));
    add_known(&scan->use[measure], rate);
    return rate * scan->seconds;
}

static void note_cpu(struct run_summary *run, struct value last_cpu)
{
    int cpu = to_int(last_cpu);
    size_t at = vector_lower_bound(&run->cpus_seen, &cpu, compare_ints);
    if (last_cpu.known && (at == run->cpus_seen.count || run->cpus_seen.items[at] != cpu))
        vector_insert(&run->cpus_seen, at, cpu);
}

static void note_change(const struct process_scan *scan, struct row_pair pair)
{
    struct run_summary *run = scan->run;
    double cpu =
        rate_with_children(scan, pair, "cpu_percent", "exited_children_cpu_percent", USE_CPU);
    double read = rate_with_children(scan, pair, "read_bytes_per_second",
                                     "exited_children_read_bytes_per_second", USE_READ);
    double written = rate_with_children(scan, pair, "write_bytes_per_second",
                                        "exited_children_write_bytes_per_second", USE_WRITE);
    if (cpu > 0)
        note_cpu(run, value_of(scan, pair, "last_cpu"));
    struct process_use *process = use_of(scan, pair);
    if (!process)
        return;
    add_known(&process->cpu_seconds, cpu / 100);
    add_known(&process->read, read);
    add_known(&process->written, written);
    text_replace(&process->name, value_of(scan, pair, "name").text);
    text_replace(&process->title, value_of(scan, pair, "title").text);
    text_replace(&process->command, value_of(scan, pair, "command").text);
    text_replace(&process->user, value_of(scan, pair, "user").text);
    process->exit_status = number_of(scan, pair, "exit_status");

    update_mean_sizes(process, run->samples);
    bool has_ended = strchr("XZ", text_or(value_of(scan, pair, "state").text, "?")[0]);
    for (int i = 0; i < SIZES; i++)
        process->sizes[i] = has_ended ? NAN : number_of(scan, pair, size_names[i]);
    process->peak_rss = fmax(process->peak_rss, process->sizes[SIZE_RESIDENT]);
    process->last_at = has_ended ? run->clock - value_or(value_of(scan, pair, "ended"), 0) : NAN;
}

static void visit_row(void *context, const struct row *before, const struct row *now)
{
    const struct process_scan *scan = context;
    struct run_summary *run = scan->run;
    run->resident += value_or(value_of(scan, (struct row_pair){now}, "rss_bytes"), 0) -
                     value_or(value_of(scan, (struct row_pair){before}, "rss_bytes"), 0);
    if (now) {
        note_change(scan, row_pair_find(run->last, scan->relation->slot, now->key));
        return;
    }
    struct process_use *gone = vector_search(&run->processes, &before->key, compare_keys);
    if (gone) {
        update_mean_sizes(gone, run->samples);
        gone->last_at = isnan(gone->last_at) ? run->clock : gone->last_at;
    }
}

static void add_traffic(const struct process_scan *scan)
{
    const struct table *processes = scan->run->last->now[scan->relation->slot];
    const struct table *tcp = snapshot_table(scan->run->last, "process_tcp");
    if (scan->run->subject == OF_MACHINE || run_summary_new_seconds(scan->run, "process_tcp") == 0)
        return;
    if (!table_reason_sentence(tcp, WHOLE_TABLE))
        scan->use[USE_RECEIVE] = scan->use[USE_TRANSMIT] = 0;
    for (size_t i = 0; i < table_size(processes); i++) {
        struct row_pair pair = {processes->rows.items[i]};
        add_known(&scan->use[USE_RECEIVE], number_of(scan, pair, "receive_bytes_per_second"));
        add_known(&scan->use[USE_TRANSMIT], number_of(scan, pair, "transmit_bytes_per_second"));
    }
}

void run_summary_processes(struct run_summary *run, double use[MEASURES])
{
    struct process_scan scan = {run, schema_relation(run->last->schema, "processes"),
                                run_summary_new_seconds(run, "processes"), use};
    const struct table *now = run->last->now[scan.relation->slot];
    table_diff(run->previous ? run->previous->now[scan.relation->slot] : NULL, now, visit_row,
               &scan);
    /* If no changed row had I/O, the total is 0, provided that some process's I/O is readable. */
    for (size_t i = 0; i < table_size(now) && isnan(use[USE_READ]); i++)
        if (!isnan(number_of(&scan, (struct row_pair){now->rows.items[i], now->rows.items[i]},
                             "read_bytes_per_second")))
            use[USE_READ] = use[USE_WRITE] = 0;
    add_known(&use[USE_CPU], now ? 0 : NAN);
    use[USE_MEMORY] = now ? run->resident : NAN;
    add_traffic(&scan);
}
