#include "backends/trace/jobs/progress.h"

#include "util/clock.h"

/* Heartbeats, and the faults of NUMA balancing, stay below these rates. */
#define LEAST_FAULTS_PER_SECOND 200
#define LEAST_OWN_BYTES_PER_SECOND 4096
#define LEAST_PROCESS_BYTES_PER_SECOND (256 << 10)
#define LEAST_HELPER_SHARE 0.05 /* of one CPU */

#define SAME_SAMPLES_BEFORE_WATCHING 2
#define WATCH_PERIOD (2 * SECOND)
/* A wait in Python calls the C library now and then. Native work is there in sample after sample.
 */
#define NEW_REGISTER_SAMPLES 3

enum call_status {
    CALL_UNKNOWN,
    CALL_CONTINUES,
    CALL_RETURNED
};

static bool is_new(struct recent_hashes *recent, uint64_t hash)
{
    array_each(known, recent->hashes)
        if (*known == hash)
            return false;
    recent->hashes[recent->next++ % REMEMBERED_HASHES] = hash;
    return true;
}

static bool is_waiting(const struct observation *seen)
{
    return seen->state == THREAD_WAITING || seen->state == THREAD_FOLLOWING ||
           (seen->state == THREAD_IDLE && seen->activity == ACTIVITY_DATA);
}

static double rate(const struct job_progress *progress, const struct progress_sample *sample,
                   uint64_t before, uint64_t now)
{
    return (double)rise(before, now) /
           to_seconds(MAX(sample->counters->time_ns - progress->counters.time_ns, MILLISECOND));
}

/* One burst from another thread is a logger or a monitor. A transfer or a compilation lasts longer.
 */
static bool has_moved_data(struct job_progress *progress, const struct progress_sample *sample)
{
    const struct thread_counters *before = &progress->counters, *now = sample->counters;
    bool was_transferring = progress->is_transferring;
    progress->is_transferring = rate(progress, sample, before->process_bytes, now->process_bytes) >=
                                    LEAST_PROCESS_BYTES_PER_SECOND ||
                                rate(progress, sample, before->process_faults,
                                     now->process_faults) >= LEAST_FAULTS_PER_SECOND;
    return (was_transferring && progress->is_transferring) ||
           rate(progress, sample, before->own_faults, now->own_faults) >= LEAST_FAULTS_PER_SECOND ||
           rate(progress, sample, before->own_bytes, now->own_bytes) >= LEAST_OWN_BYTES_PER_SECOND;
}

/* The threads of NCCL spin in a hung job too, so they count only if the wait may be for them. */
static bool has_working_helpers(const struct job_progress *progress,
                                const struct progress_sample *sample)
{
    const struct thread_counters *before = &progress->counters, *now = sample->counters;
    enum activity activity = sample->seen->activity;
    double others = rate(progress, sample, before->process_ns, now->process_ns) -
                    rate(progress, sample, before->run_ns, now->run_ns);
    /* The backward pass is compiled on the autograd thread, with the help of child processes. */
    if (ends_with(text_or(sample->seen->call, ""), "ReadyQueue::pop"))
        return sample->has_busy_descendants;
    if (activity != ACTIVITY_OTHER && activity != ACTIVITY_LOCK && activity != ACTIVITY_DATA)
        return false;
    return others >= LEAST_HELPER_SHARE * SECOND ||
           (activity != ACTIVITY_DATA && sample->has_busy_descendants);
}

/* Whether the innermost call outside the wait has returned since the watchpoint was set. */
static enum call_status check_watchpoint(struct job_progress *progress,
                                         const struct progress_sample *sample)
{
    if (!progress->watchpoint.address)
        return CALL_UNKNOWN;
    bool has_fired = watchpoint_has_fired(&progress->watchpoint);
    if (!has_fired && progress->watchpoint.address == sample->marks->resumes_at)
        return CALL_CONTINUES;
    watchpoint_close(&progress->watchpoint);
    return has_fired ? CALL_RETURNED : CALL_UNKNOWN;
}

static void set_watchpoint(struct job_progress *progress, const struct progress_sample *sample)
{
    uint64_t address = sample->marks->resumes_at;
    int64_t now_ns = sample->counters->time_ns;
    progress->same_samples =
        address && address == progress->resumes_at ? progress->same_samples + 1 : 0;
    progress->resumes_at = address;
    if (progress->watchpoint.address || progress->same_samples < SAME_SAMPLES_BEFORE_WATCHING ||
        now_ns - progress->watched_ns < WATCH_PERIOD)
        return;
    progress->watched_ns = now_ns;
    progress->cannot_watch = !watchpoint_open(&progress->watchpoint, sample->pid, address);
}

/* One long call into native code changes no Python variable, but it does change the registers. */
static bool is_computing(struct job_progress *progress, const struct progress_sample *sample,
                         enum call_status call)
{
    if (sample->seen->state != THREAD_RUNNING) {
        progress->new_register_samples = 0;
        return false;
    }
    /* A thread that perf could sample before has only missed its turn on a CPU. */
    if (!sample->marks->registers)
        return !progress->has_had_registers;
    progress->has_had_registers = true;
    bool is_native = sample->seen->is_in_native_code || call == CALL_CONTINUES;
    bool is_novel = is_native && is_new(&progress->registers, sample->marks->registers);
    progress->new_register_samples = is_novel ? progress->new_register_samples + 1 : 0;
    return progress->new_register_samples >= NEW_REGISTER_SAMPLES;
}

static bool has_new_state(struct job_progress *progress, const struct progress_sample *sample,
                          enum call_status call)
{
    const struct thread_counters *before = &progress->counters, *now = sample->counters;
    const struct observation *seen = sample->seen;
    /* Other threads can change the objects that a waiting frame points to. */
    uint64_t variables = sample->marks->variables;
    bool has_new_variables = variables && is_new(&progress->variables, variables);
    if (call == CALL_CONTINUES)
        return false;
    /* A program without Python has no variables to compare. */
    if (has_new_variables || !progress->variables.next)
        return true;
    if (!is_waiting(seen) && !progress->was_waiting)
        return false;
    /* A wait for peers, the card or data ends only when they have delivered. */
    if (call == CALL_RETURNED || seen->place != progress->place)
        return true;
    return progress->cannot_watch && !seen->is_on_cpu &&
           rate(progress, sample, before->timeslices, now->timeslices) > 1;
}

static bool has_main_thread_moved(struct job_progress *progress,
                                  const struct progress_sample *sample)
{
    if (counters_show_no_run(&progress->counters, sample->counters))
        return false;
    enum call_status call = check_watchpoint(progress, sample);
    bool computes = is_computing(progress, sample, call);
    bool has_moved = has_new_state(progress, sample, call) || computes;
    set_watchpoint(progress, sample);
    return has_moved;
}

void job_progress_update(struct job_progress *progress, const struct progress_sample *sample)
{
    bool has_moved = has_main_thread_moved(progress, sample);
    if (has_moved_data(progress, sample) || has_moved || !progress->moved_ns ||
        has_working_helpers(progress, sample))
        progress->moved_ns = sample->counters->time_ns;
    progress->counters = *sample->counters;
    progress->place = sample->seen->place;
    progress->was_waiting = is_waiting(sample->seen);
}

void job_progress_free(struct job_progress *progress)
{
    watchpoint_close(&progress->watchpoint);
}
