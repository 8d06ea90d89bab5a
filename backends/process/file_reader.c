/* Fills a process's record from its files in /proc. */
#include <sys/stat.h>

#include "backends/process/record.h"
#include "util/parse.h"

static int *kept_files_of(const struct process *process)
{
    return process->flags & KEEPS_FILES ? process->state->kept_files : NULL;
}

void close_kept_files(struct collector *collector, const struct process *process,
                      enum task_file first)
{
    struct task_files files = {.kept = kept_files_of(process),
                               .spare = &collector->spare_descriptors};
    for (enum task_file file = first; file < KEPT_FILE_COUNT; file++)
        close_kept_file(&files, file);
}

static struct task_files own_files(const struct process_read *read)
{
    return (struct task_files){read->collector->ctx->root->proc, read->process->pid,
                               kept_files_of(read->process), &read->collector->spare_descriptors};
}

/* The same, or another thread's files if the main thread has exited. */
static struct task_files living_files(const struct process_read *read)
{
    struct task_files files = own_files(read);
    int tid = read->record.living_thread;
    return tid == files.pid ? files : (struct task_files){files.proc, tid};
}

/* If the main thread has exited, another thread gives the parts of stat that it has lost. */
static void choose_living_thread(struct process_read *read, const struct task_files *files)
{
    struct process_record *record = &read->record;
    record->living_thread = files->pid;
    if (!record->stat.exiting || record->stat.threads <= 1)
        return;
    struct task_stat stat;
    int tid = read->process->row ? process_living_thread(read->process->row) : files->pid;
    if (!read_thread_stat(files, tid, &stat) || stat.exiting)
        tid = find_living_thread(files, &stat);
    if (!tid)
        return;
    record->living_thread = tid;
    record->stat.state = stat.state;
    record->stat.last_cpu = stat.last_cpu;
    record->stat.virtual_bytes = stat.virtual_bytes;
    record->stat.rss_pages = stat.rss_pages;
}

int read_stat_file(struct process_read *read)
{
    struct process_record *record = &read->record;
    struct task_files files = own_files(read);
    char text[TASK_TEXT_SIZE];
    ssize_t length = read_process_file(&files, FILE_STAT, text);
    if (length <= 0 || !parse_stat(text, &record->stat))
        return length < 0 ? (int)length : -ENODATA;
    choose_living_thread(read, &files);
    record->hash = hash_bytes(text, (size_t)length) + record->stat.rss_pages;
    record->cpu_ns = read->collector->use_clocks
                         ? (uint64_t)read->process->clock_ns
                         : record->stat.cpu_ticks * (uint64_t)read->collector->ctx->root->tick_ns;
    return 0;
}

/* The effective user owns /proc/PID, and fstatat costs a sixth of reading `status`. */
void read_user_file(struct process_read *read)
{
    char name[16];
    struct stat directory;
    if (read->record.uid == NOT_READ &&
        fstatat(read->collector->ctx->root->proc, FORMAT(name, "%d", read->record.living_thread),
                &directory, 0) == 0)
        read->record.uid = directory.st_uid;
}

static int64_t bytes_of(uint64_t count, int64_t unit_bytes)
{
    return (int64_t)MIN(count, (uint64_t)(INT64_MAX / 2 / unit_bytes)) * unit_bytes;
}

/* The RSS in statm is exact. The RSS in stat can be off by a batch of pages for each CPU. */
static bool read_statm(struct process_read *read)
{
    char text[TASK_TEXT_SIZE];
    const char *at = text;
    struct task_files files = living_files(read);
    uint64_t pages[3];
    if (read_process_file(&files, FILE_STATM, text) < 0 || scan_numbers(&at, pages, 3) < 3)
        return false;
    read->record.rss_bytes = bytes_of(pages[1], read->collector->ctx->root->page_bytes);
    read->record.shared_bytes = bytes_of(pages[2], read->collector->ctx->root->page_bytes);
    return true;
}

static int64_t status_bytes(const char *text, const char *key, int64_t otherwise)
{
    uint64_t kibibytes;
    return keyed_u64(text, key, &kibibytes) ? bytes_of(kibibytes, 1024) : otherwise;
}

static void read_status(struct process_read *read)
{
    struct process_record *record = &read->record;
    const struct sysroot *root = read->collector->ctx->root;
    char path[32];
    /* The list of groups, which can be very long, comes before the memory figures. */
    file_read_all(root->proc, FORMAT(path, "%d/status", record->living_thread),
                  &read->collector->text, FILE_SIZE_LIMIT);
    const char *text = read->collector->text.bytes, *uids = after_key(text, "Uid:");
    uint64_t real_and_effective[2];
    if (uids && scan_numbers(&uids, real_and_effective, 2) == 2)
        record->uid = (int64_t)MIN(real_and_effective[1], INT64_MAX);

    record->swap_bytes = status_bytes(text, "VmSwap:", record->stat.virtual_bytes ? NOT_READ : 0);
    record->huge_bytes = status_bytes(text, "HugetlbPages:", 0);
    record->rss_bytes = status_bytes(text, "VmRSS:", NOT_READ);
    record->shared_bytes = status_bytes(text, "RssFile:", NOT_READ);
    if (record->shared_bytes != NOT_READ)
        record->shared_bytes += status_bytes(text, "RssShmem:", 0);
    /* Before Linux 4.5, only statm has the shared part. */
    if ((record->rss_bytes == NOT_READ || record->shared_bytes == NOT_READ) && !read_statm(read) &&
        record->rss_bytes == NOT_READ)
        record->rss_bytes = bytes_of(record->stat.rss_pages, root->page_bytes);
}

/* Only `status` has swap and huge pages, and it is costly. It is read if they may have changed. */
void read_memory_files(struct process_read *read)
{
    const struct collector *collector = read->collector;
    struct process_record *record = &read->record;
    if (read->depth == READ_STAT_ONLY) {
        record->rss_bytes = bytes_of(record->stat.rss_pages, collector->ctx->root->page_bytes);
        return;
    }
    if (read->depth == READ_BRIEFLY && read->has_same_pages)
        return;
    bool is_full = read->depth == READ_FULLY;
    bool may_have_huge_pages = collector->has_huge_pages || row_has(read->row, PROCESS_HUGE_PAGES);
    if (!collector->use_clocks ||
        (collector->swap_in_use && (is_full || row_number(read->row, PROCESS_SWAP))) ||
        (may_have_huge_pages && (is_full || !read->has_same_pages))) {
        read_status(read);
        return;
    }
    if (record->stat.kernel_thread || !read_statm(read))
        record->rss_bytes = 0;
    if (!collector->swap_in_use)
        record->swap_bytes = 0;
    else if (record->rss_bytes < row_number(read->row, PROCESS_RSS))
        read_status(read);
}

void read_io_file(struct process_read *read)
{
    char text[TASK_TEXT_SIZE];
    struct task_files files = living_files(read);
    ssize_t length =
        read->process->flags & IO_DENIED ? -EACCES : read_process_file(&files, FILE_IO, text);
    read->record.io_result = length < 0                         ? (int)length
                             : parse_io(text, &read->record.io) ? 0
                                                                : -ENODATA;
}

/* This comes after read_io_file, since each thread that ran must be found if any has done I/O. */
void read_thread_files(struct process_read *read)
{
    struct collector *collector = read->collector;
    struct process_record *record = &read->record;
    struct thread_totals *totals = &read->state->thread_totals;
    const uint64_t *earlier = read->state->last_usage.of;
    bool has_new_io = record->io_result == 0 && (record->io.read != earlier[USAGE_READ] ||
                                                 record->io.written != earlier[USAGE_WRITTEN]);
    bool may_take_turns = read->process->flags & RAN && !has_new_io &&
                          !ints_contain(&collector->ctx->request->focus, read->process->pid);
    struct task_files files = own_files(read);
    uint64_t waited = (uint64_t)MAX(record->waited_ns, 0); /* from a pass that was not complete */
    if (thread_totals_update(totals, &files, record->stat.threads, collector->use_clocks,
                             may_take_turns ? &collector->thread_turns : NULL, &waited))
        record->waited_ns = (int64_t)MIN(waited, INT64_MAX);
    if (totals->is_partial) /* so that the other threads are read as soon as the process sleeps */
        read->process->flags |= FORCE_REREAD;
    if (has_new_io) {
        struct task_io own = thread_totals_own_io(totals, &files);
        record->io_by_threads.read += own.read;
        record->io_by_threads.written += own.written;
    }
}
