/*
 * Writes summaries of the whole run as CSV. A file that msprof also has uses msprof's name and
 * columns.
 */
#include "output/printer.h"
#include "output/report/report.h"

#define KB 1024.0
#define HOUR 3600.0

static void add_number(struct buffer *out, double number, int decimals)
{
    char text[NUMBER_SIZE];
    buffer_printf(out, ",%s", isfinite(number) ? format_exact(text, number, decimals) : "N/A");
}

static void add_text(struct buffer *out, const struct text *text)
{
    buffer_add_char(out, ',');
    csv_string(out, text_or(text, ""));
}

static void write_one_row(struct buffer *out, const char *header, const double *numbers,
                          size_t count)
{
    buffer_printf(out, "Device_id,%s\nhost%s", header,
                  starts_with(header, "Cpu Type") ? ",host" : "");
    for (size_t i = 0; i < count; i++)
        add_number(out, numbers[i], 3);
    buffer_add_char(out, '\n');
}

#define ONE_ROW(out, header, ...)                             \
    write_one_row(out, header, (const double[]){__VA_ARGS__}, \
                  COUNT_OF(((const double[]){__VA_ARGS__})))

static double of_machine(const struct run_summary *run, const char *name)
{
    return run_summary_number(run, "system", name, ONLY_ROW);
}

static double machine_mean(const struct run_summary *run, const char *name)
{
    return value_or(run_summary_total(run->totals, "system", name, (struct key){0}), NAN);
}

static double peak_kb(const struct run_summary *run, enum measure measure)
{
    return run->series[measure].peak / KB;
}

#define TARGET_UTILIZATION 0.8

/* Returns the capacity that leaves 20% free in all but the highest 2% of the samples. */
static double recommended_kb(const struct run_summary *run, enum measure measure)
{
    return run_summary_percentile(run, measure, 0.98) / TARGET_UTILIZATION / KB;
}

/*
 * hwtop sees only the CPUs that main threads ran on, so the busiest second gives a lower bound for
 * the occupied CPUs.
 */
static void host_cpu_usage(const struct run_summary *run, struct buffer *out)
{
    double all = of_machine(run, "cpu_count");
    double needed =
        fmin(fmax(ceil(run->busiest_second / 100 - 0.05), run->busiest_second > 0), all);
    ONE_ROW(out, "Total Cpu Numbers,Occupied Cpu Numbers,Recommend Cpu Numbers", all,
            fmax((double)run->cpus_seen.count, needed), needed);
}

static void host_mem_usage(const struct run_summary *run, struct buffer *out)
{
    double peak = run->peak_memory / KB;
    double recommended = recommended_kb(run, USE_MEMORY); /* 0 if no sample saw the job running */
    ONE_ROW(out, "Total Memory(KB),Peak Used Memory(KB),Recommend Memory(KB)",
            of_machine(run, "memory_total_bytes") / KB, peak,
            recommended > 0 ? recommended : peak / TARGET_UTILIZATION);
}

static void host_disk_usage(const struct run_summary *run, struct buffer *out)
{
    ONE_ROW(out,
            "Peak Disk Read(KB/s),Recommend Disk Read(KB/s),Peak Disk Write(KB/s),Recommend Disk "
            "Write(KB/s)",
            peak_kb(run, USE_READ), recommended_kb(run, USE_READ), peak_kb(run, USE_WRITE),
            recommended_kb(run, USE_WRITE));
}

static void host_network_usage(const struct run_summary *run, struct buffer *out)
{
    ONE_ROW(out, "Netcard Speed(KB/s),Peak Used Speed(KB/s),Recommend Speed(KB/s)",
            run->link_speed / KB, peak_kb(run, MACHINE_LINKS), recommended_kb(run, MACHINE_LINKS));
}

static void cpu_usage(const struct run_summary *run, struct buffer *out)
{
    double waiting = machine_mean(run, "cpu_iowait_percent"),
           soft = machine_mean(run, "cpu_softirq_percent");
    ONE_ROW(out, "Cpu Type,User(%),Sys(%),IoWait(%),Irq(%),Soft(%),Idle(%)",
            fabs(machine_mean(run, "cpu_user_percent") - machine_mean(run, "cpu_nice_percent")),
            machine_mean(run, "cpu_system_percent"), waiting,
            fabs(machine_mean(run, "cpu_irq_percent") - soft), soft,
            fabs(100 - machine_mean(run, "cpu_percent") - waiting));
}

static void sys_mem(const struct run_summary *run, struct buffer *out)
{
    static const char *const names[] = {
        "memory_total_bytes",      "memory_free_bytes",   "memory_buffers_bytes",
        "memory_page_cache_bytes", "memory_shared_bytes", "memory_commit_limit_bytes",
        "memory_committed_bytes",  "huge_pages",          "huge_pages_free"};
    double means[COUNT_OF(names)];
    for (size_t i = 0; i < COUNT_OF(names); i++)
        means[i] = machine_mean(run, names[i]) / (ends_with(names[i], "_bytes") ? KB : 1);
    write_one_row(out,
                  "Memory Total(kB),Memory Free(kB),Buffers(kB),Cached(kB),Share Memory(kB),Commit "
                  "Limit(kB),Committed AS(kB),Huge Pages Total(pages),Huge Pages Free(pages)",
                  means, COUNT_OF(means));
}

const struct process_use **rank_processes(const struct run_summary *run,
                                          double (*by)(const struct process_use *process))
{
    const struct process_use **ranked = xcalloc(run->processes.count + 1, sizeof(void *));
    sort_vector entries = {0};
    for (uint32_t i = 0; i < run->processes.count; i++) {
        double number = by(&run->processes.items[i]);
        vector_push(&entries,
                    (struct sort_entry){isnan(number) ? 0 : number, .index = i, !isnan(number)});
    }
    sort_entries(&entries, true);
    for (size_t i = 0; i < entries.count; i++)
        ranked[i] = &run->processes.items[entries.items[i].index];
    vector_free(&entries);
    return ranked;
}

double by_cpu(const struct process_use *process)
{
    return process->cpu_seconds;
}

static double by_size(const struct process_use *process)
{
    double sum = NAN;
    array_each(size, process->mean_sizes)
        add_known(&sum, *size);
    return sum;
}

static void begin_process(struct buffer *out, const struct process_use *process)
{
    buffer_printf(out, "host,%llu", (unsigned long long)process->key.id);
    add_text(out, process->name);
}

static void process_cpu_usage(const struct run_summary *run, struct buffer *out)
{
    const struct process_use **ranked = rank_processes(run, by_cpu);
    double available = to_seconds(run->period->covered_ns) * of_machine(run, "cpu_count");
    buffer_add_string(out, "Device_id,PID,Name,CPU(%)\n");
    for (const struct process_use **process = ranked; *process; process++) {
        begin_process(out, *process);
        add_number(out, 100 * (*process)->cpu_seconds / available, 3);
        buffer_add_char(out, '\n');
    }
    free(ranked);
}

static void process_mem(const struct run_summary *run, struct buffer *out)
{
    const struct process_use **ranked = rank_processes(run, by_size);
    double page = of_machine(run, "page_bytes");
    buffer_add_string(out, "Device_id,PID,Name,Size(pages),Resident(pages),Shared(pages)\n");
    for (const struct process_use **process = ranked; *process && !isnan(by_size(*process));
         process++) {
        begin_process(out, *process);
        array_each(size, (*process)->mean_sizes)
            add_number(out, *size / page, 3);
        buffer_add_char(out, '\n');
    }
    free(ranked);
}

/* In hwtop's own files, an unknown value is an empty cell. msprof's files have "N/A". */
static void add_cell(struct buffer *out, double number, int decimals)
{
    if (isnan(number))
        buffer_add_char(out, ',');
    else
        add_number(out, number, decimals);
}

static void accelerator_usage(const struct run_summary *run, struct buffer *out)
{
    if (run->cards.count)
        buffer_add_string(out, "index,bus_id,name,mean_busy_percent,peak_busy_percent,"
                               "peak_memory_bytes,memory_total_bytes,mean_power_watts\n");
    vector_each(card, &run->cards) {
        buffer_printf(out, "%.0f", card->index);
        add_text(out, card->bus_id);
        add_text(out, card->name);
        const double numbers[] = {mean_of(card->busy), card->peak_busy, card->peak_memory,
                                  card->memory_total, mean_of(card->power)};
        array_each(number, numbers)
            add_cell(out, *number, 2);
        buffer_add_char(out, '\n');
    }
}

static void accelerator_hours(const struct run_summary *run, struct buffer *out)
{
    if (run->cards.count)
        buffer_add_string(out, "user,container,hours_held,hours_busy\n");
    vector_each(user, &run->device_users) {
        csv_string(out, text_or(user->user, ""));
        add_text(out, user->container);
        add_cell(out, user->held_seconds / HOUR, 6);
        add_cell(out, user->busy_seconds / HOUR, 6);
        buffer_add_char(out, '\n');
    }
}

const struct report_table report_tables[] = {
    {"host_cpu_usage", host_cpu_usage},
    {"host_mem_usage", host_mem_usage},
    {"host_disk_usage", host_disk_usage},
    {"host_network_usage", host_network_usage},
    {"cpu_usage", cpu_usage},
    {"process_cpu_usage", process_cpu_usage},
    {"sys_mem", sys_mem},
    {"process_mem", process_mem},
    {"accelerator_usage", accelerator_usage},
    {"accelerator_hours", accelerator_hours},
    {0},
};
