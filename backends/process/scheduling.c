/*
 * The `process_scheduling` table, which says why a process waits for a CPU. It is for the rules of
 * findings, and has a row only for a process that waited long or ran many threads in this interval.
 */
#include "backends/process/collector.h"
#include "util/cpu_list.h"

#define MANY_THREADS 4
#define LONG_WAIT_SHARE 10 /* one part in this many of the interval */

enum {
    ACTIVE_THREADS,
    PINNED_CPUS, /* its main thread's affinity, such as "0-3,8", unless that has every CPU */
    PINNED_CPU_COUNT,
};

static const struct column columns[] = {
    [ACTIVE_THREADS] = {"active_threads", "ACTIVE", KIND_GAUGE, .flags = COLUMN_INTERNAL},
    [PINNED_CPUS] = {"pinned_cpus", "PINNED", KIND_TEXT, .flags = COLUMN_INTERNAL,
                     .holds = HOLDS_NAME},
    [PINNED_CPU_COUNT] = {"pinned_cpu_count", "PINNED", KIND_GAUGE, .flags = COLUMN_INTERNAL},
};

const struct table_spec process_scheduling_spec = {
    .name = "process_scheduling",
    .extends = "processes",
    COLUMNS(columns),
};

static void set_affinity(struct row *row, int pid, int64_t cpu_count)
{
    struct cpu_list cpus;
    if (sched_getaffinity(pid, sizeof cpus.sets, cpus.sets) < 0)
        return;
    int count = cpu_list_count(&cpus);
    if (count >= cpu_count)
        return;
    struct buffer list = {0};
    cpu_list_write(&cpus, &list);
    row_set_string(row, PINNED_CPUS, list.bytes);
    row_set(row, PINNED_CPU_COUNT, count);
    buffer_free(&list);
}

void note_scheduling(const struct collector *collector, const struct process *process,
                     uint64_t waited_ns)
{
    int64_t interval_ns = collector->ctx->snapshot->interval_ns, active = 0;
    vector_each(thread, &process->state->thread_totals.threads)
        active += thread->ran;
    if (active < MANY_THREADS && waited_ns <= (uint64_t)interval_ns / LONG_WAIT_SHARE)
        return;
    struct row *row = row_new(&process_scheduling_spec, process->row->key);
    row_set(row, ACTIVE_THREADS, active);
    if (collector->use_clocks)
        set_affinity(row, process_living_thread(process->row), collector->cpu_count);
    sample_take_row(collector->ctx, collector->scheduling, row);
}
