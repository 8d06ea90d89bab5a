/* Makes a process's row from its record, whichever reader has filled that. */
#include <limits.h>

#include "backends/process/record.h"
#include "backends/process/title.h"

#define NEARLY_IDLE_SHARE 1000 /* such a process runs for less than one part in this many */

void keep_files(struct collector *collector, struct process *process, bool keep)
{
    struct process_state *state = process->state;
    bool keeping = process->flags & KEEPS_FILES;
    if (keep && !keeping && state && collector->spare_descriptors) {
        state->kept_files = xresize(NULL, KEPT_FILE_COUNT, sizeof(int));
        for (int file = 0; file < KEPT_FILE_COUNT; file++)
            state->kept_files[file] = -1;
        process->flags |= KEEPS_FILES;
    } else if (!keep && keeping) {
        close_kept_files(collector, process, FILE_STAT);
        free(state->kept_files);
        process->flags &= ~(unsigned)KEEPS_FILES;
    }
}

struct process_state *process_state_of(struct collector *collector, struct process *process)
{
    if (!process->state) {
        process->state = xcalloc(1, sizeof *process->state);
        process->state->collector = collector;
    }
    return process->state;
}

void release_process(struct collector *collector, struct process *process)
{
    if (!process->state)
        return;
    if (process->row) {
        struct exited_process *exited =
            vector_push(&collector->exited_processes,
                        (struct exited_process){.pid = process->pid, .ppid = process->ppid});
        if (!(process->flags & REPORTED_TO_PARENT))
            exited->last_usage = process->state->last_usage;
        if (process->state->children)
            exited->children = *process->state->children;
    }
    keep_files(collector, process, false);
    vector_free(&process->state->thread_totals.threads);
    free(process->state->children);
    free(process->state);
    row_unref(process->row);
    process->row = NULL;
    process->state = NULL;
    process->flags = 0;
}

static void set_flag(struct process *process, enum process_flag flag, bool is_set)
{
    process->flags = is_set ? process->flags | flag : process->flags & ~(unsigned)flag;
}

static void init_process(struct collector *collector, struct process *process,
                         const struct task_stat *stat)
{
    const struct sysroot *root = collector->ctx->root;
    process->row = collector->blank_rows.count
                       ? collector->blank_rows.items[--collector->blank_rows.count]
                       : row_new(&process_spec, (struct key){0});
    process->row->key = (struct key){(uint64_t)process->pid, stat->start_ticks};
    process->flags |= INCOMPLETE;
    row_set(process->row, PROCESS_PID, process->pid);
    row_set_counter(process->row, PROCESS_START, stat->start_ticks * (uint64_t)root->tick_ns);
    row_set(process->row, PROCESS_STALE, false);
}

static void apply_memory(const struct process_read *read)
{
    const struct process_record *record = &read->record;
    if (record->rss_bytes != NOT_READ)
        row_set(read->row, PROCESS_RSS, record->rss_bytes);
    if (record->shared_bytes != NOT_READ || record->rss_bytes == 0)
        row_set(read->row, PROCESS_SHARED, record->rss_bytes ? record->shared_bytes : 0);
    if (record->swap_bytes != NOT_READ)
        row_set(read->row, PROCESS_SWAP, record->swap_bytes);
    if (record->huge_bytes > 0)
        row_set(read->row, PROCESS_HUGE_PAGES, record->huge_bytes);
    else if (record->huge_bytes == 0)
        row_unset(read->row, PROCESS_HUGE_PAGES);
}

/* A balloon driver or memory hotplug changes the machine's total while a process sleeps. */
static void set_memory_share(const struct process_read *read)
{
    double total = (double)read->collector->memory_bytes;
    double used = (double)row_counter(read->row, PROCESS_RSS) +
                  (double)row_counter(read->row, PROCESS_HUGE_PAGES);
    if (total > 0)
        row_set(read->row, PROCESS_MEMORY_SHARE, (int64_t)MIN(used / total * 1e6, 1e6));
}

/* Forked workers follow each other, and have the same name and command. */
static void set_shared_text(struct row *row, int column, const char *string, struct text **latest)
{
    if (text_is(row_text(row, column), string, strlen(string)))
        return;
    text_assign(latest, string);
    row_set_text(row, column, *latest);
}

static void apply_stat(const struct process_read *read)
{
    const struct task_stat *stat = &read->record.stat;
    struct process *process = read->process;
    struct row *row = read->row;

    process->ppid = stat->ppid;
    process->flags &= ~(unsigned)(FORCE_REREAD | ZOMBIE);
    if (stat->state == 'R' || stat->state == 'D')
        process->flags |= FORCE_REREAD;
    if (stat->state == 'Z' && stat->threads <= 1)
        process->flags |= ZOMBIE;

    row_set(row, PROCESS_PPID, stat->ppid);
    /* The common states R, S, T and I each have a place of their own. */
    set_shared_text(
        row, PROCESS_STATE, (char[]){stat->state, '\0'},
        &read->collector->states[(unsigned char)stat->state % COUNT_OF(read->collector->states)]);
    set_shared_text(row, PROCESS_NAME, stat->name, &read->collector->name);
    row_set(row, PROCESS_KERNEL_THREAD, stat->kernel_thread);
    row_set(row, PROCESS_NICE, stat->nice);
    row_set(row, PROCESS_PRIORITY, stat->priority);
    row_set(row, PROCESS_THREADS, stat->threads);
    if (stat->last_cpu >= 0)
        row_set(row, PROCESS_LAST_CPU, stat->last_cpu);
    if (read->record.living_thread != process->pid)
        row_set(row, PROCESS_LIVING_THREAD, read->record.living_thread);
    else
        row_unset(row, PROCESS_LIVING_THREAD);
    row_set_counter(row, PROCESS_VIRTUAL, stat->virtual_bytes);
    row_set_counter(row, PROCESS_MINOR_FAULTS, stat->minor_faults);
    row_set_counter(row, PROCESS_MAJOR_FAULTS, stat->major_faults);
}

static void add_reaped_usage(const struct process_read *read, int kind, uint64_t amount)
{
    if (!amount)
        return;
    children_of(read->state)->reaped_usage.of[kind] += amount;
    read->process->flags |= HAS_REAPED_USAGE;
}

/*
 * Sets an exited-children column at a process's first read. What an older process has reaped
 * belongs to earlier intervals, and becomes the baseline. If the process started in this interval,
 * all of it is new, and the rows of its children may show a part of it.
 */
static void init_reaped_column(const struct process_read *read, int column, int kind,
                               uint64_t amount)
{
    const struct sample_context *ctx = read->collector->ctx;
    const struct table *earlier = sample_earlier(ctx, &process_spec);
    bool is_new =
        earlier && !table_find(earlier, read->row->key) && earlier->uptime_ns >= 0 &&
        row_number(read->row, PROCESS_START) >= earlier->uptime_ns - 2 * ctx->root->tick_ns;
    row_set_counter(read->row, column, is_new ? 0 : amount);
    if (is_new)
        add_reaped_usage(read, kind, amount);
}

/* Returns whether the process has reaped a child since the last read. */
static bool apply_cpu(const struct process_read *read)
{
    struct process_state *state = read->state;
    uint64_t tick = (uint64_t)read->collector->ctx->root->tick_ns;
    uint64_t own = read->record.cpu_ns;
    uint64_t reaped = read->record.stat.reaped_cpu_ticks * tick;
    row_set_counter(read->row, PROCESS_CPU, own);
    if (row_has(read->row, PROCESS_EXITED_CPU))
        add_reaped_usage(read, USAGE_CPU_NS, rise(state->reaped_cpu_ns, reaped));
    else
        init_reaped_column(read, PROCESS_EXITED_CPU, USAGE_CPU_NS, reaped);

    /* A very short child may add no CPU tick, but it always adds page faults. */
    bool has_reaped =
        read->record.stat.reaped_faults != state->reaped_faults || reaped != state->reaped_cpu_ns;
    state->reaped_faults = read->record.stat.reaped_faults;
    state->reaped_cpu_ns = reaped;
    state->last_usage.of[USAGE_CPU_NS] = own + reaped;
    if (has_reaped)
        read->process->flags |= HAS_REAPED_USAGE;
    return has_reaped;
}

static void apply_user(const struct process_read *read)
{
    struct collector *collector = read->collector;
    uint64_t uid = (uint64_t)read->record.uid;
    bool is_final;
    if (read->record.uid == NOT_READ)
        return;
    if (row_counter(read->row, PROCESS_UID) != uid)
        read->process->flags &= ~(unsigned)IO_DENIED;
    row_set_counter(read->row, PROCESS_UID, uid);
    row_set_text(read->row, PROCESS_USER,
                 users_name(&collector->users, collector->ctx, uid, &is_final));
    if (!is_final)
        read->process->flags |= FORCE_REREAD | UNSETTLED;
}

static void apply_wait(const struct process_read *read)
{
    uint64_t waited = (uint64_t)MAX(read->record.waited_ns, 0);
    bool is_first_read = !row_has(read->row, PROCESS_WAIT);
    if (read->record.waited_ns != NOT_READ)
        row_add(read->row, PROCESS_WAIT, waited);
    if (waited > (uint64_t)read->collector->ctx->snapshot->interval_ns / BUSY_SHARE)
        read->process->flags |= WAITS_OR_DOES_IO;
    if (!is_first_read)
        note_scheduling(read->collector, read->process, waited);
}

/*
 * The counter in /proc/PID/io includes exited threads, whose I/O is the process's own, and reaped
 * children, whose I/O is not. So when a child has been reaped, the process's own part is taken from
 * the counters of its threads.
 */
static void split_io(const struct process_read *read, int kind, uint64_t total, uint64_t by_threads,
                     bool has_reaped)
{
    int own_column = kind == USAGE_READ ? PROCESS_READ : PROCESS_WRITE;
    int exited_column = kind == USAGE_READ ? PROCESS_EXITED_READ : PROCESS_EXITED_WRITE;
    struct process_state *state = read->state;
    if (total != state->last_usage.of[kind])
        read->process->flags |= WAITS_OR_DOES_IO;
    if (total < state->last_usage.of[kind] && row_has(read->row, own_column)) {
        row_set(read->row, own_column, 0); /* the counter fell: show that as a reset */
    } else if (row_has(read->row, own_column)) {
        uint64_t risen = total - state->last_usage.of[kind];
        uint64_t own = has_reaped ? MIN(by_threads, risen) : risen;
        row_add(read->row, own_column, own);
        add_reaped_usage(read, kind, risen - own);
    } else {
        uint64_t own = state->reaped_faults ? MIN(by_threads, total) : total;
        row_set_counter(read->row, own_column, own);
        init_reaped_column(read, exited_column, kind, total - own);
    }
    state->last_usage.of[kind] = total;
}

static void apply_io(const struct process_read *read)
{
    const struct process_record *record = &read->record;
    bool has_reaped = read->has_reaped || read->process->flags & JUST_REAPED;
    set_flag(read->process, JUST_REAPED, read->has_reaped);
    /* A zombie's file belongs to root. With the iterator, the next pass gives the figures again. */
    bool keeps_last_figures = row_has(read->row, PROCESS_READ) &&
                              (read->process->flags & ZOMBIE || read->collector->iterator.is_open);
    if (record->io_result == 0) {
        read->process->flags &= ~(unsigned)IO_DENIED;
        split_io(read, USAGE_READ, record->io.read, record->io_by_threads.read, has_reaped);
        split_io(read, USAGE_WRITTEN, record->io.written, record->io_by_threads.written,
                 has_reaped);
    } else if (is_denial(record->io_result) && !keeps_last_figures) {
        read->process->flags |= IO_DENIED;
        for (int column = PROCESS_READ; column <= PROCESS_EXITED_WRITE; column++)
            row_unset(read->row, column);
    }
}

static bool title_is_name(const struct row *row)
{
    return row_text(row, PROCESS_TITLE) == row_text(row, PROCESS_NAME);
}

/* A spawned worker gets its parent's title, as a forked one does, unless it is an orphan. */
static void set_worker_title(struct process *process, const char *own_title)
{
    const struct process *parent = find_process(process->state->collector, process->ppid);
    const struct text *command =
        parent && parent->row ? row_text(parent->row, PROCESS_COMMAND) : NULL;
    if (command && command_runs_python(command->bytes))
        row_copy_cell(process->row, PROCESS_TITLE, parent->row, PROCESS_TITLE);
    else if (title_is_name(process->row))
        row_set_string(process->row, PROCESS_TITLE, own_title);
    if (parent && !command)
        process->flags |= FORCE_REREAD | UNSETTLED;
}

static void set_title(struct process *process, const struct buffer *arguments)
{
    char title[TITLE_SIZE];
    const char *name = row_string(process->row, PROCESS_NAME);
    if (make_title(title, name, arguments, arguments_are_cut(arguments)))
        set_worker_title(process, title);
    else if (!equals(title, name))
        row_set_string(process->row, PROCESS_TITLE, title);
    else if (!title_is_name(process->row))
        row_copy_cell(process->row, PROCESS_TITLE, process->row, PROCESS_NAME);
}

static void take_command(void *context, int result, struct buffer *command)
{
    struct process *process = context;
    struct row *row = row_edit(&process->row);
    if (result == 0 && command->length)
        set_title(process, command);
    arguments_to_command(command);
    /* A late result may be out of date, so read the command once more in the next sample. */
    if (result == CALL_TIMED_OUT || row_number(row, PROCESS_STALE))
        process->flags |= FORCE_REREAD | UNSETTLED;
    if (result == 0 && command->length && !equals(row_string(row, PROCESS_COMMAND), command->bytes))
        process->flags |= UNSETTLED;
    row_set(row, PROCESS_STALE, result == CALL_TIMED_OUT);
    if (result == 0 && command->length)
        set_shared_text(row, PROCESS_COMMAND, command->bytes, &process->state->collector->command);
    /* An exiting process has no memory, and so no cmdline. It keeps its last command. */
    else if ((result == 0 && row_number(row, PROCESS_VIRTUAL)) || !row_has(row, PROCESS_COMMAND))
        row_copy_cell(row, PROCESS_COMMAND, row, PROCESS_NAME);
}

static void read_command(const struct process_read *read)
{
    const struct sample_context *ctx = read->collector->ctx;
    char path[PATH_MAX];
    if (read->record.stat.kernel_thread)
        row_copy_cell(read->row, PROCESS_COMMAND, read->row, PROCESS_NAME);
    else
        timed_calls_add(
            ctx->timed_calls, fetch_arguments,
            FORMAT(path, "%s/proc/%d/cmdline", ctx->root->prefix, read->record.living_thread),
            take_command, read->process);
}

static void read_blocked_in(const struct process_read *read)
{
    char function[WAIT_CHANNEL_SIZE];
    struct process_state *state = read->state;
    struct task_files files = {read->collector->ctx->root->proc, read->process->pid};
    set_flag(read->process, THREADS_TO_SEARCH, read->record.stat.threads > 1);
    if (state->blocked_thread)
        confirm_blocked_thread(state, &files);
    int tid = state->blocked_thread;
    if (tid) {
        row_set(read->row, PROCESS_BLOCKED_THREAD, tid);
        row_set_string(read->row, PROCESS_STATE, "D");
        read->process->flags |= FORCE_REREAD;
    } else {
        row_unset(read->row, PROCESS_BLOCKED_THREAD);
        tid = read->record.stat.state == 'D' ? read->record.living_thread : 0;
    }
    bool known = tid && read_wait_channel(files.proc, files.pid, tid, 'D', function);
    row_set_string(read->row, PROCESS_BLOCKED_IN, known ? function : NULL);
}

/* The columns that init_process, apply_stat and apply_cpu fill. */
#define STAT_COLUMNS                                                                              \
    (BIT(PROCESS_PID) | BIT(PROCESS_START) | BIT(PROCESS_PPID) | BIT(PROCESS_STATE) |             \
     BIT(PROCESS_NAME) | BIT(PROCESS_KERNEL_THREAD) | BIT(PROCESS_NICE) | BIT(PROCESS_PRIORITY) | \
     BIT(PROCESS_THREADS) | BIT(PROCESS_LAST_CPU) | BIT(PROCESS_VIRTUAL) |                        \
     BIT(PROCESS_MINOR_FAULTS) | BIT(PROCESS_MAJOR_FAULTS) | BIT(PROCESS_CPU) |                   \
     BIT(PROCESS_EXITED_CPU) | BIT(PROCESS_LIVING_THREAD))

#define IO_COLUMNS \
    (BIT(PROCESS_READ) | BIT(PROCESS_WRITE) | BIT(PROCESS_EXITED_READ) | BIT(PROCESS_EXITED_WRITE))
#define MEMORY_COLUMNS \
    (BIT(PROCESS_RSS) | BIT(PROCESS_SHARED) | BIT(PROCESS_SWAP) | BIT(PROCESS_HUGE_PAGES))
#define USER_COLUMNS (BIT(PROCESS_UID) | BIT(PROCESS_USER))
#define COMMAND_COLUMNS (BIT(PROCESS_COMMAND) | BIT(PROCESS_TITLE) | BIT(PROCESS_STALE))

/*
 * The steps for all other columns, in the order in which they run. A step runs when the `reread` of
 * any of its columns says that the column is due. If the record lacks the step's `part`, that is
 * first read from /proc. A step without a part reads what it needs itself.
 */
static const struct step {
    void (*apply)(const struct process_read *read);
    uint64_t columns;
    enum record_part part;
    void (*read_files)(struct process_read *read);
} steps[] = {
    {apply_memory, MEMORY_COLUMNS, PART_MEMORY, read_memory_files},
    {apply_user, USER_COLUMNS, PART_USER, read_user_file},
    {set_memory_share, BIT(PROCESS_MEMORY_SHARE)},
    {NULL, IO_COLUMNS, PART_IO, read_io_file},
    {apply_wait, BIT(PROCESS_WAIT), PART_THREADS, read_thread_files},
    {apply_io, IO_COLUMNS}, /* needs the threads too */
    {read_blocked_in, BIT(PROCESS_BLOCKED_IN) | BIT(PROCESS_BLOCKED_THREAD)},
    {read_command, COMMAND_COLUMNS},
};

uint64_t columns_with_reader(void)
{
    uint64_t columns = STAT_COLUMNS;
    array_each(step, steps)
        columns |= step->columns;
    return columns;
}

struct reread_plan plan_rereads(const struct table_spec *spec)
{
    uint64_t declared[REREAD_ALWAYS + 1] = {0};
    for (int column = 0; column < spec->column_count; column++)
        declared[spec->columns[column].reread] |= BIT(column);
    uint64_t periodic = declared[REREAD_ALWAYS] | declared[REREAD_PERIODIC];
    uint64_t running = periodic | declared[REREAD_WITH_STAT] | declared[REREAD_WHEN_RUN];
    uint64_t briefly = running & ~(USER_COLUMNS | COMMAND_COLUMNS);
    return (struct reread_plan){
        .due = {[READ_ALWAYS] = declared[REREAD_ALWAYS],
                [READ_PERIODIC] = periodic,
                [READ_NEARLY_IDLE] = briefly & ~(IO_COLUMNS | BIT(PROCESS_WAIT) | MEMORY_COLUMNS),
                [READ_BRIEFLY] = briefly,
                [READ_RUNNING] = running,
                [READ_FULLY] = running},
        .once = declared[REREAD_ONCE],
    };
}

static void run_due_steps(struct process_read *read)
{
    const struct reread_plan *plan = &read->collector->plan;
    unsigned parts = read->record.parts;
    uint64_t due = read->depth == READ_STAT_ONLY
                       ? MEMORY_COLUMNS | USER_COLUMNS | BIT(PROCESS_MEMORY_SHARE)
                       : plan->due[read->depth] | (plan->once & ~read->row->known);
    /* What the iterator has given costs nothing more, and the rises of its threads come only once.
     */
    if (parts & PART_THREADS && read->depth != READ_ALWAYS && read->depth != READ_PERIODIC)
        due |= BIT(PROCESS_WAIT) | BIT(PROCESS_BLOCKED_IN) | IO_COLUMNS |
               (parts & PART_USER ? USER_COLUMNS : 0);
    array_each(step, steps) {
        if (!(step->columns & due))
            continue;
        if (step->read_files && !(parts & step->part))
            step->read_files(read);
        if (step->apply)
            step->apply(read);
    }
}

/* Other back ends take a new row to mean that the process has run, so an equal row is dropped. */
static void reread_sleeper(struct process_read *read)
{
    struct process *process = read->process;
    struct row *earlier = process->row;
    process->row = read->row = row_copy(earlier);
    run_due_steps(read);
    bool changed = false;
    for (int column = 0; column < earlier->width; column++)
        changed |= !row_cell_equal(earlier, read->row, column);
    row_unref(changed ? earlier : read->row);
    if (!changed)
        process->row = earlier;
}

/* Returns false if the process cannot be read now. */
static bool begin_record(struct process_read *read)
{
    struct collector *collector = read->collector;
    struct process *process = read->process;
    if (collector->iterator.is_open)
        read_from_pass(read);
    int result = read->record.parts & PART_STAT ? 0 : read_stat_file(read);
    if (is_shortage(result)) /* a known process keeps its row, and is retried in the next sample */
        collector->shortage = result;
    if (result < 0) {
        process->flags |= is_shortage(result) && process->row ? FORCE_REREAD : GONE;
        return false;
    }
    if (process->row && process->row->key.generation != read->record.stat.start_ticks) {
        release_process(collector, process);
        read->record.parts = PART_STAT;
    }
    if (!process->row)
        init_process(collector, process, &read->record.stat);
    read->state = process_state_of(collector, process);
    read->state->read_sample = collector->sample_number;
    return true;
}

/* Whether a process that has run is so idle that its I/O and its wait can be read in turns. */
static bool is_nearly_idle(const struct process_read *read)
{
    const struct process_record *record = &read->record;
    uint64_t ran_ns = rise(row_counter(read->process->row, PROCESS_CPU), record->cpu_ns);
    return !read->collector->iterator.is_open && record->stat.state == 'S' &&
           record->stat.threads == 1 && read->has_same_pages &&
           record->stat.reaped_faults == read->state->reaped_faults &&
           !(read->process->flags & (WAITS_OR_DOES_IO | JUST_REAPED | THREADED)) &&
           ran_ns < (uint64_t)read->collector->ctx->snapshot->interval_ns / NEARLY_IDLE_SHARE;
}

/* Decides how much to read, now that it is known what stat says. */
static void choose_depth(struct process_read *read, bool is_renamed)
{
    const struct task_stat *stat = &read->record.stat;
    struct process *process = read->process;
    uint64_t pages[] = {stat->minor_faults, stat->major_faults, stat->virtual_bytes,
                        stat->rss_pages};
    uint32_t pages_hash = (uint32_t)hash_bytes(pages, sizeof pages);
    read->has_same_pages = pages_hash == read->state->pages_hash;
    read->state->pages_hash = pages_hash;
    set_flag(process, LACKS_ONLY_COMMAND,
             read->depth == READ_STAT_ONLY && read->record.parts == ALL_PARTS);
    if (read->depth == READ_STAT_ONLY)
        return;
    if (read->depth == READ_ALWAYS || read->depth == READ_PERIODIC || is_renamed ||
        process->flags & INCOMPLETE)
        read->depth = READ_FULLY;
    else if (read->depth == READ_BRIEFLY &&
             stat->virtual_bytes != row_counter(process->row, PROCESS_VIRTUAL))
        read->depth = READ_RUNNING; /* it may have called exec */
    set_flag(process, READ_IN_PART, read->depth == READ_BRIEFLY);
    if (read->depth == READ_BRIEFLY && is_nearly_idle(read)) {
        read->depth = READ_NEARLY_IDLE;
        close_kept_files(read->collector, process, FILE_STAT + 1);
    }
    process->flags &= ~(unsigned)(UNSETTLED | WAITS_OR_DOES_IO);
    if (read->depth == READ_FULLY)
        process->flags &= ~(unsigned)(INCOMPLETE | IO_DENIED);
}

static void account(struct process_read *read)
{
    const struct process_record *record = &read->record;
    struct process *process = read->process;
    bool sleeps = read->depth == READ_ALWAYS || read->depth == READ_PERIODIC;
    if (sleeps && !(process->flags & INCOMPLETE) &&
        (uint32_t)record->hash == read->state->stat_hash) {
        reread_sleeper(read);
        return;
    }
    bool is_renamed = !equals(row_string(process->row, PROCESS_NAME), record->stat.name);
    choose_depth(read, is_renamed);
    read->state->stat_hash = (uint32_t)record->hash;
    read->row = row_edit(&process->row);
    if (is_renamed && !record->stat.virtual_bytes)
        row_unset(read->row, PROCESS_COMMAND); /* that was the command before an exec */
    apply_stat(read);
    if (is_renamed || !row_has(read->row, PROCESS_TITLE)) /* until the command has been read */
        row_copy_cell(read->row, PROCESS_TITLE, read->row, PROCESS_NAME);
    read->has_reaped = apply_cpu(read);
    run_due_steps(read);
}

void read_process_command(struct collector *collector, struct process *process)
{
    struct process_read read = {collector, process, .row = row_edit(&process->row)};
    read.record.living_thread = process->pid;
    read.record.stat.kernel_thread = row_number(process->row, PROCESS_KERNEL_THREAD);
    process->flags &= ~(unsigned)(INCOMPLETE | LACKS_ONLY_COMMAND);
    read_command(&read);
}

void read_process(struct collector *collector, struct process *process, enum depth depth)
{
    struct process_read read = {collector, process, depth, EMPTY_RECORD};
    if (begin_record(&read))
        account(&read);
    set_flag(process, THREADED, process->state && process->state->thread_totals.threads.count != 1);
}
