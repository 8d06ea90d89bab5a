/* Takes the use of processes from the accumulator into a run summary. */
#include "output/report/run_summary.h"

#define SAMPLED "sampled; "

static void note_cpu(void *context, const struct row *before, const struct row *now)
{
    struct run_summary *run = context;
    double last_cpu = now && run_summary_number(run, "processes", "cpu_percent", now) > 0
                          ? run_summary_number(run, "processes", "last_cpu", now)
                          : NAN;
    if (!(last_cpu >= 0 && last_cpu <= INT32_MAX))
        return;
    int cpu = (int)last_cpu;
    size_t at = vector_lower_bound(&run->cpus_seen, &cpu, compare_ints);
    if (at == run->cpus_seen.count || run->cpus_seen.items[at] != cpu)
        vector_insert(&run->cpus_seen, at, cpu);
}

void run_summary_processes(struct run_summary *run, double use[MEASURES])
{
    const struct table *processes = snapshot_table(run->last, "processes");
    const struct table *tcp = snapshot_table(run->last, "process_tcp");
    if (!processes)
        return;
    table_diff(run->previous ? snapshot_table(run->previous, "processes") : NULL, processes,
               note_cpu, run);

    struct sample_usage latest = accumulator_latest_usage(run->accumulator);
    double seconds = run_summary_new_seconds(run, "processes");
    use[USE_CPU] = fmax(latest.amounts[FLOW_CPU], 0) / 1e7 / seconds;
    use[USE_MEMORY] = latest.memory;
    use[USE_READ] = latest.amounts[FLOW_READ] / seconds;
    use[USE_WRITE] = latest.amounts[FLOW_WRITTEN] / seconds;

    seconds = run_summary_new_seconds(run, "process_tcp");
    if (seconds > 0 && !table_reason(tcp, WHOLE_TABLE))
        use[USE_RECEIVE] = use[USE_TRANSMIT] = 0;
    add_known(&use[USE_RECEIVE], latest.amounts[FLOW_RECEIVED] / seconds);
    add_known(&use[USE_TRANSMIT], latest.amounts[FLOW_SENT] / seconds);
}

static struct process_use use_of(const struct run_summary *run, const struct row *usage)
{
    const struct snapshot *result = run->results[BY_PROCESSES];
#define USED(name) value_or(run_summary_total(result, "usage", name, usage->key), NAN)
#define OWN(name) run_summary_total(result, "processes", name, usage->key)
    struct process_use use = {
        .key = usage->key,
        .name = OWN("name").text,
        .title = row_text(usage, USAGE_NAME),
        .command = row_text(usage, USAGE_COMMAND),
        .user = row_text(usage, USAGE_USER),
        .cpu_seconds = USED("cpu_seconds"),
        .read = USED("read_bytes"),
        .written = USED("written_bytes"),
        .peak_rss = USED("peak_memory_bytes"),
        .exit_status = value_or(OWN("exit_status"), NAN),
        .first_at = fmax(run->period->clock - value_or(OWN("age_seconds"), NAN), 0),
        .last_at = run->period->clock - value_or(OWN("ended"), 0),
        .mean_sizes = {NAN, USED("mean_memory_bytes"), NAN},
    };
    if (row_has(usage, USAGE_MEAN_MEMORY)) {
        use.mean_sizes[SIZE_VIRTUAL] = value_or(OWN("virtual_bytes"), NAN);
        use.mean_sizes[SIZE_SHARED] = value_or(OWN("shared_bytes"), NAN);
    }
#undef USED
#undef OWN
    return use;
}

void run_summary_list_processes(struct run_summary *run)
{
    const struct table *processes = snapshot_table(run->totals, "processes");
    vector_each(usage, &snapshot_table(run->results[BY_PROCESSES], usage_spec.name)->rows) {
        if (table_find(processes, (*usage)->key))
            vector_push(&run->processes, use_of(run, *usage));
        run->too_many_processes |=
            !row_has(*usage, USAGE_PID) && equals(row_string(*usage, USAGE_NAME), OTHERS_NAME);
    }
}

void run_summary_find_peak(struct run_summary *run)
{
    bool of_cgroups = run->subject == OF_CGROUPS;
    const struct table *usage =
        snapshot_table(run->results[of_cgroups ? BY_CONTAINERS : BY_NOTHING], usage_spec.name);
    double mark = run_summary_job_total(run, "largest_rss_bytes");
    for (size_t i = 0; run->subject != OF_MACHINE && i < usage->rows.count; i++)
        if (row_has(usage->rows.items[i], USAGE_PEAK_MEMORY))
            mark = fmax(mark, (double)row_number(usage->rows.items[i], USAGE_PEAK_MEMORY));

    double sampled = run->series[USE_MEMORY].peak;
    bool is_confirmed = usage->rows.count == 1 &&
                        row_has(usage->rows.items[0], USAGE_PEAK_SAMPLED) &&
                        !row_number(usage->rows.items[0], USAGE_PEAK_SAMPLED);
    const struct missing_reason *lacks_pss = table_reason(usage, USAGE_PEAK_MEMORY);
    run->peak_memory = fmax(sampled, mark);
    if (run->subject == OF_MACHINE)
        run->peak_caveat = SAMPLED "excludes the page cache";
    else if (is_confirmed)
        run->peak_caveat = "from the kernel's high-water mark";
    else if (mark > sampled)
        run->peak_caveat =
            "at least this much: no sample was as high as the kernel's high-water mark";
    else if (of_cgroups)
        run->peak_caveat = SAMPLED "the working set";
    else if (lacks_pss && lacks_pss->column != WHOLE_TABLE)
        run->peak_caveat = SAMPLED "summed RSS, so shared pages count for each process";
    else
        run->peak_caveat = SAMPLED "shared pages count once";
}
