/*
 * A pass lists every task, but has figures only for the threads that have changed. So a process's
 * totals are the sum of its threads' baselines, plus what the kernel keeps of its exited threads.
 *
 * A pass is not atomic: a thread that exits during it could count twice, or not at all. So whenever
 * a thread of a process has exited, that process's totals come from /proc for one sample.
 */
#include "backends/process/iterator_reader.h"

#include <unistd.h>

#include "backends/common/capabilities.h"
#include "backends/process/record.h"
#include "model/value.h"
#include "util/old_linux.h"

#define READ_SIZE 32768
#define FEW_TASKS 2000 /* their files take less time to read than the iterator takes to load */

static atomic_bool is_switched_off;

void task_iterator_allow(bool is_allowed)
{
    is_switched_off = !is_allowed;
}

void iterator_reader_close(struct iterator_reader *reader)
{
    if (reader->is_open)
        task_iterator_close(&reader->iterator);
    reader->is_open = false;
    free(reader->request);
    reader->request = NULL;
    vector_free(&reader->entries);
    vector_free(&reader->visits);
}

/* The iterator gives start times as the initial time namespace sees them. */
static bool has_shifted_boot_time(const struct sysroot *root)
{
    char offsets[128];
    return file_read_small(root->proc, "self/timens_offsets", offsets, sizeof offsets) > 0 &&
           strpbrk(offsets, "123456789");
}

/* The capabilities come first, because a seccomp filter may kill a process that calls bpf. */
static bool open_iterator(struct iterator_reader *reader, const struct sysroot *root)
{
    if (!has_capability(CAP_SYS_ADMIN) && !(has_capability(CAP_BPF) && has_capability(CAP_PERFMON)))
        reason_set(&reader->reason, REASON_DENIED, "it needs CAP_BPF and CAP_PERFMON");
    else if (has_shifted_boot_time(root))
        reason_set(&reader->reason, REASON_NAMESPACE, "hwtop runs in a time namespace");
    else
        return task_iterator_open(&reader->iterator, root, &reader->reason);
    return false;
}

/* NULL if the iterator suits this run. */
static const char *why_unwanted(const struct collector *collector)
{
    if (is_switched_off)
        return "the setting task_iterator is off";
    if (collector->ctx->collect->targets_only)
        return "only the chosen processes are read";
    if (!collector->iterator.is_open && collector->sample_number <= STARTUP_SAMPLES &&
        collector->ctx->collect->has_screen &&
        value_or(system_value(collector->ctx->snapshot, "threads"), 0) < FEW_TASKS)
        return "it is loaded after the first screens";
    return collector->hidepid.code != REASON_NONE ? "it would show what hidepid hides" : NULL;
}

void choose_reader(struct collector *collector)
{
    struct iterator_reader *reader = &collector->iterator;
    const char *why = why_unwanted(collector);
    if (!collector->use_clocks)
        return;
    if (why && !reader->has_failed) {
        reason_set(&reader->reason, REASON_DISABLED, "%s", why);
        iterator_reader_close(reader);
    } else if (!reader->is_open && !reader->has_failed) {
        reader->is_open = open_iterator(reader, collector->ctx->root);
        reader->has_failed = !reader->is_open;
        reader->request = reader->is_open ? xcalloc(1, sizeof *reader->request) : NULL;
    }
}

static void want(struct task_request *request, int pid)
{
    request->wanted[(unsigned)pid % WANTED_PID_BITS / 64] |= BIT((unsigned)pid % 64);
}

static int read_entries(struct iterator_reader *reader)
{
    int fd = task_iterator_begin(&reader->iterator, reader->request);
    if (fd < 0)
        return fd;
    ssize_t length;
    reader->entries.count = 0;
    do {
        vector_reserve(&reader->entries, reader->entries.count + READ_SIZE);
        length = read(fd, reader->entries.items + reader->entries.count, READ_SIZE);
        reader->entries.count += (size_t)MAX(length, 0);
    } while (length > 0);
    int result = length < 0 ? -errno : 0;
    close(fd);
    return result;
}

static void *at_offset(const struct iterator_reader *reader, size_t offset)
{
    return offset ? reader->entries.items + offset : NULL;
}

static size_t entry_size(const struct task_entry *entry)
{
    return sizeof *entry + entry->has_thread * sizeof(struct thread_report) +
           entry->has_process * sizeof(struct process_report);
}

// NOLINTBEGIN(bugprone-macro-parentheses): `entry` is a name being declared
#define each_entry(entry, reader)                                           \
    for (struct task_entry *entry = (void *)(reader)->entries.items;        \
         (char *)entry < (reader)->entries.items + (reader)->entries.count; \
         entry = (void *)((char *)entry + entry_size(entry)))
// NOLINTEND(bugprone-macro-parentheses)

static int tid_of(const struct thread_report *report)
{
    return ((const struct task_entry *)report)[-1].tid;
}

void run_pass(struct collector *collector)
{
    struct iterator_reader *reader = &collector->iterator;
    reader->request->pass++;
    memset(reader->request->wanted, 0, sizeof reader->request->wanted);
    vector_each(process, &collector->processes)
        if (process->flags & (CHECK | REFRESH | FORCE_REREAD | CATCH_UP) ||
            (process->flags & (INCOMPLETE | LACKS_ONLY_COMMAND)) == INCOMPLETE)
            want(reader->request, process->pid);

    int result = read_entries(reader);
    if (result < 0) {
        reason_set(&reader->reason, REASON_UNREADABLE, "a pass failed: %s", strerror(-result));
        reader->has_failed = true;
        iterator_reader_close(reader);
        return;
    }
    collector->candidates.count = 0;
    each_entry(entry, reader) if (entry->tid == (int)entry->pid)
        vector_push(&collector->candidates, entry->tid);
}

/* Most entries belong to the same process as the one before, or to the next process. */
static struct process *find_near(const struct collector *collector, struct process *hint, int pid)
{
    const struct process *end = collector->processes.items + collector->processes.count;
    for (struct process *near = hint; near && near < end && near <= hint + 1; near++)
        if (near->pid == pid)
            return near;
    return find_process(collector, pid);
}

static bool has_run(const struct process *process, const struct thread_report *report)
{
    const struct thread_baseline *thread =
        process->state ? vector_search(&process->state->thread_totals.threads,
                                       &(int){tid_of(report)}, compare_ints)
                       : NULL;
    return !thread || thread->times.run_ns != report->counters.run_ns ||
           thread->times.wait_ns != report->wait_ns || thread->state != report->state ||
           thread->minor_faults != report->counters.minor_faults ||
           thread->major_faults != report->counters.major_faults ||
           thread->io.read != report->counters.read_bytes ||
           thread->io.written != report->counters.written_bytes;
}

void mark_from_pass(struct collector *collector)
{
    struct iterator_reader *reader = &collector->iterator;
    vector_resize(&reader->visits, collector->processes.count + 1);
    memset(reader->visits.items, 0, reader->visits.count * sizeof(struct visit));
    struct process *process = NULL;
    each_entry(entry, reader)
    {
        if (!(process = find_near(collector, process, (int)entry->pid)))
            continue;
        struct visit *visit = &reader->visits.items[process - collector->processes.items];
        visit->threads++;
        if (!entry->has_thread)
            continue;
        struct thread_report *report = (void *)(entry + 1);
        report->next = visit->first_thread_report;
        visit->first_thread_report = (uint32_t)((char *)report - reader->entries.items);
        if (entry->has_process && !visit->process_report)
            visit->process_report = visit->first_thread_report + (uint32_t)sizeof *report;
        if (!(process->flags & RAN))
            process->flags |= has_run(process, report) ? RAN : CHECK;
    }

    const struct visit *visit = reader->visits.items;
    vector_each(each, &collector->processes) {
        size_t known = each->flags & THREADED ? each->state->thread_totals.threads.count : 1;
        if (!visit->threads && process_clock_ns(each->pid) < 0)
            each->flags |= GONE;
        else if (visit->threads != known)
            each->flags |= RAN;
        visit++;
    }
}

/* The list of a process's reports has the highest thread id first. */
static void reverse_reports(const struct iterator_reader *reader, struct visit *visit)
{
    uint32_t reversed = 0;
    for (uint32_t at = visit->first_thread_report; at;) {
        struct thread_report *report = at_offset(reader, at);
        uint32_t next = report->next;
        report->next = reversed;
        reversed = at;
        at = next;
    }
    visit->first_thread_report = reversed;
}

static void apply_thread_report(struct thread_baseline *thread, const struct thread_report *report,
                                struct process_record *record)
{
    const struct task_counters *now = &report->counters;
    if (now->run_ns < thread->times.run_ns) /* a new thread has reused this id */
        *thread = (struct thread_baseline){.tid = thread->tid};
    thread->ran |= now->run_ns != thread->times.run_ns;
    record->waited_ns += (int64_t)rise(thread->times.wait_ns, report->wait_ns);
    record->io_by_threads.read += rise(thread->io.read, now->read_bytes);
    record->io_by_threads.written += rise(thread->io.written, now->written_bytes);
    thread->state = report->state;
    thread->times = (struct task_times){now->run_ns, report->wait_ns};
    thread->io = (struct task_io){now->read_bytes, now->written_bytes};
    thread->minor_faults = now->minor_faults;
    thread->major_faults = now->major_faults;
}

static void apply_thread_reports(const struct iterator_reader *reader, struct visit *visit,
                                 struct thread_totals *totals, struct process_record *record)
{
    size_t at = 0;
    record->waited_ns = 0;
    totals->is_partial = false;
    vector_each(thread, &totals->threads)
        thread->ran = false;
    vector_reserve(&totals->threads, MAX(visit->threads, 1));
    reverse_reports(reader, visit);
    for (const struct thread_report *report = at_offset(reader, visit->first_thread_report); report;
         report = at_offset(reader, report->next)) {
        while (at < totals->threads.count && totals->threads.items[at].tid < tid_of(report))
            at++;
        if (at == totals->threads.count || totals->threads.items[at].tid != tid_of(report))
            vector_insert(&totals->threads, at, (struct thread_baseline){.tid = tid_of(report)});
        apply_thread_report(&totals->threads.items[at], report, record);
    }
}

static void drop_exited_threads(struct iterator_reader *reader, struct thread_totals *totals,
                                int pid)
{
    if (!reader->tasks.count)
        each_entry(entry, reader) vector_push(&reader->tasks, *entry);
    size_t kept = 0;
    vector_each(thread, &totals->threads) {
        const struct task_entry *task = vector_search(&reader->tasks, &thread->tid, compare_ints);
        if (task && (int)task->pid == pid)
            totals->threads.items[kept++] = *thread;
    }
    totals->threads.count = kept;
}

/* A kernel worker's name says what it does now, and only /proc puts that together. */
static void read_longer_name(const struct sysroot *root, int pid, struct task_stat *stat)
{
    char path[32], name[sizeof stat->name];
    if (file_read_first_line(root->proc, FORMAT(path, "%d/comm", pid), name, sizeof name) == 0)
        FORMAT(stat->name, "%s", name);
}

static void fill_totals(struct process_read *read, const struct process_report *report)
{
    const struct sysroot *root = read->collector->ctx->root;
    struct process_record *record = &read->record;
    struct task_counters sum = report->exited;
    vector_each(thread, &read->process->state->thread_totals.threads) {
        sum.run_ns += thread->times.run_ns;
        sum.minor_faults += thread->minor_faults;
        sum.major_faults += thread->major_faults;
        sum.read_bytes += thread->io.read;
        sum.written_bytes += thread->io.written;
    }
    uint64_t tick = (uint64_t)root->tick_ns;
    record->stat = (struct task_stat){
        .state = report->state,
        .ppid = report->ppid,
        .kernel_thread = report->is_kernel_thread,
        .exiting = report->is_exiting,
        .priority = report->priority,
        .nice = report->nice,
        .threads = report->threads,
        .last_cpu = report->last_cpu,
        .minor_faults = sum.minor_faults,
        .major_faults = sum.major_faults,
        .reaped_faults = report->reaped_faults,
        .reaped_cpu_ticks = report->reaped_user_ns / tick + report->reaped_system_ns / tick,
        .start_ticks = report->start_ns / tick,
        .virtual_bytes = report->virtual_pages * (uint64_t)root->page_bytes,
        .rss_pages = report->anonymous_pages + report->shared_pages,
    };
    memcpy(record->stat.name, report->name, sizeof report->name);
    if (report->has_longer_name)
        read_longer_name(root, read->process->pid, &record->stat);
    record->cpu_ns = sum.run_ns;
    record->hash = hash_bytes(report, sizeof *report) + sum.run_ns;
    record->living_thread = read->process->pid;
    record->uid = report->uid;
    record->rss_bytes = (int64_t)record->stat.rss_pages * root->page_bytes;
    record->shared_bytes = (int64_t)report->shared_pages * root->page_bytes;
    record->swap_bytes = (int64_t)report->swap_pages * root->page_bytes;
    record->huge_bytes = (int64_t)report->huge_pages * root->page_bytes;
    record->io = (struct task_io){sum.read_bytes, sum.written_bytes};
}

/* Whether the sum over the threads is safe, and the main thread stands for the process. */
static bool take_if_complete(struct process_state *state, const struct process_report *report,
                             uint32_t visited_threads)
{
    if (!report)
        return false;
    uint64_t earlier = state->exited_threads_mark;
    state->exited_threads_mark =
        report->exited.run_ns + report->exited.minor_faults + report->exited.major_faults;
    return state->exited_threads_mark == earlier &&
           state->thread_totals.threads.count == visited_threads && report->state != 'X' &&
           !(report->is_exiting && report->threads > 1);
}

void read_from_pass(struct process_read *read)
{
    struct collector *collector = read->collector;
    struct iterator_reader *reader = &collector->iterator;
    struct process *process = read->process;
    struct visit *visit = &reader->visits.items[process - collector->processes.items];
    const struct process_report *report = at_offset(reader, visit->process_report);
    uint64_t tick = (uint64_t)collector->ctx->root->tick_ns;
    if (report && process->row && process->row->key.generation != report->start_ns / tick)
        release_process(collector, process);

    if (report && report->is_in_parents_cgroups && collector->sample_number == 1)
        vector_push(&collector->in_parents_cgroups, process->pid);

    if (visit->threads) {
        struct thread_totals *totals = &process_state_of(collector, process)->thread_totals;
        apply_thread_reports(reader, visit, totals, &read->record);
        bool is_complete = take_if_complete(process->state, report, visit->threads);
        if (totals->threads.count > visit->threads)
            drop_exited_threads(reader, totals, process->pid);
        if (totals->threads.count == visit->threads)
            read->record.parts = is_complete ? ALL_PARTS : PART_THREADS;
        else /* an earlier report was not taken, so the next pass must repeat it */
            reader->request->salt++;
        *visit = (struct visit){0};
    }
    if (report && read->record.parts == ALL_PARTS) {
        fill_totals(read, report);
        process->clock_ns = (int64_t)read->record.cpu_ns;
    } else {
        int64_t clock = process_clock_ns(process->pid);
        process->clock_ns = clock < 0 ? process->clock_ns : clock;
    }
}

void finish_pass(struct iterator_reader *reader)
{
    vector_free(&reader->tasks);
    if (reader->entries.capacity > 2 * (reader->entries.count + READ_SIZE))
        vector_free(&reader->entries); /* an earlier pass was much larger, as the first one is */
}
