/*
 * Gives a last row, in state X, to each process that ended since the previous sample, even if no
 * sample saw it alive. The usage in such a row is subtracted from the parent's exited-children
 * columns (child_accounting.c), so it counts once. Usage that is in no row stays with the parent.
 */
#include <signal.h>
#include <sys/wait.h>

#include "backends/process/collector.h"
#include "util/units.h"

#define MAX_SHORT_LIVED_ROWS 1000
#define KTHREADD 2
#define START_SLACK (10 * MILLISECOND)

void exits_open(struct exits *exits, const struct sysroot *root)
{
    exits->listener = taskstats_listen(root, &exits->reason);
}

void exits_close(struct exits *exits)
{
    taskstats_close(exits->listener);
    vector_free(&exits->exiting);
    vector_free(&exits->unmatched);
    vector_free(&exits->last_rows);
}

const char *signal_name(char out[NUMBER_SIZE], int signal)
{
#define NAMED(signal) [signal] = #signal
    static const char *const names[NSIG] = {
        NAMED(SIGHUP),  NAMED(SIGINT),  NAMED(SIGQUIT), NAMED(SIGILL),    NAMED(SIGTRAP),
        NAMED(SIGABRT), NAMED(SIGBUS),  NAMED(SIGFPE),  NAMED(SIGKILL),   NAMED(SIGUSR1),
        NAMED(SIGSEGV), NAMED(SIGUSR2), NAMED(SIGPIPE), NAMED(SIGALRM),   NAMED(SIGTERM),
        NAMED(SIGXCPU), NAMED(SIGXFSZ), NAMED(SIGPROF), NAMED(SIGVTALRM), NAMED(SIGIO),
        NAMED(SIGPWR),  NAMED(SIGSYS)};
    return signal < NSIG && names[signal] ? names[signal]
                                          : format_into(out, NUMBER_SIZE, "SIG%d", signal);
}

static void set_exit_cells(struct row *row, const struct exit_record *sum)
{
    int status = sum->status;
    int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    char name[NUMBER_SIZE];
    row_set(row, PROCESS_END, sum->end_ns);
    if (sum->peak_rss)
        row_set_counter(row, PROCESS_PEAK_AT_EXIT, sum->peak_rss);
    row_set(row, PROCESS_EXIT_STATUS, signal ? 128 + signal : WEXITSTATUS(status));
    row_set_string(row, PROCESS_EXIT_SIGNAL, signal ? signal_name(name, signal) : NULL);
}

static void raise_to(struct row *row, int column, uint64_t total, uint64_t *shown)
{
    uint64_t more = row_has(row, column) ? rise(row_counter(row, column), total) : 0;
    if (more)
        row_add(row, column, more);
    if (shown)
        *shown += more;
}

/* The sums lack threads that exited before hwtop started, so they may never lower a counter. */
static void finish_row(struct row *row, const struct exit_usage *usage, struct usage *shown)
{
    raise_to(row, PROCESS_CPU, usage->cpu_ns, &shown->of[USAGE_CPU_NS]);
    raise_to(row, PROCESS_READ, usage->read, &shown->of[USAGE_READ]);
    raise_to(row, PROCESS_WRITE, usage->written, &shown->of[USAGE_WRITTEN]);
    raise_to(row, PROCESS_WAIT, usage->wait_ns, NULL);
    raise_to(row, PROCESS_MINOR_FAULTS, usage->minor_faults, NULL);
    raise_to(row, PROCESS_MAJOR_FAULTS, usage->major_faults, NULL);
    row_set_string(row, PROCESS_STATE, "X");
    static const int forgotten[] = {PROCESS_BLOCKED_IN, PROCESS_BLOCKED_THREAD,
                                    PROCESS_LIVING_THREAD, PROCESS_HUGE_PAGES};
    array_each(column, forgotten)
        row_unset(row, *column);
    static const int released[] = {PROCESS_THREADS,      PROCESS_RSS,     PROCESS_SHARED,
                                   PROCESS_MEMORY_SHARE, PROCESS_VIRTUAL, PROCESS_SWAP,
                                   PROCESS_STALE};
    array_each(column, released)
        row_set(row, *column, 0);
}

/* A process that is still in /proc, exiting or as a zombie, only gets its exit status. */
static void apply_to_known_process(struct collector *collector, struct process *process,
                                   const struct exit_record *sum)
{
    struct row *row = row_edit(&process->row);
    set_exit_cells(row, sum);
    if (!(process->flags & GONE))
        return;
    if (sum->tid == process->pid && !row_number(row, PROCESS_KERNEL_THREAD) &&
        !equals(row_string(row, PROCESS_NAME),
                sum->name)) { /* it called exec after its last read */
        row_set_string(row, PROCESS_NAME, sum->name);
        row_copy_cell(row, PROCESS_COMMAND, row, PROCESS_NAME);
        row_copy_cell(row, PROCESS_TITLE, row, PROCESS_NAME);
    }
    /* With REPORTED_TO_PARENT, the parent's row has already shown this last usage. */
    finish_row(row, process->flags & REPORTED_TO_PARENT ? &(struct exit_usage){0} : &sum->usage,
               &process->state->last_usage);
    vector_push(&collector->exits.last_rows, row_ref(row));
}

/* The process that a record belongs to. NULL if the pid now belongs to a different process. */
static struct process *process_of(const struct collector *collector, int pid,
                                  const struct exit_record *sum)
{
    struct process *process = find_process(collector, pid);
    return process && process->row && !row_has(process->row, PROCESS_EXIT_STATUS) &&
                   row_number(process->row, PROCESS_START) <= sum->end_ns
               ? process
               : NULL;
}

static void add_thread(struct exiting_process *exiting, const struct exit_record *record)
{
    struct exit_record earlier = exiting->sum, *sum = &exiting->sum;
    *sum = *record;
    sum->usage.cpu_ns += earlier.usage.cpu_ns;
    sum->usage.wait_ns += earlier.usage.wait_ns;
    sum->usage.read += earlier.usage.read;
    sum->usage.written += earlier.usage.written;
    sum->usage.minor_faults += earlier.usage.minor_faults;
    sum->usage.major_faults += earlier.usage.major_faults;
    sum->peak_rss = MAX(sum->peak_rss, earlier.peak_rss);
    if (exiting->has_name && record->tid != record->pid)
        memcpy(sum->name, earlier.name, sizeof sum->name);
    exiting->has_name |= record->tid == record->pid;
}

static void take_record(struct collector *collector, const struct exit_record *record)
{
    struct exits *exits = &collector->exits;
    if (!record->pid) { /* an old kernel: only the main thread of a known process can be matched */
        struct process *process = process_of(collector, record->tid, record);
        if (process && (record->status || process->flags & (GONE | ZOMBIE)))
            apply_to_known_process(collector, process, record);
        reason_set(
            &exits->reason, REASON_OLD_KERNEL,
            "before Linux 5.19, exit records cover only processes that appeared in a sample");
        return;
    }
    size_t at = vector_lower_bound(&exits->exiting, &record->pid, compare_ints);
    if (at == exits->exiting.count || exits->exiting.items[at].pid != record->pid)
        vector_insert(&exits->exiting, at, (struct exiting_process){record->pid});
    struct exiting_process *exiting = &exits->exiting.items[at];
    exiting->last_record_sample = collector->sample_number;
    add_thread(exiting, record);
    if (record->is_last) {
        vector_push(&exits->unmatched, exiting->sum);
        vector_remove(&exits->exiting, at);
    }
}

static void add_short_lived_row(struct collector *collector, const struct exit_record *sum)
{
    static const int counters[] = {PROCESS_CPU,          PROCESS_EXITED_CPU,  PROCESS_MINOR_FAULTS,
                                   PROCESS_MAJOR_FAULTS, PROCESS_READ,        PROCESS_WRITE,
                                   PROCESS_EXITED_READ,  PROCESS_EXITED_WRITE};
    const struct sample_context *ctx = collector->ctx;
    struct row *row = *vector_push(
        &collector->exits.last_rows,
        row_new(&process_spec,
                (struct key){(uint64_t)sum->pid, (uint64_t)(sum->start_ns / ctx->root->tick_ns)}));
    row_set(row, PROCESS_PID, sum->pid);
    row_set(row, PROCESS_PPID, sum->ppid);
    row_set(row, PROCESS_UID, sum->uid);
    row_set_text(row, PROCESS_USER, users_name(&collector->users, ctx, sum->uid, &(bool){false}));
    row_set(row, PROCESS_NICE, sum->nice);
    row_set(row, PROCESS_START, sum->start_ns);
    row_set(row, PROCESS_KERNEL_THREAD, sum->ppid == KTHREADD);
    row_set_string(row, PROCESS_NAME, sum->name);
    row_copy_cell(row, PROCESS_COMMAND, row, PROCESS_NAME);
    row_copy_cell(row, PROCESS_TITLE, row, PROCESS_NAME);
    array_each(column, counters)
        if (collector->has_io || *column < PROCESS_READ)
            row_set(row, *column, 0);
    if (sum->has_wait)
        row_set(row, PROCESS_WAIT, 0);
    set_exit_cells(row, sum);
    finish_row(
        row, &sum->usage,
        &vector_push(&collector->exited_processes, (struct exited_process){sum->pid, sum->ppid})
             ->last_usage);
}

static int compare_by_importance(const void *left, const void *right)
{
    const struct exit_record *a = left, *b = right;
    int by_signal = COMPARE(WIFSIGNALED(b->status), WIFSIGNALED(a->status));
    return by_signal ? by_signal : COMPARE(b->usage.cpu_ns, a->usage.cpu_ns);
}

/*
 * Applies each record to its known process. Of the other records, those whose process may be a
 * zombie in the next sample stay in `unmatched`, and those of short-lived processes go to `gone`.
 */
static void match_records(struct collector *collector, exit_records *gone)
{
    struct exits *exits = &collector->exits;
    const struct table *earlier = sample_earlier(collector->ctx, &process_spec);
    size_t waiting = 0;
    vector_each(sum, &exits->unmatched) {
        struct process *process = process_of(collector, sum->pid, sum);
        const struct process *other = find_process(collector, sum->pid);
        if (process)
            apply_to_known_process(collector, process, sum);
        else if (!earlier || sum->start_ns < earlier->uptime_ns - START_SLACK ||
                 (other && other->row))
            continue;
        else if (process_clock_ns(sum->pid) >= 0)
            exits->unmatched.items[waiting++] = *sum;
        else
            vector_push(gone, *sum);
    }
    exits->unmatched.count = waiting;
}

/* Without this, a process whose last record was lost would stay in `exiting` for ever. */
static void drop_unfinished(struct collector *collector)
{
    struct exits *exits = &collector->exits;
    size_t kept = 0;
    vector_each(exiting, &exits->exiting)
        if (exiting->last_record_sample == collector->sample_number ||
            find_process(collector, exiting->pid))
            exits->exiting.items[kept++] = *exiting;
    exits->exiting.count = kept;
}

void apply_exit_records(struct collector *collector, struct table *table)
{
    struct exits *exits = &collector->exits;
    exit_records records = {0};
    if (exits->listener && taskstats_take(exits->listener, &records) < 0)
        table_set_missing(table, WHOLE_TABLE, REASON_LIMIT,
                          "some exit records were lost; those processes count under their parents");
    vector_each(record, &records)
        take_record(collector, record);
    table_set_reason(table, PROCESS_EXIT_STATUS, PROCESS_EXIT_SIGNAL, &exits->reason);

    records.count = 0;
    match_records(collector, &records);
    if (records.count > MAX_SHORT_LIVED_ROWS) {
        table_set_missing(
            table, WHOLE_TABLE, REASON_LIMIT,
            "of %zu short-lived processes the %d busiest are listed; the rest count under "
            "their parents",
            records.count, MAX_SHORT_LIVED_ROWS);
        vector_sort(&records, compare_by_importance);
    }
    int_vector listed = {0};
    for (size_t i = 0; i < records.count; i++) {
        const struct exit_record *sum = &records.items[i];
        if (i < MAX_SHORT_LIVED_ROWS && !ints_contain(&listed, sum->pid)) {
            add_short_lived_row(collector, sum);
            vector_push(&listed, sum->pid);
        } else { /* it has no row, but it links its children to its parent */
            vector_push(&collector->exited_processes, (struct exited_process){sum->pid, sum->ppid});
        }
    }
    vector_sort(&exits->last_rows, compare_rows);
    drop_unfinished(collector);
    vector_free(&listed);
    vector_free(&records);
}
