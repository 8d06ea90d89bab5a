/*
 * The `processes` table. Only the processes that have run are reread in every sample.
 *
 * There are three readers. The BPF task iterator reports the processes that have changed. Without
 * it, a process's CPU clock says whether the process has run, at a tenth of the cost of its stat
 * file. Under --sysroot neither is available, and every file of every process is read.
 *
 * Others can change a sleeping process, for example reclaim its memory. So the processes on the
 * screen are checked in every sample, and every other process once in REREAD_PERIOD. Each column's
 * `reread` says which of these reads it needs.
 */
#include "backends/process/collector.h"

#include <unistd.h>

#include "model/value.h"
#include "util/descriptors.h"

#define REREAD_PERIOD (55 * SECOND)
/* If more processes than this have run, each is read only briefly, but once in CATCH_UP_PERIOD. */
#define MANY_RUNNING 64
#define CATCH_UP_PERIOD (10 * SECOND)
#define COMMAND_CATCH_UP_PERIOD (20 * SECOND) /* the iterator leaves out only the command */
#define MAX_KEPT_FILES 4096                   /* each open file holds a page of kernel memory */
#define KEEP_FILES_FOR_SAMPLES 4
#define PREFETCH_DISTANCE 16
#define HIDEPID_PERIOD (30 * SECOND)

static void open_collector(void *memory, const struct sysroot *root)
{
    struct collector *collector = memory;
    collector->use_clocks = root->live && root->own_pids;
    if (collector->use_clocks)
        collector->spare_descriptors =
            MIN(descriptor_share(DESCRIPTORS_PROCESS_FILES), MAX_KEPT_FILES);
    collector->has_io = !root->own_pids || file_exists(root->proc, "self/io");
    collector->has_schedstat = !root->own_pids || file_exists(root->proc, "self/schedstat");
    collector->plan = plan_rereads(&process_spec);
    discovery_open(&collector->discovery);
    exits_open(&collector->exits, root);
}

static void close_collector(void *memory)
{
    struct collector *collector = memory;
    vector_each(process, &collector->processes)
        release_process(collector, process);
    vector_free(&collector->processes);
    vector_free(&collector->exited_processes);
    vector_free(&collector->candidates);
    vector_free(&collector->in_parents_cgroups);
    text_unref(collector->name);
    text_unref(collector->command);
    array_each(state, collector->states)
        text_unref(*state);
    exits_close(&collector->exits);
    discovery_close(&collector->discovery);
    iterator_reader_close(&collector->iterator);
    users_free(&collector->users);
    buffer_free(&collector->text);
}

static void read_clock(struct process *process)
{
    int64_t clock = process_clock_ns(process->pid);
    if (clock < 0)
        process->flags |= GONE;
    else if (clock != process->clock_ns)
        process->flags |= RAN;
    process->clock_ns = clock;
}

/* Busy processes go first, so that their clocks are read closest to the table's timestamp. */
static void read_clocks(struct collector *collector)
{
    vector_each(process, &collector->processes)
        if (process->flags & ACTIVE)
            read_clock(process);
    vector_each(process, &collector->processes)
        if (!(process->flags & ACTIVE))
            read_clock(process);
}

/*
 * Keeps only the candidates that belong to the job. A candidate's parent is usually a known process
 * or has a lower pid. After pids wrap it can have a higher pid, so repeat until nothing is added.
 */
static void filter_to_job(struct collector *collector, int subreaper)
{
    int_vector *candidates = &collector->candidates, members = {0};
    char text[TASK_TEXT_SIZE];
    struct task_stat stat;
    for (size_t known = SIZE_MAX; known != members.count;) {
        known = members.count;
        vector_each(pid, candidates) {
            struct task_files files = {collector->ctx->root->proc, *pid};
            if (find_process(collector, *pid) || ints_contain(&members, *pid) ||
                process_clock_ns(*pid) < 0)
                continue;
            ssize_t length = read_process_file(&files, FILE_STAT, text);
            if (is_shortage(length))
                collector->shortage = (int)length;
            if (length <= 0 || !parse_stat(text, &stat))
                continue;
            if (*pid == subreaper || find_process(collector, stat.ppid) ||
                ints_contain(&members, stat.ppid))
                vector_push(&members, *pid);
        }
    }
    vector_sort(&members, compare_ints);
    vector_swap(candidates, &members);
    vector_free(&members);
}

/* Adds the candidates that may be new processes. Each gets a row when its stat has been read. */
static void add_candidates(struct collector *collector)
{
    __typeof__(collector->processes) *all = &collector->processes, added = {0};
    int own_thread = gettid(); /* the only thread id for which process_clock_ns succeeds */
    size_t at = 0;
    vector_each(pid, &collector->candidates) {
        while (at < all->count && all->items[at].pid < *pid)
            at++;
        struct process *known =
            at < all->count && all->items[at].pid == *pid ? &all->items[at] : NULL;
        if ((known && !(known->flags & GONE)) || (collector->use_clocks && *pid == own_thread))
            continue;
        int64_t clock =
            collector->use_clocks && !collector->iterator.is_open ? process_clock_ns(*pid) : 0;
        if (clock >= 0 && known) {
            known->flags = (known->flags & ~(unsigned)GONE) | RAN;
            known->clock_ns = clock;
        } else if (clock >= 0) {
            vector_push(&added, (struct process){.pid = *pid, .clock_ns = clock});
        }
    }
    size_t old = all->count;
    vector_resize(all, old + added.count);
    for (size_t to = all->count; added.count;) {
        bool take_old = old && all->items[old - 1].pid > added.items[added.count - 1].pid;
        all->items[--to] = take_old ? all->items[--old] : added.items[--added.count];
    }
    vector_free(&added);
}

static void mark_watched(struct collector *collector, const int_vector *pids)
{
    vector_each(pid, pids) {
        struct process *process = find_process(collector, *pid);
        if (process)
            process->flags |= CHECK | WATCHED;
    }
}

static void mark_periodic_checks(struct collector *collector, int64_t elapsed_ns)
{
    round_robin_advance(&collector->round_robin, elapsed_ns, REREAD_PERIOD);
    round_robin_advance(&collector->catch_up_round, elapsed_ns,
                        collector->iterator.is_open ? COMMAND_CATCH_UP_PERIOD : CATCH_UP_PERIOD);
    vector_each(process, &collector->processes) {
        if (round_robin_due(&collector->round_robin, (uint32_t)process->pid))
            process->flags |= REFRESH;
        if (process->flags & READ_IN_PART &&
            (process->flags & WATCHED ||
             round_robin_due(&collector->catch_up_round, (uint32_t)process->pid)))
            process->flags |= CATCH_UP;
    }
}

/* The first screen must not wait: it gets every stat file, and other files as time allows. */
static bool startup_budget_spent(const struct collector *collector)
{
    return collector->sample_number <= STARTUP_SAMPLES && monotonic_ns() >= collector->deadline_ns;
}

static enum depth running_depth(unsigned flags, size_t running)
{
    if (flags & REFRESH)
        return READ_FULLY;
    bool is_brief = running > MANY_RUNNING && !(flags & (WATCHED | CATCH_UP | UNSETTLED));
    return is_brief ? READ_BRIEFLY : READ_RUNNING;
}

static void read_due(struct collector *collector)
{
    size_t running = 0;
    vector_each(process, &collector->processes)
        running += (process->flags & RAN) != 0;
    thread_turns_advance(&collector->thread_turns, collector->ctx->request->interval_ns);
    bool reads_always = collector->plan.due[READ_ALWAYS] != 0;
    vector_each(process, &collector->processes) {
        unsigned flags = process->flags;
        if (flags & GONE || !process->row)
            continue;
        if (!collector->iterator.is_open && (flags & WATCHED || (flags & RAN && flags & ACTIVE)))
            keep_files(collector, process, true);
        if (flags & INCOMPLETE && (flags & RAN || !collector->use_clocks) &&
            startup_budget_spent(collector))
            read_process(collector, process, READ_STAT_ONLY);
        else if (!collector->use_clocks)
            read_process(collector, process, READ_FULLY);
        else if (flags & (RAN | FORCE_REREAD | CATCH_UP))
            read_process(collector, process, running_depth(flags, running));
        else if (flags & (CHECK | REFRESH) &&
                 !(flags & INCOMPLETE && startup_budget_spent(collector)))
            read_process(collector, process, READ_PERIODIC);
        else if (reads_always && !(flags & INCOMPLETE))
            read_process(collector, process, READ_ALWAYS);
    }
}

/*
 * Most rows of the first screen are incomplete, and are soon replaced. If they lie together in
 * memory, that memory can then be returned to the kernel.
 */
static void reserve_first_rows(struct collector *collector)
{
    for (size_t i = 0; i < collector->processes.count; i++)
        vector_push(&collector->blank_rows, row_new(&process_spec, (struct key){0}));
}

static void read_new_processes(struct collector *collector)
{
    bool in_time = true;
    if (collector->sample_number == 1)
        reserve_first_rows(collector);
    vector_each(process, &collector->processes) {
        if (process->flags & GONE || (process->row && !(process->flags & INCOMPLETE)))
            continue;
        in_time = in_time && monotonic_ns() < collector->deadline_ns;
        if (in_time && process->flags & LACKS_ONLY_COMMAND)
            read_process_command(collector, process);
        else if (in_time || (!process->row && collector->sample_number > STARTUP_SAMPLES))
            read_process(collector, process, READ_FULLY);
        else if (!process->row)
            read_process(collector, process, READ_STAT_ONLY);
    }
    vector_each(unused, &collector->blank_rows)
        row_unref(*unused);
    vector_free(&collector->blank_rows);
}

/* When a parent ends, its children get a new ppid without running, so they must be reread. */
static void check_orphans(struct collector *collector)
{
    int_vector ended = {0};
    vector_each(process, &collector->processes)
        if (process->row &&
            (process->flags & GONE || (process->flags & ZOMBIE && process->flags & RAN)))
            vector_push(&ended, process->pid);
    if (ended.count)
        vector_each(process, &collector->processes)
            if (process->row && !(process->flags & GONE) &&
                vector_search(&ended, &process->ppid, compare_ints))
                read_process(collector, process, READ_PERIODIC);
    vector_free(&ended);
}

static void remove_gone(struct collector *collector)
{
    size_t kept = 0;
    vector_each(process, &collector->processes) {
        if (process->flags & GONE)
            release_process(collector, process);
        else
            collector->processes.items[kept++] = *process;
    }
    collector->processes.count = kept;
}

static void set_missing_reasons(const struct collector *collector, struct table *table,
                                unsigned flags)
{
    if (!collector->has_schedstat)
        table_set_missing(table, PROCESS_WAIT, REASON_UNSUPPORTED,
                          "the kernel was built without CONFIG_SCHED_INFO");
    if (!collector->has_io)
        for (int column = PROCESS_READ; column <= PROCESS_EXITED_WRITE; column++)
            table_set_missing(table, column, REASON_UNSUPPORTED,
                              "the kernel was built without CONFIG_TASK_IO_ACCOUNTING");
    if (flags & IO_DENIED)
        table_set_reason(table, PROCESS_READ, PROCESS_EXITED_WRITE, process_denied_reason());
    if (flags & INCOMPLETE)
        table_set_missing(table, PROCESS_COMMAND, REASON_PENDING, "still being read");
    if (collector->shortage)
        table_set_unreadable(table, WHOLE_TABLE, WHOLE_TABLE, "proc", collector->shortage);
    table_set_reason(table, WHOLE_TABLE, WHOLE_TABLE, &collector->hidepid);
    /* Most rows have no `blocked_in`, and the whole table's reason is not the cause of that. */
    if (table_reason(table, WHOLE_TABLE))
        table_set_missing(table, PROCESS_BLOCKED_IN, REASON_NOT_REQUESTED, "%s",
                          process_spec.columns[PROCESS_BLOCKED_IN].absent);
}

static void describe_reader(const struct collector *collector, struct row *counts)
{
    char text[2 * SENTENCE_SIZE];
    if (collector->iterator.is_open)
        FORMAT(text, "the BPF task iterator");
    else if (collector->use_clocks)
        FORMAT(text, "CPU clocks and /proc; the BPF task iterator is not used: %s",
               collector->iterator.reason.sentence);
    else
        FORMAT(text, "every file of every process");
    row_set_string(counts, COUNT_READER, text);
}

static void publish(struct collector *collector, struct table *table)
{
    size_t count = collector->processes.count;
    int64_t zombies = 0;
    unsigned any_flags = 0;
    struct row **last = collector->exits.last_rows.items;
    size_t last_count = collector->exits.last_rows.count, placed = 0;
    vector_reserve(&table->rows, count + last_count);
    for (size_t i = 0; i < count; i++) {
        struct process *process = &collector->processes.items[i];
        if (i + PREFETCH_DISTANCE < count)
            __builtin_prefetch(process[PREFETCH_DISTANCE].row, 1);
        while (placed < last_count && last[placed]->key.id < (uint64_t)process->pid)
            vector_push(&table->rows, last[placed++]);
        table_share_next(table, process->row);
        any_flags |= process->flags;
        zombies += (process->flags & ZOMBIE) != 0;

        if (process->flags & KEEPS_FILES &&
            collector->sample_number - process->state->read_sample >= KEEP_FILES_FOR_SAMPLES)
            keep_files(collector, process, false);
        unsigned active = process->flags & RAN ? ACTIVE : 0;
        process->flags = (process->flags & ~(unsigned)(THIS_SAMPLE | ACTIVE)) | active;
    }
    while (placed < last_count)
        vector_push(&table->rows, last[placed++]);
    collector->exits.last_rows.count = 0;
    set_missing_reasons(collector, table, any_flags);

    struct table *totals = sample_begin(collector->ctx, &process_count_spec);
    struct row *counts = table_add(totals, (struct key){0});
    describe_reader(collector, counts);
    if (collector->ctx->collect->targets_only) {
        for (int column = COUNT_PROCESSES; column <= COUNT_ZOMBIES; column++)
            table_set_missing(totals, column, REASON_NOT_REQUESTED,
                              "at this short interval, hwtop reads only the chosen processes");
        return;
    }
    row_set(counts, COUNT_PROCESSES, (int64_t)count);
    row_set(counts, COUNT_ZOMBIES, zombies);
}

/* Finds the processes that have run, ended or started, by their CPU clocks. */
static void find_changes_in_proc(struct collector *collector, struct table *table)
{
    const struct sample_context *ctx = collector->ctx;
    if (collector->use_clocks)
        read_clocks(collector);
    int result =
        discover(&collector->discovery, ctx, collector->processes.count, &collector->candidates);
    if (result < 0)
        table_set_unreadable(table, WHOLE_TABLE, WHOLE_TABLE, "proc", result);
    collector->shortage = is_shortage(result) ? result : 0;
    if (!collector->processes.count)
        table->time_ns = monotonic_ns(); /* the first clocks are read after the listing */
    if (ctx->collect->targets_only && ctx->collect->job)
        filter_to_job(collector, ctx->collect->job->subreaper);
    add_candidates(collector);
}

/* Some kernels leave a process out of the iterator although /proc has it. It is read from /proc. */
static void add_listed_processes(struct collector *collector)
{
    const struct sample_context *ctx = collector->ctx;
    if (sample_due(ctx, &collector->discovery.listed_ns, MAX_LISTING_PERIOD) &&
        directory_numbers(ctx->root->proc, ".", "", &collector->candidates) == 0)
        add_candidates(collector);
}

static void find_changes(struct collector *collector, struct table *table)
{
    if (collector->iterator.is_open)
        run_pass(collector);
    if (!collector->iterator.is_open) {
        find_changes_in_proc(collector, table);
        return;
    }
    collector->shortage = 0;
    add_candidates(collector);
    add_listed_processes(collector);
    mark_from_pass(collector);
    if (collector->sample_number == 1)
        collector->ctx->in_parents_cgroups = &collector->in_parents_cgroups;
}

static void sample_processes(void *memory, struct sample_context *ctx)
{
    struct collector *collector = memory;
    collector->ctx = ctx;
    collector->sample_number++;
    collector->memory_bytes = (int64_t)system_value(ctx->snapshot, "memory_total_bytes").number;
    collector->cpu_count = (int64_t)system_value(ctx->snapshot, "cpu_count").number;
    collector->scheduling = sample_begin(ctx, &process_scheduling_spec);
    collector->swap_in_use = value_or(system_value(ctx->snapshot, "swap_used_bytes"), 1) > 0;
    collector->has_huge_pages = value_or(system_value(ctx->snapshot, "huge_pages_bytes"), 0) > 0;

    if (sample_due(ctx, &collector->hidepid_checked_ns, HIDEPID_PERIOD))
        hidepid_check(ctx->root, &collector->hidepid);

    choose_reader(collector);
    mark_watched(collector, &ctx->request->watched);
    mark_watched(collector, &ctx->request->focus);
    mark_periodic_checks(collector, ctx->snapshot->interval_ns);

    struct table *table = sample_begin(ctx, &process_spec);
    find_changes(collector, table);
    collector->deadline_ns = monotonic_ns() + ctx->budget_ns;
    find_blocked_threads(collector);
    read_due(collector);
    read_new_processes(collector);
    timed_calls_finish(ctx->timed_calls);
    check_orphans(collector);
    timed_calls_finish(ctx->timed_calls);
    finish_pass(&collector->iterator);

    apply_exit_records(collector, table);
    remove_gone(collector);
    account_reaped_children(collector);
    publish(collector, table);
    collector->discovery.missed_some = collector->shortage || collector->iterator.is_open;
}

const struct backend process_backend = {
    .tables = {&process_spec, &process_count_spec, &process_scheduling_spec},
    .state_size = sizeof(struct collector),
    .open = open_collector,
    .sample = sample_processes,
    .close = close_collector,
};
