#include "backends/trace/jobs/watched.h"

#include "query/stack_groups.h"

#define GIL_CHECK_PERIOD (2 * SECOND) /* while no thread has been seen to wait for the GIL */
#define BUSY_DESCENDANTS_SHARE 0.03   /* of one CPU */

void watched_set_member(struct watched *watched, const struct member *member, int64_t now_ns)
{
    /* The sum also falls, when a descendant ends. */
    double change_ns = (double)member->descendants_ns - (double)watched->member.descendants_ns;
    watched->has_busy_descendants =
        change_ns < 0 || change_ns > BUSY_DESCENDANTS_SHARE * (double)(now_ns - watched->member_ns);
    watched->member = *member;
    watched->member_ns = now_ns;
    watched->has_changed = true;
}

/* An interpreter that hwtop does not know still has native frames. */
static bool hides_user_frames(const struct reason *reason)
{
    return reason->code && reason->code != REASON_UNSUPPORTED;
}

static bool is_gil_due(const struct watched *watched, int64_t now_ns)
{
    return watched->has_gil_waiters ||
           ((watched->member.may_queue_for_gil || watched->gil_read_ns) &&
            now_ns - watched->gil_read_ns >= GIL_CHECK_PERIOD);
}

static void read_main_thread(struct watched *watched, struct stack_reader *reader,
                             struct look *look)
{
    int pid = (int)watched->member.key.id;
    struct stack_query query = {watched->member.key,
                                {&pid, 1},
                                .find_wait = find_wait,
                                .reads_gil_queue = is_gil_due(watched, look->counters.time_ns)};
    stack_reader_read(reader, &query, &look->stacks);
    const struct thread_stack *thread =
        look->stacks.threads.count ? look->stacks.threads.items : NULL;
    /* A thread that hangs in the kernel can hold the lock of its memory. Its state says enough. */
    bool hangs = look->stacks.reason.code == REASON_TIMED_OUT && thread && thread->state == 'D';
    bool is_hidden = hides_user_frames(&look->stacks.reason) && !hangs;
    watched->is_unreadable = is_hidden && look->stacks.reason.code != REASON_PENDING;
    look->is_usable = thread && thread->state != 'Z' && !is_hidden;
    if (query.reads_gil_queue) {
        watched->gil_read_ns = look->counters.time_ns;
        if (look->stacks.gil.waiters)
            watched->gil_waited_ns = watched->gil_read_ns;
    }
    if (!look->is_usable)
        return;
    look->seen = observe(thread);
    watched->marks = thread->marks;
}

void watched_look(struct watched *watched, int proc, struct stack_reader *reader, struct look *look)
{
    const struct thread_counters *before = &watched->progress.counters;
    int pid = (int)watched->member.key.id;
    *look = (struct look){*before};
    bool exists = counters_read_times(proc, pid, &look->counters);
    watched->looked_ns = look->counters.time_ns;
    watched->has_gil_waiters = watched->looked_ns - watched->gil_waited_ns < GIL_CHECK_PERIOD;
    if (!exists)
        return;
    bool has_run = !counters_show_no_run(before, &look->counters);
    bool has_any_thread_run = has_run || before->process_ns != look->counters.process_ns;
    if (has_any_thread_run)
        counters_read_io(proc, pid, &look->counters);
    look->is_usable = true;
    if (has_run || !watched->has_observation ||
        (has_any_thread_run && is_gil_due(watched, look->counters.time_ns)))
        read_main_thread(watched, reader, look);
    else
        look->stacks.gil.is_known = watched->gil_read_ns && !has_any_thread_run;
    if (look->is_usable)
        job_progress_update(
            &watched->progress,
            &(struct progress_sample){pid, &look->counters,
                                      look->stacks.threads.count ? &look->seen : &watched->seen,
                                      &watched->marks, watched->has_busy_descendants});
}

/* Without native frames, a thread that spins in a wait looks as if it worked. */
static const char *note_of(const struct look *look)
{
    const struct thread_stack *thread = look->stacks.threads.items;
    if (look->stacks.reason.code)
        return look->stacks.reason.sentence;
    return look->is_usable && look->seen.is_on_cpu && !thread->marks.registers ? thread->note
                                                                               : NULL;
}

void watched_take_look(struct watched *watched, struct look *look)
{
    if (look->stacks.threads.count) {
        if (look->stacks.reason.code || look->seen.is_on_cpu || !watched->has_observation)
            text_assign(&watched->note, note_of(look));
        observation_free(&watched->seen);
        watched->seen = look->seen;
    }
    watched->has_observation = look->is_usable;
    watched->has_changed = true;
    if (look->is_usable) {
        watched->has_seen_launcher |= watched->seen.is_launcher;
        watched->has_waited_for_peers |= watched->seen.activity == ACTIVITY_PEERS;
        if (watched->seen.activity == ACTIVITY_DATA)
            watched->starved_ns = look->counters.time_ns;
        watched->still_ns = look->counters.time_ns - watched->progress.moved_ns;
        account_add(&watched->account, &look->counters, &watched->seen, watched->still_ns,
                    watched->member.is_throttled);
        if (look->stacks.gil.is_known)
            account_add_gil(&watched->account, &look->stacks.gil);
    }
    process_stacks_free(&look->stacks);
}

/* Both tables start with these columns. */
static struct row *new_row(const struct table_spec *spec, const struct member *member,
                           const struct row *process)
{
    struct row *row = row_new(spec, member->key);
    row_set_counter(row, JOB_PID, member->key.id);
    row_set(row, JOB_FIRST_PID, member->job_pid);
    row_set_string(row, JOB_ROLE, member->owner_pid ? "worker" : "main");
    if (member->rank != NO_RANK)
        row_set(row, JOB_RANK, member->rank);
    row_set_text(row, JOB_TITLE, row_text(process, PROCESS_TITLE));
    return row;
}

static void set_observation(struct row *row, const struct watched *watched)
{
    const struct observation *seen = &watched->seen;
    row_set(row, JOB_STILL, watched->still_ns / SECOND);
    row_set_string(row, JOB_ACTIVITY, activity_name(seen->activity));
    row_set_string(row, JOB_STATE, thread_state_name(seen->state));
    row_set(row, JOB_IN_PAUSE, seen->is_in_pause);
    row_set_text(row, JOB_CALL, seen->call);
    row_set_text(row, JOB_WAITS_ON, seen->waits_on);
    row_set_text(row, JOB_LINE, seen->line);
    account_summarize(&watched->account, row);
}

void watched_report(struct watched *watched, const struct sample_context *ctx,
                    struct table *processes, struct table *activity)
{
    const struct member *member = &watched->member;
    const struct row *process = table_find(sample_latest(ctx, &process_spec), member->key);
    if (!process)
        return;
    /* A row changes only with a new look, and an unchanged row costs a recording nothing. */
    struct row *earlier = table_find(sample_earlier(ctx, &job_process_spec), member->key);
    bool is_unchanged = earlier && !watched->has_changed;
    watched->has_changed = false;
    if (watched->account.unreported) {
        struct row *model = new_row(&job_activity_spec, member, process);
        account_report(&watched->account, activity, model);
        row_unref(model);
    }
    if (process_has_ended(process))
        return;
    if (is_unchanged) {
        table_share(processes, earlier);
        return;
    }
    struct row *row = new_row(&job_process_spec, member, process);
    if (member->owner_pid)
        row_set(row, JOB_OWNER, member->owner_pid);
    row_set(row, JOB_HOLDS_CARD, member->holds_card);
    row_set_text(row, JOB_NOTE, watched->note);
    if (watched->has_observation)
        set_observation(row, watched);
    sample_take_row(ctx, processes, row);
}

void watched_free(struct watched *watched)
{
    observation_free(&watched->seen);
    account_free(&watched->account);
    job_progress_free(&watched->progress);
    text_unref(watched->note);
    free(watched);
}
