#include "backends/process/thread_totals.h"

static bool reread(struct thread_mark *mark, const struct task_files *files, bool alone,
                   uint64_t *waited_ns)
{
    char text[TASK_TEXT_SIZE];
    struct task_times times;
    ssize_t length = alone ? read_process_file(files, FILE_SCHEDSTAT, text)
                           : read_thread_file(files, mark->tid, FILE_SCHEDSTAT, text);
    if (length < 0 || !parse_schedstat(text, &times)) {
        mark->ran = true;
        return false;
    }
    if (times.run_ns < mark->times.run_ns) /* a new thread with the id of an old one */
        *mark = (struct thread_mark){.tid = mark->tid};
    mark->ran |= times.run_ns != mark->times.run_ns;
    *waited_ns += rise(mark->times.wait_ns, times.wait_ns);
    mark->times = times;
    return true;
}

static int64_t untraced(const struct ledger *ledger, int pid)
{
    uint64_t traced = 0;
    vector_each(mark, &ledger->threads)
        traced += mark->times.run_ns;
    return process_clock_ns(pid) - (int64_t)traced;
}

/* Reads the threads that ran last time. If they explain the whole clock, no other has run. */
static bool same_threads_ran(struct ledger *ledger, const struct task_files *files,
                             uint64_t *waited_ns)
{
    size_t busy = 0;
    vector_each(mark, &ledger->threads)
        busy += mark->ran;
    bool worthwhile = busy <= ledger->threads.count / 2, all_read = true;
    vector_each(mark, &ledger->threads) {
        bool ran = mark->ran;
        mark->ran = false;
        if (ran && worthwhile)
            all_read &= reread(mark, files, false, waited_ns);
    }
    return busy && worthwhile && all_read && untraced(ledger, files->pid) == ledger->untraced_ns;
}

static void follow_threads(struct ledger *ledger, const int_vector *tids)
{
    __typeof__(ledger->threads) current = {0};
    vector_reserve(&current, tids->count);
    vector_each(tid, tids) {
        const struct thread_mark *known = vector_search(&ledger->threads, tid, compare_ints);
        vector_push(&current, known ? *known : (struct thread_mark){.tid = *tid, .ran = true});
    }
    vector_free(&ledger->threads);
    ledger->threads = current;
}

bool ledger_update(struct ledger *ledger, const struct task_files *files, int64_t thread_count,
                   bool use_clock, uint64_t *waited_ns)
{
    int pid = files->pid;
    if (thread_count > 1) {
        if (use_clock && same_threads_ran(ledger, files, waited_ns))
            return true;
        int_vector tids = {0};
        bool listed = list_threads(files, &tids) == 0 && tids.count, any_read = false;
        if (listed)
            follow_threads(ledger, &tids);
        vector_free(&tids);
        if (listed) {
            vector_each(mark, &ledger->threads)
                any_read |= reread(mark, files, false, waited_ns);
            ledger->untraced_ns = use_clock ? untraced(ledger, pid) : 0;
            return any_read;
        }
    }
    if (ledger->threads.count != 1 || ledger->threads.items[0].tid != pid)
        follow_threads(ledger, &(int_vector){&pid, 1, 1});
    ledger->threads.items[0].ran = true;
    ledger->untraced_ns = -1;
    return reread(ledger->threads.items, files, true, waited_ns);
}

struct task_io ledger_own_io(struct ledger *ledger, const struct task_files *files)
{
    struct task_io risen = {0};
    vector_each(mark, &ledger->threads) {
        char text[TASK_TEXT_SIZE];
        struct task_io io;
        if (!mark->ran || read_thread_file(files, mark->tid, FILE_IO, text) < 0 ||
            !parse_io(text, &io))
            continue;
        risen.read += rise(mark->io.read, io.read);
        risen.written += rise(mark->io.written, io.written);
        mark->io = io;
    }
    return risen;
}
