/* Reads one process's files into its row. */
#include <limits.h>
#include <sys/stat.h>

#include "backends/process/collector.h"
#include "backends/process/title.h"
#include "util/parse.h"

struct process_read {
    struct collector *collector;
    struct process *process;
    struct process_state *state;
    struct row *row;
    struct task_files files;
    struct task_files living; /* the same, or another thread's if the main thread has exited */
    struct task_stat stat;
    enum depth depth;
    bool has_reaped; /* the process has reaped a child since its last read */
};

void keep_files(struct collector *collector, struct process *process, bool keep)
{
    bool keeping = process->flags & KEEPS_FILES;
    if (keep && !keeping && process->state &&
        collector->keeping_files < collector->may_keep_files) {
        process->flags |= KEEPS_FILES;
        collector->keeping_files++;
    } else if (!keep && keeping) {
        array_each(fd, process->state->files)
            file_close(fd);
        process->flags &= ~(unsigned)KEEPS_FILES;
        collector->keeping_files--;
    }
}

void release_process(struct collector *collector, struct process *process)
{
    if (!process->row)
        return;
    struct exited_process *exited =
        vector_push(&collector->exited_processes,
                    (struct exited_process){.pid = process->pid, .ppid = process->ppid});
    if (!(process->flags & REPORTED_TO_PARENT))
        exited->last_usage = process->state->last_usage;
    keep_files(collector, process, false);
    vector_free(&process->state->thread_totals.threads);
    free(process->state);
    row_unref(process->row);
    process->row = NULL;
    process->state = NULL;
    process->flags = 0;
}

static void init_process(struct process *process, const struct task_stat *stat,
                         const struct sysroot *root)
{
    process->row = row_new(&process_spec, (struct key){(uint64_t)process->pid, stat->start_ticks});
    process->state = xcalloc(1, sizeof *process->state);
    process->flags |= INCOMPLETE;
    array_each(fd, process->state->files)
        *fd = -1;
    row_set(process->row, PROCESS_PID, process->pid);
    row_set_counter(process->row, PROCESS_START, stat->start_ticks * (uint64_t)root->tick_ns);
    row_set(process->row, PROCESS_STALE, false);
}

static void set_rss(const struct process_read *read, uint64_t bytes)
{
    row_set_counter(read->row, PROCESS_RSS, bytes);
    if (!bytes)
        row_set(read->row, PROCESS_SHARED, 0);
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

/* If the main thread has exited, another thread gives the parts of stat that it has lost. */
static void choose_living_thread(struct process_read *read)
{
    read->living = read->files;
    if (!read->stat.exiting || read->stat.threads <= 1)
        return;
    struct task_stat stat;
    int tid = process_living_thread(read->process->row);
    if (!read_thread_stat(&read->files, tid, &stat) || stat.exiting)
        tid = find_living_thread(&read->files, &stat);
    if (!tid)
        return;
    read->living = (struct task_files){read->files.proc, tid};
    read->stat.state = stat.state;
    read->stat.last_cpu = stat.last_cpu;
    read->stat.virtual_bytes = stat.virtual_bytes;
    read->stat.rss_pages = stat.rss_pages;
}

static void apply_stat(const struct process_read *read)
{
    const struct task_stat *stat = &read->stat;
    struct process *process = read->process;
    struct row *row = read->row;

    process->ppid = stat->ppid;
    process->flags &= ~(unsigned)(FORCE_REREAD | ZOMBIE);
    if (stat->state == 'R' || stat->state == 'D')
        process->flags |= FORCE_REREAD;
    if (stat->state == 'Z' && stat->threads <= 1)
        process->flags |= ZOMBIE;

    row_set(row, PROCESS_PPID, stat->ppid);
    row_set_string(row, PROCESS_STATE, (char[]){stat->state, '\0'});
    row_set_string(row, PROCESS_NAME, stat->name);
    row_set(row, PROCESS_KERNEL_THREAD, stat->kernel_thread);
    row_set(row, PROCESS_NICE, stat->nice);
    row_set(row, PROCESS_PRIORITY, stat->priority);
    row_set(row, PROCESS_THREADS, stat->threads);
    if (stat->last_cpu >= 0)
        row_set(row, PROCESS_LAST_CPU, stat->last_cpu);
    if (read->living.pid != process->pid)
        row_set(row, PROCESS_LIVING_THREAD, read->living.pid);
    else
        row_unset(row, PROCESS_LIVING_THREAD);
    row_set_counter(row, PROCESS_VIRTUAL, stat->virtual_bytes);
    row_set_counter(row, PROCESS_MINOR_FAULTS, stat->minor_faults);
    row_set_counter(row, PROCESS_MAJOR_FAULTS, stat->major_faults);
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
    if (is_new && amount) {
        read->state->reaped_usage.of[kind] += amount;
        read->process->flags |= HAS_REAPED_USAGE;
    }
}

/* Returns whether the process has reaped a child since the last read. */
static bool apply_cpu(const struct process_read *read)
{
    struct process_state *state = read->state;
    uint64_t tick = (uint64_t)read->collector->ctx->root->tick_ns;
    uint64_t own = read->collector->use_clocks ? (uint64_t)read->process->clock_ns
                                               : read->stat.cpu_ticks * tick;
    uint64_t reaped = read->stat.reaped_cpu_ticks * tick;
    row_set_counter(read->row, PROCESS_CPU, own);
    if (row_has(read->row, PROCESS_EXITED_CPU))
        state->reaped_usage.of[USAGE_CPU_NS] += rise(state->reaped_cpu_ns, reaped);
    else
        init_reaped_column(read, PROCESS_EXITED_CPU, USAGE_CPU_NS, reaped);

    /* A very short child may add no CPU tick, but it always adds page faults. */
    bool has_reaped =
        read->stat.reaped_faults != state->reaped_faults || reaped != state->reaped_cpu_ns;
    state->reaped_faults = read->stat.reaped_faults;
    state->reaped_cpu_ns = reaped;
    state->last_usage.of[USAGE_CPU_NS] = own + reaped;
    if (has_reaped)
        read->process->flags |= HAS_REAPED_USAGE;
    return has_reaped;
}

static void set_user(const struct process_read *read, uint64_t uid)
{
    struct collector *collector = read->collector;
    bool is_final;
    if (row_counter(read->row, PROCESS_UID) != uid)
        read->process->flags &= ~(unsigned)IO_DENIED;
    row_set_counter(read->row, PROCESS_UID, uid);
    row_set_text(read->row, PROCESS_USER,
                 users_name(&collector->users, collector->ctx, uid, &is_final));
    if (!is_final)
        read->process->flags |= FORCE_REREAD;
}

/* The effective user owns /proc/PID, and fstatat costs a sixth of reading `status`. */
static void read_owner(const struct process_read *read)
{
    char name[16];
    struct stat directory;
    if (fstatat(read->files.proc, FORMAT(name, "%d", read->living.pid), &directory, 0) == 0)
        set_user(read, directory.st_uid);
}

/* The RSS in statm is exact. The RSS in stat can be off by a batch of pages for each CPU. */
static bool read_statm(const struct process_read *read)
{
    char text[TASK_TEXT_SIZE];
    const char *at = text;
    uint64_t pages[3], page = (uint64_t)read->collector->ctx->root->page_bytes;
    if (read_process_file(&read->living, FILE_STATM, text) < 0 || scan_numbers(&at, pages, 3) < 3)
        return false;
    set_rss(read, pages[1] * page);
    row_set_counter(read->row, PROCESS_SHARED, pages[2] * page);
    return true;
}

/* The list of groups, which can be very long, comes before the memory figures. */
static const struct buffer *status_text(const struct process_read *read)
{
    char path[32];
    file_read_all(read->living.proc, FORMAT(path, "%d/status", read->living.pid),
                  &read->collector->text, FILE_SIZE_LIMIT);
    return &read->collector->text;
}

static void read_status(const struct process_read *read)
{
    const struct buffer *text = status_text(read);
    const char *uids = after_key(text->bytes, "Uid:");
    uint64_t real_and_effective[2], kibibytes;
    if (uids && scan_numbers(&uids, real_and_effective, 2) == 2)
        set_user(read, real_and_effective[1]);
    else
        read_owner(read);

    bool has_shared = row_set_keyed(read->row, PROCESS_SHARED, text->bytes, "RssFile:", 1024);
    if (has_shared && keyed_u64(text->bytes, "RssShmem:", &kibibytes))
        row_add(read->row, PROCESS_SHARED, kibibytes * 1024);
    bool has_rss = keyed_u64(text->bytes, "VmRSS:", &kibibytes);
    uint64_t page = (uint64_t)read->collector->ctx->root->page_bytes;
    /* Before Linux 4.5, only statm has the shared part. */
    if ((has_rss && has_shared) || !read_statm(read))
        set_rss(read, has_rss ? kibibytes * 1024 : read->stat.rss_pages * page);
    if (!row_set_keyed(read->row, PROCESS_SWAP, text->bytes, "VmSwap:", 1024) &&
        !read->stat.virtual_bytes)
        row_set(read->row, PROCESS_SWAP, 0);
}

/* Only `status` has the swap figure, and it is costly. Read it only if swap may have changed. */
static void read_memory_and_user(const struct process_read *read)
{
    const struct collector *collector = read->collector;
    int64_t rss = row_number(read->row, PROCESS_RSS);
    bool may_have_swap = !collector->use_clocks || collector->swap_in_use;
    if (may_have_swap && (read->depth == READ_FULLY || row_number(read->row, PROCESS_SWAP))) {
        read_status(read);
        return;
    }
    read_owner(read);
    if (read->stat.kernel_thread || !read_statm(read))
        set_rss(read, 0);
    if (!may_have_swap)
        row_set(read->row, PROCESS_SWAP, 0);
    else if (row_number(read->row, PROCESS_RSS) < rss)
        read_status(read);
}

/*
 * Only `status` has this figure too. It is read only on a machine that has huge pages, and only
 * after a page fault or a change of the mappings.
 */
static void read_huge_pages(const struct process_read *read)
{
    const struct task_stat *stat = &read->stat;
    uint64_t mark = stat->minor_faults + stat->major_faults + stat->virtual_bytes, kibibytes;
    bool may_have_some = read->collector->has_huge_pages || row_has(read->row, PROCESS_HUGE_PAGES);
    if (read->collector->use_clocks && (!may_have_some || mark == read->state->huge_pages_mark))
        return;
    read->state->huge_pages_mark = mark;
    if (keyed_u64(status_text(read)->bytes, "HugetlbPages:", &kibibytes) && kibibytes)
        row_set_counter(read->row, PROCESS_HUGE_PAGES, kibibytes * 1024);
    else
        row_unset(read->row, PROCESS_HUGE_PAGES);
}

static void read_wait(const struct process_read *read)
{
    uint64_t waited = 0;
    bool is_first_read = !row_has(read->row, PROCESS_WAIT);
    if (thread_totals_update(&read->state->thread_totals, &read->files, read->stat.threads,
                             read->collector->use_clocks, &waited))
        row_add(read->row, PROCESS_WAIT, waited);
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
    if (total < state->last_usage.of[kind] && row_has(read->row, own_column)) {
        row_set(read->row, own_column, 0); /* the counter fell: show that as a reset */
    } else if (row_has(read->row, own_column)) {
        uint64_t risen = total - state->last_usage.of[kind];
        uint64_t own = has_reaped ? MIN(by_threads, risen) : risen;
        row_add(read->row, own_column, own);
        state->reaped_usage.of[kind] += risen - own;
        if (risen > own)
            read->process->flags |= HAS_REAPED_USAGE;
    } else {
        uint64_t own = state->reaped_faults ? MIN(by_threads, total) : total;
        row_set_counter(read->row, own_column, own);
        init_reaped_column(read, exited_column, kind, total - own);
    }
    state->last_usage.of[kind] = total;
}

static void read_io(const struct process_read *read)
{
    struct process_state *state = read->state;
    bool has_reaped = read->has_reaped || state->reaped_at_last_read;
    state->reaped_at_last_read = read->has_reaped;
    if (read->process->flags & IO_DENIED)
        return;

    char text[TASK_TEXT_SIZE];
    struct task_io total, by_threads = {0};
    ssize_t length = read_process_file(&read->living, FILE_IO, text);
    if (length < 0 || !parse_io(text, &total)) {
        if (!is_denial(length) ||
            (read->process->flags & ZOMBIE && row_has(read->row, PROCESS_READ)))
            return;
        read->process->flags |= IO_DENIED;
        for (int column = PROCESS_READ; column <= PROCESS_EXITED_WRITE; column++)
            row_unset(read->row, column);
        return;
    }
    if (total.read != state->last_usage.of[USAGE_READ] ||
        total.written != state->last_usage.of[USAGE_WRITTEN])
        by_threads = thread_totals_own_io(&state->thread_totals, &read->files);
    split_io(read, USAGE_READ, total.read, by_threads.read, has_reaped);
    split_io(read, USAGE_WRITTEN, total.written, by_threads.written, has_reaped);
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
        process->flags |= FORCE_REREAD;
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
        process->flags |= FORCE_REREAD;
    row_set(row, PROCESS_STALE, result == CALL_TIMED_OUT);
    if (result == 0 && command->length)
        row_set_string(row, PROCESS_COMMAND, command->bytes);
    /* An exiting process has no memory, and so no cmdline. It keeps its last command. */
    else if ((result == 0 && row_number(row, PROCESS_VIRTUAL)) || !row_has(row, PROCESS_COMMAND))
        row_copy_cell(row, PROCESS_COMMAND, row, PROCESS_NAME);
}

static void read_command(const struct process_read *read)
{
    const struct sample_context *ctx = read->collector->ctx;
    char path[PATH_MAX];
    if (read->stat.kernel_thread)
        row_copy_cell(read->row, PROCESS_COMMAND, read->row, PROCESS_NAME);
    else
        timed_calls_add(ctx->timed_calls, fetch_arguments,
                        FORMAT(path, "%s/proc/%d/cmdline", ctx->root->prefix, read->living.pid),
                        take_command, read->process);
}

static void read_blocked_in(const struct process_read *read)
{
    char function[WAIT_CHANNEL_SIZE];
    struct process_state *state = read->state;
    if (read->stat.threads > 1)
        read->process->flags |= THREADS_TO_SEARCH;
    else
        read->process->flags &= ~(unsigned)THREADS_TO_SEARCH;
    if (state->blocked_thread)
        confirm_blocked_thread(state, &read->files);
    int tid = state->blocked_thread;
    if (tid) {
        row_set(read->row, PROCESS_BLOCKED_THREAD, tid);
        row_set_string(read->row, PROCESS_STATE, "D");
        read->process->flags |= FORCE_REREAD;
    } else {
        row_unset(read->row, PROCESS_BLOCKED_THREAD);
        tid = read->stat.state == 'D' ? read->living.pid : 0;
    }
    bool known = tid && read_wait_channel(read->files.proc, read->files.pid, tid, 'D', function);
    row_set_string(read->row, PROCESS_BLOCKED_IN, known ? function : NULL);
}

/* The columns that init_process, apply_stat and apply_cpu fill. */
#define STAT_COLUMNS                                                                              \
    (BIT(PROCESS_PID) | BIT(PROCESS_START) | BIT(PROCESS_PPID) | BIT(PROCESS_STATE) |             \
     BIT(PROCESS_NAME) | BIT(PROCESS_KERNEL_THREAD) | BIT(PROCESS_NICE) | BIT(PROCESS_PRIORITY) | \
     BIT(PROCESS_THREADS) | BIT(PROCESS_LAST_CPU) | BIT(PROCESS_VIRTUAL) |                        \
     BIT(PROCESS_MINOR_FAULTS) | BIT(PROCESS_MAJOR_FAULTS) | BIT(PROCESS_CPU) |                   \
     BIT(PROCESS_EXITED_CPU) | BIT(PROCESS_LIVING_THREAD))

/*
 * The readers of all other columns, in the order in which they run. A reader runs when the `reread`
 * of any of its columns says that the column is due.
 */
static const struct column_reader {
    void (*run)(const struct process_read *read);
    uint64_t columns;
} readers[] = {
    {read_memory_and_user, BIT(PROCESS_RSS) | BIT(PROCESS_SHARED) | BIT(PROCESS_SWAP) |
                               BIT(PROCESS_UID) | BIT(PROCESS_USER)},
    {read_huge_pages, BIT(PROCESS_HUGE_PAGES)},
    {set_memory_share, BIT(PROCESS_MEMORY_SHARE)},
    {read_wait, BIT(PROCESS_WAIT)}, /* finds the threads that ran, which read_io needs */
    {read_blocked_in, BIT(PROCESS_BLOCKED_IN) | BIT(PROCESS_BLOCKED_THREAD)},
    {read_io,
     BIT(PROCESS_READ) | BIT(PROCESS_WRITE) | BIT(PROCESS_EXITED_READ) | BIT(PROCESS_EXITED_WRITE)},
    {read_command, BIT(PROCESS_COMMAND) | BIT(PROCESS_TITLE) | BIT(PROCESS_STALE)},
};

uint64_t columns_with_reader(void)
{
    uint64_t columns = STAT_COLUMNS;
    array_each(reader, readers)
        columns |= reader->columns;
    return columns;
}

struct reread_plan plan_rereads(const struct table_spec *spec)
{
    uint64_t declared[REREAD_ALWAYS + 1] = {0};
    for (int column = 0; column < spec->column_count; column++)
        declared[spec->columns[column].reread] |= BIT(column);
    uint64_t periodic = declared[REREAD_ALWAYS] | declared[REREAD_PERIODIC];
    uint64_t running = periodic | declared[REREAD_WITH_STAT] | declared[REREAD_WHEN_RUN];
    return (struct reread_plan){
        .due = {[READ_ALWAYS] = declared[REREAD_ALWAYS],
                [READ_PERIODIC] = periodic,
                [READ_RUNNING] = running,
                [READ_FULLY] = running},
        .once = declared[REREAD_ONCE],
    };
}

static void run_due_readers(const struct process_read *read)
{
    const struct reread_plan *plan = &read->collector->plan;
    uint64_t due = plan->due[read->depth] | (plan->once & ~read->row->known);
    array_each(reader, readers)
        if (reader->columns & due)
            reader->run(read);
}

/* Other back ends take a new row to mean that the process has run, so an equal row is dropped. */
static void reread_sleeper(struct process_read *read)
{
    struct process *process = read->process;
    struct row *earlier = process->row;
    process->row = read->row = row_copy(earlier);
    run_due_readers(read);
    bool changed = false;
    for (int column = 0; column < earlier->width; column++)
        changed |= !row_cell_equal(earlier, read->row, column);
    row_unref(changed ? earlier : read->row);
    if (!changed)
        process->row = earlier;
}

void read_process(struct collector *collector, struct process *process, enum depth depth)
{
    const struct sysroot *root = collector->ctx->root;
    struct process_read read = {collector, process, .files = {root->proc, process->pid},
                                .depth = depth};
    if (process->flags & KEEPS_FILES)
        read.files.kept = process->state->files;

    char text[TASK_TEXT_SIZE];
    ssize_t length = read_process_file(&read.files, FILE_STAT, text);
    if (is_shortage(
            length)) { /* a known process keeps its row, and is retried in the next sample */
        collector->shortage = (int)length;
        process->flags |= process->row ? FORCE_REREAD : GONE;
        return;
    }
    if (length <= 0 || !parse_stat(text, &read.stat)) {
        process->flags |= GONE;
        return;
    }
    if (process->row && process->row->key.generation != read.stat.start_ticks) {
        release_process(collector, process);
        read.files.kept = NULL;
    }
    if (!process->row)
        init_process(process, &read.stat, root);
    read.state = process->state;
    read.state->collector = collector;
    read.state->read_sample = collector->sample_number;

    choose_living_thread(&read);
    uint64_t hash = hash_bytes(text, (size_t)length) + read.stat.rss_pages;
    bool complete = !(process->flags & INCOMPLETE);
    bool sleeps = depth == READ_ALWAYS || depth == READ_PERIODIC;
    if (sleeps && complete && hash == read.state->stat_hash) {
        reread_sleeper(&read);
        return;
    }
    bool renamed = !equals(row_string(process->row, PROCESS_NAME), read.stat.name);
    if (depth != READ_STAT_ONLY && (sleeps || !complete || renamed))
        read.depth = READ_FULLY;
    read.state->stat_hash = hash;
    read.row = row_edit(&process->row);
    if (renamed && !read.stat.virtual_bytes)
        row_unset(read.row, PROCESS_COMMAND); /* that was the command before an exec */
    apply_stat(&read);
    if (renamed || !row_has(read.row, PROCESS_TITLE)) /* until the command line has been read */
        row_copy_cell(read.row, PROCESS_TITLE, read.row, PROCESS_NAME);
    read.has_reaped = apply_cpu(&read);

    if (read.depth == READ_STAT_ONLY) {
        read_owner(&read);
        set_rss(&read, read.stat.rss_pages * (uint64_t)root->page_bytes);
        set_memory_share(&read);
        return;
    }
    if (read.depth == READ_FULLY)
        process->flags &= ~(unsigned)(INCOMPLETE | IO_DENIED);
    run_due_readers(&read);
}
