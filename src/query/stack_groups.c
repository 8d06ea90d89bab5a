#include "query/stack_groups.h"

#include <ctype.h>

#include "query/flame.h"
#include "query/launches.h"

/* A native thread with more frames of real work than this is waiting in the middle of a task. */
#define IDLE_DEPTH 2
/* This many equal threads in one process are a pool, however deep their stacks are. */
#define POOL_SIZE 4

static bool frame_starts_with(const struct shown_frame *frame, const char *prefix)
{
    return strlen(prefix) <= (size_t)frame->length && starts_with(frame->name, prefix);
}

static bool frame_has(const struct shown_frame *frame, const char *part)
{
    return memmem(frame->name, (size_t)frame->length, part, strlen(part)) != NULL;
}

/* "function (file:line)", or "function (file.py)" for code that belongs to no line. */
static bool is_python(const struct shown_frame *frame)
{
    int end = frame->length - 1, at = end;
    while (at > 0 && isdigit((unsigned char)frame->name[at - 1]))
        at--;
    bool has_line = at > 0 && at < end && frame->name[at - 1] == ':';
    return end > 0 && frame->name[end] == ')' && frame_has(frame, " (") &&
           (has_line || frame_has(frame, ".py)"));
}

void stack_split(const char *stack, size_t length, frame_vector *frames)
{
    const int mark = (int)strlen(KERNEL_MARK);
    frames->count = 0;
    while (length) {
        const char *separator = memrchr(stack, ';', length);
        const char *name = separator ? separator + 1 : stack;
        struct shown_frame frame = {name, (int)(stack + length - name)};
        if (frame.length > mark && starts_with(name + frame.length - mark, KERNEL_MARK))
            frame = (struct shown_frame){name, frame.length - mark, FRAME_KERNEL};
        else if (is_python(&frame))
            frame.kind = FRAME_PYTHON;
        vector_push(frames, frame);
        length = separator ? (size_t)(separator - stack) : 0;
    }
}

static const struct shown_frame *innermost(const frame_vector *frames, enum stack_frame_kind kind)
{
    vector_each(frame, frames)
        if (frame->kind == kind)
            return frame;
    return NULL;
}

/* How many bytes of a thread's stack decide its group. */
static size_t compared_length(const struct grouped_thread *thread, frame_vector *frames)
{
    stack_split(thread->stack, strlen(thread->stack), frames);
    const struct shown_frame *python = innermost(frames, FRAME_PYTHON);
    vector_each(frame, frames)
        if (python && equals(thread->state, "R") ? frame == python : frame->kind != FRAME_KERNEL)
            return (size_t)(frame->name + frame->length - thread->stack);
    return strlen(thread->stack);
}

static uint64_t group_id(const struct grouped_thread *thread, frame_vector *frames)
{
    const char *const facts[] = {thread->title, thread->state, thread->syscall, thread->wait_kind,
                                 *thread->stack ? "" : thread->wait_channel};
    uint64_t id = hash_bytes(thread->stack, compared_length(thread, frames));
    array_each(fact, facts)
        id = id * 31 + hash_string(*fact);
    return (id ^ thread->job) * 2 + (thread->pid == thread->tid);
}

static struct value value_at(const struct view *view, size_t line, const char *name)
{
    return view_value(view, line, schema_field(view->snapshot->schema, "thread_stacks", name));
}

static const char *text_at(const struct view *view, size_t line, const char *name)
{
    return text_or(value_at(view, line, name).text, "");
}

static struct grouped_thread thread_at(const struct view *view, size_t line)
{
    struct value rank = value_at(view, line, "rank");
    return (struct grouped_thread){
        .pid = to_int(value_at(view, line, "pid")),
        .tid = to_int(value_at(view, line, "tid")),
        .rank = rank.known ? MAX(to_int(rank), NO_RANK) : NO_RANK,
        .line = line,
        .title = text_at(view, line, "title"),
        .name = text_at(view, line, "name"),
        .state = text_at(view, line, "state"),
        .syscall = text_at(view, line, "syscall"),
        .wait_channel = text_at(view, line, "wait_channel"),
        .wait_kind = text_at(view, line, "wait_kind"),
        .waits_on = text_at(view, line, "waits_on"),
        .file_server = text_at(view, line, "file_server"),
        .stack = text_at(view, line, "stack"),
        .note = text_at(view, line, "note"),
        .holds_gil = value_or(value_at(view, line, "holds_gil"), 0) != 0,
        .waited_seconds = value_or(value_at(view, line, "waited_seconds"), 0),
        .older_seconds = value_or(value_at(view, line, "kept_seconds"), 0),
    };
}

static int compare_places(const void *left, const void *right)
{
    const struct grouped_thread *a = left, *b = right;
    return a->host_index != b->host_index ? COMPARE(a->host_index, b->host_index)
           : a->pid != b->pid             ? COMPARE(a->pid, b->pid)
                                          : COMPARE(a->tid, b->tid);
}

static int compare_threads(const void *left, const void *right)
{
    const struct grouped_thread *a = left, *b = right;
    return a->group_id != b->group_id ? COMPARE(a->group_id, b->group_id) : compare_places(a, b);
}

static void add_member(struct stack_group *group, const struct grouped_thread *thread)
{
    const char *first = group->threads->stack, *stack = thread->stack;
    group->processes += !group->count || !in_same_process(thread - 1, thread);
    group->count++;
    if (equals(first, stack))
        return;
    size_t shared = 0;
    for (size_t at = 0; at <= group->shared_length; at++) {
        if (strchr(";", first[at]) && strchr(";", stack[at]))
            shared = at;
        if (first[at] != stack[at])
            break;
    }
    group->shared_length = shared;
    group->differs_within = true;
}

bool frame_is_runtime(const struct shown_frame *frame)
{
    static const char *const prefixes[] = {"clone",
                                           "start_thread",
                                           "thread_start",
                                           "execute_native_thread",
                                           "pthread_",
                                           "std::",
                                           "__",
                                           "[libc",
                                           "[libstdc++",
                                           "[libpthread",
                                           "syscall",
                                           "futex",
                                           "do_futex",
                                           "sem_",
                                           "epoll_",
                                           "poll",
                                           "select",
                                           "nanosleep",
                                           "clock_nanosleep",
                                           "[truncated]"};
    array_each(prefix, prefixes)
        if (frame_starts_with(frame, *prefix))
            return true;
    return false;
}

/* Whether the name says that the function only runs a thread's loop, or lets it wait. */
static bool is_scaffolding(const struct shown_frame *frame)
{
    static const char *const parts[] = {"wait",   "Wait", "park", "sleep", "poll", "thread",
                                        "Thread", "run",  "Run",  "loop",  "Loop"};
    array_each(part, parts)
        if (frame_has(frame, *part))
            return true;
    return false;
}

static bool waits_for_work(const char *kind)
{
    static const char *const kinds[] = {"condition", "semaphore", "futex",
                                        "poll",      "sleep",     "signal"};
    array_each(idle, kinds)
        if (equals(kind, *idle))
            return true;
    return false;
}

/* A single Python thread that waits for a queue or an event may be the one that hangs. */
static bool is_idle_in_python(const struct stack_group *group, const struct shown_frame *frame)
{
    return (frame_starts_with(frame, "_worker (") && frame_has(frame, "futures/thread.py:")) ||
           (frame_has(frame, "wait (") && frame_has(frame, "threading.py:") &&
            group->count >= 2 * group->processes);
}

static bool is_idle(const struct stack_group *group, frame_vector *frames)
{
    const struct grouped_thread *thread = group->threads;
    if (!equals(thread->state, "S") || thread->holds_gil)
        return false;
    stack_split(thread->stack, group->shared_length, frames);
    const struct shown_frame *python = innermost(frames, FRAME_PYTHON);
    if (python)
        return !equals(thread->wait_kind, "gil") && is_idle_in_python(group, python);
    size_t own = 0;
    vector_each(frame, frames)
        own += frame->kind == FRAME_NATIVE && !frame_is_runtime(frame) && !is_scaffolding(frame);
    return waits_for_work(thread->wait_kind) &&
           (own <= IDLE_DEPTH || group->count >= POOL_SIZE * group->processes);
}

static bool is_main(const struct stack_group *group)
{
    return group->threads->pid == group->threads->tid;
}

static bool is_outnumbered(const struct stack_groups *groups, const struct stack_group *group)
{
    vector_each(other, &groups->all)
        if (other->count > group->count && is_main(other) &&
            other->threads->job == group->threads->job &&
            (other->threads->rank == NO_RANK) == (group->threads->rank == NO_RANK) &&
            equals(other->threads->title, group->threads->title))
            return true;
    return false;
}

static enum group_class classify(const struct stack_groups *groups, const struct stack_group *group,
                                 frame_vector *frames)
{
    if (is_main(group) && is_outnumbered(groups, group))
        return GROUP_ODD;
    if (equals(group->threads->state, "D"))
        return GROUP_STUCK;
    if (is_main(group))
        return group->threads->rank == NO_RANK ? GROUP_MAIN : GROUP_RANKS;
    return is_idle(group, frames) ? GROUP_IDLE : GROUP_WORKING;
}

static int compare_groups(const void *left, const void *right)
{
    const struct stack_group *a = left, *b = right;
    const struct grouped_thread *first = a->threads, *second = b->threads;
    if (a->class != b->class)
        return COMPARE(a->class, b->class);
    if ((first->rank == NO_RANK) != (second->rank == NO_RANK))
        return first->rank == NO_RANK ? 1 : -1;
    if (a->count != b->count)
        return a->class == GROUP_IDLE ? COMPARE(b->count, a->count) : COMPARE(a->count, b->count);
    return compare_places(first, second);
}

static double table_age_seconds(const struct snapshot *snapshot)
{
    const struct table *table = snapshot_table(snapshot, "thread_stacks");
    return table ? to_seconds(snapshot->time_ns - table->time_ns) : 0;
}

static void set_ages(struct stack_groups *groups)
{
    groups->age_seconds = groups->threads.count ? groups->threads.items->older_seconds : 0;
    vector_each(thread, &groups->threads)
        groups->age_seconds = MIN(groups->age_seconds, thread->older_seconds);
    vector_each(thread, &groups->threads)
        thread->older_seconds -= groups->age_seconds;
}

static void group_threads(struct stack_groups *groups)
{
    frame_vector frames = {0};
    groups->all.count = groups->idle_threads = groups->processes = 0;
    set_ages(groups);
    vector_sort(&groups->threads, compare_places);
    vector_each(thread, &groups->threads) {
        thread->group_id = group_id(thread, &frames);
        groups->processes +=
            thread == groups->threads.items || !in_same_process(thread - 1, thread);
    }
    vector_sort(&groups->threads, compare_threads);
    struct stack_group *last = NULL;
    vector_each(thread, &groups->threads) {
        if (!last || last->id != thread->group_id)
            last = vector_push(&groups->all,
                               (struct stack_group){thread->group_id, .threads = thread,
                                                    .shared_length = strlen(thread->stack)});
        add_member(last, thread);
    }
    vector_each(group, &groups->all) {
        group->class = classify(groups, group, &frames);
        groups->idle_threads += group->class == GROUP_IDLE ? group->count : 0;
    }
    vector_sort(&groups->all, compare_groups);
    vector_free(&frames);
}

void stack_groups_build(struct stack_groups *groups, const struct view *view, bool only_waited)
{
    groups->threads.count = 0;
    for (size_t line = 0; line < view->lines.count; line++) {
        struct grouped_thread thread = thread_at(view, line);
        if (!only_waited || thread.waited_seconds > 0)
            vector_push(&groups->threads, thread);
    }
    group_threads(groups);
    groups->age_seconds += table_age_seconds(view->snapshot);
}

static int compare_launched(const void *left, const void *right)
{
    const struct launched_rank *a = left, *b = right;
    return a->host != b->host ? COMPARE(a->host, b->host) : COMPARE(a->pid, b->pid);
}

static void find_jobs(struct stack_groups *groups, const struct host_view *views)
{
    launched_rank_vector ranks = {0};
    vector_sort(&groups->threads, compare_places);
    vector_each(thread, &groups->threads) {
        const struct host_view *its = &views[thread->host_index];
        struct launched_rank rank = {thread->host_index, thread->pid, thread->rank};
        if (thread->rank == NO_RANK ||
            (ranks.count && !compare_launched(&ranks.items[ranks.count - 1], &rank)))
            continue;
        rank_read_launch(&rank, its->view.snapshot, its->taken_ns);
        vector_push(&ranks, rank);
    }
    ranks_join(&ranks);
    vector_sort(&ranks, compare_launched);
    vector_each(thread, &groups->threads) {
        struct launched_rank wanted = {thread->host_index, thread->pid};
        const struct launched_rank *rank = vector_search(&ranks, &wanted, compare_launched);
        thread->job = rank ? rank->job : 0;
        thread->world_size = rank ? rank->world_size : 0;
    }
    vector_free(&ranks);
}

void stack_groups_build_across(struct stack_groups *groups, const struct host_view *views,
                               size_t count)
{
    int64_t latest_ns = 0;
    groups->threads.count = 0;
    for (size_t i = 0; i < count; i++)
        latest_ns = MAX(latest_ns, views[i].taken_ns);
    for (size_t i = 0; i < count; i++) {
        const struct view *view = &views[i].view;
        double age = table_age_seconds(view->snapshot) + to_seconds(latest_ns - views[i].taken_ns);
        for (size_t line = 0; line < view->lines.count; line++) {
            struct grouped_thread *thread = vector_push(&groups->threads, thread_at(view, line));
            thread->host = views[i].host;
            thread->host_index = i;
            thread->older_seconds += age;
        }
    }
    find_jobs(groups, views);
    group_threads(groups);
}

void stack_groups_free(struct stack_groups *groups)
{
    vector_free(&groups->threads);
    vector_free(&groups->all);
}
