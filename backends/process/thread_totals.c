#include "backends/process/thread_totals.h"

static bool reread(struct thread_baseline *thread, const struct task_files *files, bool alone,
                   uint64_t *waited_ns)
{
    char text[TASK_TEXT_SIZE];
    struct task_times times;
    ssize_t length = alone ? read_process_file(files, FILE_SCHEDSTAT, text)
                           : read_thread_file(files, thread->tid, FILE_SCHEDSTAT, text);
    if (length < 0 || !parse_schedstat(text, &times)) {
        thread->ran = true;
        return false;
    }
    if (times.run_ns < thread->times.run_ns) /* a new thread has reused this id */
        *thread = (struct thread_baseline){.tid = thread->tid};
    thread->ran |= times.run_ns != thread->times.run_ns;
    *waited_ns += rise(thread->times.wait_ns, times.wait_ns);
    thread->times = times;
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
                                uint64_t *waited_ns)
{
    size_t busy = 0;
    vector_each(thread, &totals->threads)
        busy += thread->ran;
    bool worthwhile = busy <= totals->threads.count / 2, all_read = true;
    vector_each(thread, &totals->threads) {
        bool ran = thread->ran;
        thread->ran = false;
        if (ran && worthwhile)
            all_read &= reread(thread, files, false, waited_ns);
    }
    return busy && worthwhile && all_read &&
           exited_threads_time(totals, files->pid) == totals->exited_threads_ns;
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

bool thread_totals_update(struct thread_totals *totals, const struct task_files *files,
                          int64_t thread_count, bool use_clock, uint64_t *waited_ns)
{
    int pid = files->pid;
    if (thread_count > 1) {
        if (use_clock && reread_busy_threads(totals, files, waited_ns))
            return true;
        int_vector tids = {0};
        bool listed = list_threads(files, &tids) == 0 && tids.count, any_read = false;
        if (listed)
            set_thread_list(totals, &tids);
        vector_free(&tids);
        if (listed) {
            vector_each(thread, &totals->threads)
                any_read |= reread(thread, files, false, waited_ns);
            totals->exited_threads_ns = use_clock ? exited_threads_time(totals, pid) : 0;
            return any_read;
        }
    }
    if (totals->threads.count != 1 || totals->threads.items[0].tid != pid)
        set_thread_list(totals, &(int_vector){&pid, 1, 1});
    totals->threads.items[0].ran = true;
    totals->exited_threads_ns = -1;
    return reread(totals->threads.items, files, true, waited_ns);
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
