#include "backends/process/thread_totals.h"

#include "util/clock.h"

#define READS_PER_SECOND 1000
#define LONGEST_ROUND (10 * SECOND)

void thread_turns_advance(struct thread_turns *turns, int64_t interval_ns)
{
    int64_t allowed =
        MAX(READS_PER_SECOND * (interval_ns / MILLISECOND) / 1000, READS_PER_SECOND / 2);
    int64_t needed = ((int64_t)turns->demand + allowed - 1) / allowed;
    int64_t count = MAX(MIN(needed, LONGEST_ROUND / MAX(interval_ns, MILLISECOND)), 1);
    if (++turns->current >= turns->count) { /* a round must end before its length can change */
        turns->count = (uint32_t)count;
        turns->current = 0;
    }
    turns->demand = 0;
    turns->interval_ns = interval_ns;
}

/* `files` are those of the thread itself. */
static bool reread(struct thread_baseline *thread, const struct task_files *files,
                   uint64_t *waited_ns)
{
    char text[TASK_TEXT_SIZE];
    struct task_times times;
    ssize_t length = read_process_file(files, FILE_SCHEDSTAT, text);
    if (length < 0 || !parse_schedstat(text, &times)) {
        thread->ran = true;
        return false;
    }
    if (times.run_ns < thread->times.run_ns) /* a new thread has reused this id */
        *thread = (struct thread_baseline){.tid = thread->tid};
    thread->ran |= times.run_ns != thread->times.run_ns;
    *waited_ns += rise(thread->times.wait_ns, times.wait_ns);
    thread->times = times;
    thread->state = 0;
    return true;
}

static int64_t exited_threads_time(const struct thread_totals *totals, int pid)
{
    uint64_t living_ns = 0;
    vector_each(thread, &totals->threads)
        living_ns += thread->times.run_ns;
    return process_clock_ns(pid) - (int64_t)living_ns;
}

/*
 * Rereads the threads that ran last time. Returns true if their times explain the whole rise of the
 * process's clock, which proves that no other thread has run.
 */
static bool reread_busy_threads(struct thread_totals *totals, const struct task_files *files,
                                bool use_clock, uint64_t *waited_ns)
{
    size_t busy = 0;
    vector_each(thread, &totals->threads)
        busy += thread->ran;
    bool worthwhile = use_clock && busy <= totals->threads.count / 2, all_read = true;
    vector_each(thread, &totals->threads) {
        thread->is_read = thread->ran && worthwhile;
        if (thread->is_read) {
            thread->ran = false;
            all_read &= reread(thread, &(struct task_files){files->proc, thread->tid}, waited_ns);
        }
    }
    return busy && worthwhile && all_read &&
           exited_threads_time(totals, files->pid) == totals->exited_threads_ns;
}

/* Rereads a thread, and notes whether it is busy. Its last read was `elapsed_ns` ago. */
static bool reread_one(struct thread_baseline *thread, const struct task_files *files,
                       int64_t elapsed_ns, uint64_t *waited_ns)
{
    uint64_t before = thread->times.run_ns + thread->times.wait_ns;
    bool is_new = !before;
    thread->ran &= thread->is_read || is_new;
    bool is_known = reread(thread, &(struct task_files){files->proc, thread->tid}, waited_ns);
    thread->is_busy = !is_new && rise(before, thread->times.run_ns + thread->times.wait_ns) >
                                     (uint64_t)elapsed_ns / BUSY_SHARE;
    return is_known;
}

/*
 * Rereads the busy threads, and those whose turn it is. Returns false if one of them has exited.
 * A thread that has become busy is found at its turn.
 */
static bool take_turn(struct thread_totals *totals, const struct task_files *files,
                      const struct thread_turns *turns, uint64_t *waited_ns)
{
    uint32_t turn = turns->current + (uint32_t)files->pid;
    vector_each(thread, &totals->threads) {
        bool is_due = turn++ % turns->count == 0 || thread->is_busy;
        int64_t elapsed_ns = turns->interval_ns * (thread->is_busy ? 1 : turns->count);
        if (is_due && !thread->is_read) {
            if (!reread_one(thread, files, elapsed_ns, waited_ns))
                return false;
            thread->is_read = true;
        }
    }
    return true;
}

static void set_thread_list(struct thread_totals *totals, const int_vector *tids)
{
    __typeof__(totals->threads) current = {0};
    vector_reserve(&current, tids->count);
    vector_each(tid, tids) {
        const struct thread_baseline *known = vector_search(&totals->threads, tid, compare_ints);
        vector_push(&current, known ? *known : (struct thread_baseline){.tid = *tid, .ran = true});
    }
    vector_free(&totals->threads);
    totals->threads = current;
}

/*
 * Here and in the functions that this calls, `files->proc` is the process's folder `task`, because
 * each part of a path costs a lookup. Returns 1 if any wait is known, 0 if none is, and -1 if the
 * threads cannot be listed.
 */
static int update_several(struct thread_totals *totals, const struct task_files *files,
                          int64_t thread_count, bool use_clock, struct thread_turns *turns,
                          uint64_t *waited_ns)
{
    if (reread_busy_threads(totals, files, use_clock, waited_ns))
        return 1;
    if (turns)
        turns->demand += (size_t)thread_count;
    totals->is_partial = turns && turns->count > 1 &&
                         totals->threads.count == (size_t)thread_count &&
                         take_turn(totals, files, turns, waited_ns);
    if (totals->is_partial)
        return 1;

    int_vector tids = {0};
    bool listed = directory_numbers(files->proc, ".", "", &tids) == 0 && tids.count, any = false;
    if (listed)
        set_thread_list(totals, &tids);
    vector_free(&tids);
    if (!listed)
        return -1;
    int64_t round_ns = turns ? turns->interval_ns * turns->count : SECOND;
    vector_each(thread, &totals->threads)
        any |= reread_one(thread, files, round_ns, waited_ns);
    totals->exited_threads_ns = use_clock ? exited_threads_time(totals, files->pid) : 0;
    return any;
}

bool thread_totals_update(struct thread_totals *totals, const struct task_files *files,
                          int64_t thread_count, bool use_clock, struct thread_turns *turns,
                          uint64_t *waited_ns)
{
    int pid = files->pid;
    totals->is_partial = false;
    if (thread_count > 1) {
        char path[32];
        struct task_files threads = {directory_open(files->proc, FORMAT(path, "%d/task", pid)),
                                     pid};
        if (is_shortage(threads.proc))
            return false;
        int result = threads.proc < 0 ? -1
                                      : update_several(totals, &threads, thread_count, use_clock,
                                                       turns, waited_ns);
        file_close(&threads.proc);
        if (result >= 0)
            return result;
    }
    if (totals->threads.count != 1 || totals->threads.items[0].tid != pid)
        set_thread_list(totals, &(int_vector){&pid, 1, 1});
    totals->threads.items[0].ran = true;
    totals->exited_threads_ns = -1;
    return reread(totals->threads.items, files, waited_ns);
}

struct task_io thread_totals_own_io(struct thread_totals *totals, const struct task_files *files)
{
    struct task_io risen = {0};
    vector_each(thread, &totals->threads) {
        char text[TASK_TEXT_SIZE];
        struct task_io io;
        if (!thread->ran || read_thread_file(files, thread->tid, FILE_IO, text) < 0 ||
            !parse_io(text, &io))
            continue;
        risen.read += rise(thread->io.read, io.read);
        risen.written += rise(thread->io.written, io.written);
        thread->io = io;
    }
    return risen;
}
