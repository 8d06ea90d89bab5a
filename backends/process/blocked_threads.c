/*
 * Finds the threads that stay in uninterruptible sleep. /proc/PID/stat has only the main thread's
 * state, and reading every thread's in every sample would cost too much. A thread must run to enter
 * that state. So its state is read once, when it has not run between two searches.
 */
#include "backends/process/collector.h"
#include "model/value.h"

#define SEARCH_PERIOD (2 * SECOND)

/*
 * A large machine has tens of thousands of threads that already slept when hwtop first saw them.
 * One search reads only this many of those, or more if the load shows that some thread may be
 * stuck.
 */
#define OLD_SLEEPERS_READ 64
#define OLD_SLEEPERS_READ_IN_A_HURRY 2048

/* The load counts threads in uninterruptible sleep, although they use no CPU. */
static bool load_exceeds_cpu_use(const struct collector *collector)
{
    const struct snapshot *snapshot = collector->ctx->snapshot;
    double busy_cpus =
        value_or(system_value(snapshot, "cpu_percent"), 0) / 100 * (double)collector->cpu_count;
    return value_or(system_value(snapshot, "load_1"), 0) > busy_cpus + 0.5;
}

static bool is_uninterruptible(const struct task_files *files, const struct thread_baseline *thread)
{
    struct task_stat stat;
    if (thread->state)
        return thread->state == 'D';
    return read_thread_stat(files, thread->tid, &stat) && stat.state == 'D';
}

/* Returns false if a thread must be looked at again in the next search. */
static bool search_process(const struct collector *collector, struct process *process, int *budget)
{
    struct task_files files = {collector->ctx->root->proc, process->pid};
    struct process_state *state = process->state;
    bool is_done = true;
    vector_each(thread, &state->thread_totals.threads) {
        if (thread->sleep == SLEEP_UNSEEN || thread->searched_run_ns != thread->times.run_ns) {
            thread->sleep = thread->sleep == SLEEP_UNSEEN ? SLEEP_OLD : SLEEP_NEW;
            thread->searched_run_ns = thread->times.run_ns;
        } else if (state->thread_totals.is_partial && thread->ran) {
            thread->sleep = SLEEP_NEW; /* it may only be waiting for its turn to be read */
        } else if (thread->sleep == SLEEP_NEW || !collector->use_clocks || thread->state ||
                   (thread->sleep == SLEEP_OLD && (*budget)-- > 0)) {
            if (!is_uninterruptible(&files, thread)) {
                thread->sleep = SLEEP_INTERRUPTIBLE;
                continue;
            }
            state->blocked_thread = thread->tid;
            thread->is_busy = true; /* so that the next update reads it */
            process->flags |= FORCE_REREAD;
            return false;
        }
        is_done &= thread->sleep == SLEEP_INTERRUPTIBLE;
    }
    return is_done;
}

void find_blocked_threads(struct collector *collector)
{
    if (!sample_due(collector->ctx, &collector->searched_threads_ns, SEARCH_PERIOD))
        return;
    int budget = load_exceeds_cpu_use(collector) ? OLD_SLEEPERS_READ_IN_A_HURRY : OLD_SLEEPERS_READ;
    /* hwtop itself leaves a thread behind in each call that hangs, as statvfs on a dead mount. */
    vector_each(process, &collector->processes)
        if (process->flags & THREADS_TO_SEARCH && !process->state->blocked_thread &&
            process->pid != collector->ctx->root->hwtop_pid &&
            search_process(collector, process, &budget))
            process->flags &= ~(unsigned)THREADS_TO_SEARCH;
}

void confirm_blocked_thread(struct process_state *state, const struct task_files *files)
{
    const struct thread_baseline *thread =
        vector_search(&state->thread_totals.threads, &state->blocked_thread, compare_ints);
    if (!thread || thread->searched_run_ns != thread->times.run_ns ||
        !is_uninterruptible(files, thread))
        state->blocked_thread = 0;
}
