/* Reads one process's files into its row. */
#include <limits.h>
#include <sys/stat.h>

#include "backends/process/collector.h"
#include "util/parse.h"

struct reading {
    struct collector *collector;
    struct process *process;
    struct books *books;
    struct row *row;
    struct task_files files;
    struct task_stat stat;
};

void keep_files(struct collector *collector, struct process *process, bool keep)
{
    bool keeping = process->flags & KEEPS_FILES;
    if (keep && !keeping && process->books &&
        collector->keeping_files < collector->may_keep_files) {
        process->flags |= KEEPS_FILES;
        collector->keeping_files++;
    } else if (!keep && keeping) {
        array_each(fd, process->books->files)
            file_close(fd);
        process->flags &= ~(unsigned)KEEPS_FILES;
        collector->keeping_files--;
    }
}

void forget_process(struct collector *collector, struct process *process)
{
    if (!process->row)
        return;
    struct departure *departure = vector_push(
        &collector->departures, (struct departure){.pid = process->pid, .ppid = process->ppid});
    if (!(process->flags & CREDITED))
        departure->seen = process->books->seen;
    keep_files(collector, process, false);
    vector_free(&process->books->ledger.threads);
    free(process->books);
    row_unref(process->row);
    process->row = NULL;
    process->books = NULL;
    process->flags = 0;
}

static void admit(struct process *process, const struct task_stat *stat, const struct sysroot *root)
{
    process->row = row_new(&process_spec, (struct key){(uint64_t)process->pid, stat->start_ticks});
    process->books = xcalloc(1, sizeof *process->books);
    process->flags |= INCOMPLETE;
    array_each(fd, process->books->files)
        *fd = -1;
    row_set(process->row, PROCESS_PID, process->pid);
    row_set_counter(process->row, PROCESS_START, stat->start_ticks * (uint64_t)root->tick_ns);
    row_set(process->row, PROCESS_STALE, false);
}

static void set_rss(const struct reading *reading, uint64_t bytes)
{
    int64_t total = reading->collector->memory_bytes;
    row_set_counter(reading->row, PROCESS_RSS, bytes);
    if (!bytes)
        row_set(reading->row, PROCESS_SHARED, 0);
    if (total > 0)
        row_set(reading->row, PROCESS_MEMORY_SHARE,
                (int64_t)MIN((double)bytes / (double)total * 1e6, 1e6));
}

static void apply_stat(const struct reading *reading)
{
    const struct task_stat *stat = &reading->stat;
    struct process *process = reading->process;
    struct row *row = reading->row;

    process->ppid = stat->ppid;
    process->flags &= ~(unsigned)(RESTLESS | ZOMBIE);
    if (stat->state == 'R' || stat->state == 'D')
        process->flags |= RESTLESS;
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
    row_set_counter(row, PROCESS_VIRTUAL, stat->virtual_bytes);
    row_set_counter(row, PROCESS_MINOR_FAULTS, stat->minor_faults);
    row_set_counter(row, PROCESS_MAJOR_FAULTS, stat->major_faults);
}

/*
 * What a process had reaped when first read is its past, unless it was born in this interval: it is
 * then a gain like any other, of which its children's own rows may show a part.
 */
static void begin_reaped(const struct reading *reading, int column, int kind, uint64_t amount)
{
    const struct sample_context *ctx = reading->collector->ctx;
    const struct table *earlier = sample_earlier(ctx, &process_spec);
    bool newborn =
        earlier && !table_find(earlier, reading->row->key) && earlier->uptime_ns >= 0 &&
        row_number(reading->row, PROCESS_START) >= earlier->uptime_ns - 2 * ctx->root->tick_ns;
    row_set_counter(reading->row, column, newborn ? 0 : amount);
    if (newborn && amount) {
        reading->books->gained.of[kind] += amount;
        reading->process->flags |= GAINED;
    }
}

/* Returns whether it has reaped a child since the last read. */
static bool apply_cpu(const struct reading *reading)
{
    struct books *books = reading->books;
    uint64_t tick = (uint64_t)reading->collector->ctx->root->tick_ns;
    uint64_t own = reading->collector->use_clocks ? (uint64_t)reading->process->clock_ns
                                                  : reading->stat.cpu_ticks * tick;
    uint64_t reaped = reading->stat.reaped_cpu_ticks * tick;
    row_set_counter(reading->row, PROCESS_CPU, own);
    if (row_has(reading->row, PROCESS_EXITED_CPU))
        books->gained.of[USAGE_CPU_NS] += rise(books->reaped_cpu_ns, reaped);
    else
        begin_reaped(reading, PROCESS_EXITED_CPU, USAGE_CPU_NS, reaped);

    /* Even a child too short to use a tick has faulted some pages in. */
    bool has_reaped =
        reading->stat.reaped_faults != books->reaped_faults || reaped != books->reaped_cpu_ns;
    books->reaped_faults = reading->stat.reaped_faults;
    books->reaped_cpu_ns = reaped;
    books->seen.of[USAGE_CPU_NS] = own + reaped;
    if (has_reaped)
        reading->process->flags |= GAINED;
    return has_reaped;
}

static void set_user(const struct reading *reading, uint64_t uid)
{
    struct collector *collector = reading->collector;
    bool settled;
    if (row_counter(reading->row, PROCESS_UID) != uid)
        reading->process->flags &= ~(unsigned)IO_DENIED;
    row_set_counter(reading->row, PROCESS_UID, uid);
    row_set_text(reading->row, PROCESS_USER,
                 users_name(&collector->users, collector->ctx, uid, &settled));
    if (!settled)
        reading->process->flags |= RESTLESS;
}

/* A process's directory belongs to its effective user, and asking costs a sixth of `status`. */
static void read_owner(const struct reading *reading)
{
    char name[16];
    struct stat directory;
    if (fstatat(reading->files.proc, FORMAT(name, "%d", reading->files.pid), &directory, 0) == 0)
        set_user(reading, directory.st_uid);
}

/* stat's own figure can be off by a batch of pages for each CPU; this one is exact. */
static bool read_statm(const struct reading *reading)
{
    char text[TASK_TEXT_SIZE];
    const char *at = text;
    uint64_t pages[3], page = (uint64_t)reading->collector->ctx->root->page_bytes;
    if (read_process_file(&reading->files, FILE_STATM, text) < 0 || scan_numbers(&at, pages, 3) < 3)
        return false;
    set_rss(reading, pages[1] * page);
    row_set_counter(reading->row, PROCESS_SHARED, pages[2] * page);
    return true;
}

static void read_status(const struct reading *reading)
{
    struct buffer *text = &reading->collector->text;
    char path[32];
    /* A long list of groups comes before the memory figures, so no fixed size would do. */
    file_read_all(reading->files.proc, FORMAT(path, "%d/status", reading->files.pid), text,
                  FILE_SIZE_LIMIT);

    const char *uids = after_key(text->bytes, "Uid:");
    uint64_t real_and_effective[2], kibibytes;
    if (uids && scan_numbers(&uids, real_and_effective, 2) == 2)
        set_user(reading, real_and_effective[1]);
    else
        read_owner(reading);

    if (row_set_keyed(reading->row, PROCESS_SHARED, text->bytes, "RssFile:", 1024) &&
        keyed_u64(text->bytes, "RssShmem:", &kibibytes))
        row_add(reading->row, PROCESS_SHARED, kibibytes * 1024);
    if (keyed_u64(text->bytes, "VmRSS:", &kibibytes))
        set_rss(reading, kibibytes * 1024);
    else if (!read_statm(reading))
        set_rss(reading,
                reading->stat.rss_pages * (uint64_t)reading->collector->ctx->root->page_bytes);
    if (!row_set_keyed(reading->row, PROCESS_SWAP, text->bytes, "VmSwap:", 1024) &&
        !reading->stat.virtual_bytes)
        row_set(reading->row, PROCESS_SWAP, 0);
}

static void read_memory_and_user(const struct reading *reading, enum depth depth)
{
    const struct collector *collector = reading->collector;
    int64_t rss = row_number(reading->row, PROCESS_RSS);
    bool may_have_swap = !collector->use_clocks || collector->swap_in_use;
    if (may_have_swap && (depth == READ_FULLY || row_number(reading->row, PROCESS_SWAP))) {
        read_status(reading);
        return;
    }
    read_owner(reading);
    if (reading->stat.kernel_thread || !read_statm(reading))
        set_rss(reading, 0);
    if (!may_have_swap)
        row_set(reading->row, PROCESS_SWAP, 0);
    else if (row_number(reading->row, PROCESS_RSS) < rss)
        read_status(reading);
}

static void read_wait(const struct reading *reading)
{
    uint64_t waited = 0;
    if (ledger_update(&reading->books->ledger, &reading->files, reading->stat.threads,
                      reading->collector->use_clocks, &waited))
        row_add(reading->row, PROCESS_WAIT, waited);
}

/*
 * The process's counter also takes in the I/O of threads that have exited, which is its own, and
 * of children it has reaped, which is not. Around a reaping, only its threads' counters are used.
 */
static void split_io(const struct reading *reading, int kind, uint64_t total, uint64_t by_threads,
                     bool has_reaped)
{
    int own_column = kind == USAGE_READ ? PROCESS_READ : PROCESS_WRITE;
    int exited_column = kind == USAGE_READ ? PROCESS_EXITED_READ : PROCESS_EXITED_WRITE;
    struct books *books = reading->books;
    if (total < books->seen.of[kind] && row_has(reading->row, own_column)) {
        row_set(reading->row, own_column, 0); /* passes the reset on */
    } else if (row_has(reading->row, own_column)) {
        uint64_t risen = total - books->seen.of[kind];
        uint64_t own = has_reaped ? MIN(by_threads, risen) : risen;
        row_add(reading->row, own_column, own);
        books->gained.of[kind] += risen - own;
        if (risen > own)
            reading->process->flags |= GAINED;
    } else {
        uint64_t own = books->reaped_faults ? MIN(by_threads, total) : total;
        row_set_counter(reading->row, own_column, own);
        begin_reaped(reading, exited_column, kind, total - own);
    }
    books->seen.of[kind] = total;
}

static void read_io(const struct reading *reading, bool has_reaped)
{
    struct books *books = reading->books;
    char text[TASK_TEXT_SIZE];
    struct task_io total, by_threads = {0};
    ssize_t length = read_process_file(&reading->files, FILE_IO, text);
    if (length < 0 || !parse_io(text, &total)) {
        if (!is_denial(length) ||
            (reading->process->flags & ZOMBIE && row_has(reading->row, PROCESS_READ)))
            return;
        reading->process->flags |= IO_DENIED;
        for (int column = PROCESS_READ; column <= PROCESS_EXITED_WRITE; column++)
            row_unset(reading->row, column);
        return;
    }
    if (total.read != books->seen.of[USAGE_READ] || total.written != books->seen.of[USAGE_WRITTEN])
        by_threads = ledger_own_io(&books->ledger, &reading->files);
    split_io(reading, USAGE_READ, total.read, by_threads.read, has_reaped);
    split_io(reading, USAGE_WRITTEN, total.written, by_threads.written, has_reaped);
}

static void take_command(void *context, int result, struct buffer *command)
{
    struct process *process = context;
    struct row *row = process->row;
    /* An answer that comes late may be old by now, so it is asked for once more. */
    if (result == CALL_TIMED_OUT || row_number(row, PROCESS_STALE))
        process->flags |= RESTLESS;
    row_set(row, PROCESS_STALE, result == CALL_TIMED_OUT);
    if (result == 0 && command->length)
        row_set_string(row, PROCESS_COMMAND, command->bytes);
    /* One that has given up its memory keeps the command that it had. */
    else if ((result == 0 && row_number(row, PROCESS_VIRTUAL)) || !row_has(row, PROCESS_COMMAND))
        row_copy_cell(row, PROCESS_COMMAND, row, PROCESS_NAME);
}

static void read_command(const struct reading *reading)
{
    const struct sample_context *ctx = reading->collector->ctx;
    char path[PATH_MAX];
    if (reading->stat.kernel_thread)
        row_copy_cell(reading->row, PROCESS_COMMAND, reading->row, PROCESS_NAME);
    else
        timed_calls_add(ctx->timed_calls, fetch_command,
                        FORMAT(path, "%s/proc/%d/cmdline", ctx->root->prefix, reading->files.pid),
                        take_command, reading->process);
}

/* It reads "0" to someone who may not know. */
static void read_blocked_in(const struct reading *reading)
{
    char path[32], function[128];
    bool known = reading->stat.state == 'D' &&
                 file_read_line(reading->files.proc, FORMAT(path, "%d/wchan", reading->files.pid),
                                function, sizeof function) &&
                 *function && !equals(function, "0");
    row_set_string(reading->row, PROCESS_BLOCKED_IN, known ? function : NULL);
}

static void read_rest(const struct reading *reading, enum depth depth, bool has_reaped)
{
    struct process *process = reading->process;
    if (depth == READ_FULLY)
        process->flags &= ~(unsigned)(INCOMPLETE | IO_DENIED);
    read_memory_and_user(reading, depth);
    read_wait(reading);
    read_blocked_in(reading);
    if (!(process->flags & IO_DENIED))
        read_io(reading, has_reaped || reading->books->reaped_lately);
    reading->books->reaped_lately = has_reaped;
    read_command(reading);
}

void read_process(struct collector *collector, struct process *process, enum depth depth)
{
    const struct sysroot *root = collector->ctx->root;
    struct reading reading = {collector, process, .files = {root->proc, process->pid}};
    if (process->flags & KEEPS_FILES)
        reading.files.kept = process->books->files;

    char text[TASK_TEXT_SIZE];
    ssize_t length = read_process_file(&reading.files, FILE_STAT, text);
    if (is_shortage(length)) { /* a known process keeps its row, and is read in the next pass */
        collector->shortage = (int)length;
        process->flags |= process->row ? RESTLESS : GONE;
        return;
    }
    if (length <= 0 || !parse_stat(text, &reading.stat)) {
        process->flags |= GONE;
        return;
    }
    if (process->row && process->row->key.generation != reading.stat.start_ticks) {
        forget_process(collector, process);
        reading.files.kept = NULL;
    }
    if (!process->row)
        admit(process, &reading.stat, root);
    reading.books = process->books;
    reading.books->read_in = collector->sample_number;

    uint64_t hash = hash_bytes(text, (size_t)length);
    bool complete = !(process->flags & INCOMPLETE);
    if (depth == READ_IF_CHANGED && complete && hash == reading.books->stat_hash)
        return;
    if (depth != READ_BRIEFLY &&
        (depth == READ_IF_CHANGED || !complete ||
         !equals(row_string(process->row, PROCESS_NAME), reading.stat.name)))
        depth = READ_FULLY;
    reading.books->stat_hash = hash;
    reading.row = row_edit(&process->row);
    if (!reading.stat.virtual_bytes &&
        !equals(row_string(reading.row, PROCESS_NAME), reading.stat.name))
        row_unset(reading.row, PROCESS_COMMAND); /* it is of the program before an exec */
    apply_stat(&reading);
    bool has_reaped = apply_cpu(&reading);

    if (depth != READ_BRIEFLY) {
        read_rest(&reading, depth, has_reaped);
        return;
    }
    read_owner(&reading);
    set_rss(&reading, reading.stat.rss_pages * (uint64_t)root->page_bytes);
}
