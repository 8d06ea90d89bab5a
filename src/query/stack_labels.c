#include "query/stack_labels.h"

#include "util/path.h"

#define MAX_RANGES 8
#define MAX_LISTED 3       /* thread ids, or different things that a group waits on */
#define SUBJECTS_LENGTH 60 /* after this many bytes, no further thing is listed */
#define PLACE_FRAMES 3

/* "rank 2" or "ranks 0-1,3". This frees `numbers`. */
static void add_numbers(struct buffer *out, const char *noun, int_vector *numbers)
{
    vector_sort(numbers, compare_ints);
    const int *at = numbers->items, *end = at + numbers->count;
    buffer_printf(out, "%s%s ", noun, at < end && *at != end[-1] ? "s" : "");
    for (int ranges = 0; at < end && ranges < MAX_RANGES; ranges++, at++) {
        int first = *at;
        while (at + 1 < end && (int64_t)at[1] - at[0] <= 1)
            at++;
        buffer_printf(out, "%s%d", ranges ? "," : "", first);
        if (*at != first)
            buffer_printf(out, "-%d", *at);
    }
    if (at < end)
        buffer_printf(out, " and %zu more", (size_t)(end - at));
    vector_free(numbers);
}

static bool all_have_ranks(const struct stack_group *group)
{
    for (size_t i = 0; i < group->count; i++)
        if (group->threads[i].rank == NO_RANK)
            return false;
    return true;
}

static void add_processes(struct buffer *out, const struct stack_group *group, bool by_rank)
{
    int_vector numbers = {0};
    for (const struct grouped_thread *at = group->threads; at < group->threads + group->count; at++)
        if (at == group->threads || !in_same_process(at - 1, at))
            vector_push(&numbers, by_rank ? at->rank : at->pid);
    add_numbers(out, by_rank ? "rank" : "pid", &numbers);
}

static bool spans_hosts(const struct stack_group *group)
{
    return group->threads->host_index != group->threads[group->count - 1].host_index;
}

static void add_hosts(struct buffer *out, const struct stack_group *group)
{
    for (const struct grouped_thread *at = group->threads; at < group->threads + group->count; at++)
        if (at->host && (at == group->threads || at->host_index != at[-1].host_index))
            buffer_printf(out, "%s%s", at == group->threads ? " on " : ",", at->host);
}

void stack_label_threads(struct buffer *out, const struct stack_group *group)
{
    const struct grouped_thread *first = group->threads;
    if (spans_hosts(group) && !all_have_ranks(group))
        buffer_printf(out, "%zu processes", group->processes);
    else
        add_processes(out, group, all_have_ranks(group));
    add_hosts(out, group);
    if (first->pid == first->tid) {
        buffer_add_string(out, ", main thread");
        return;
    }
    if (group->count > 1)
        buffer_printf(out, ", %zu threads", group->count);
    else
        buffer_printf(out, ", thread %d", first->tid);
    for (size_t i = 1; i < group->count; i++)
        if (!equals(first[i].name, first->name))
            return;
    if (*first->name)
        buffer_printf(out, " \"%s\"", first->name);
}

void stack_label_processes(struct buffer *out, const struct stack_group *group)
{
    const struct grouped_thread *first = group->threads;
    int_vector tids = {0};
    buffer_add_string(out, *first->title ? first->title : "-");
    if (spans_hosts(group))
        return;
    if (all_have_ranks(group)) {
        buffer_add_string(out, ", ");
        add_processes(out, group, false);
    }
    if (first->pid == first->tid || group->count == 1 || group->count > MAX_RANGES)
        return;
    for (size_t i = 0; i < group->count; i++)
        vector_push(&tids, first[i].tid);
    buffer_add_string(out, ", ");
    add_numbers(out, "thread", &tids);
}

static void add_subjects(struct buffer *out, const struct stack_group *group)
{
    const char *listed[MAX_LISTED];
    size_t count = 0, start = out->length;
    for (size_t i = 0; i < group->count; i++) {
        const char *subject = group->threads[i].waits_on;
        bool is_new = *subject;
        for (size_t earlier = 0; earlier < count; earlier++)
            is_new &= !equals(listed[earlier], subject);
        if (!is_new)
            continue;
        if (count == MAX_LISTED || out->length - start > SUBJECTS_LENGTH) {
            buffer_add_string(out, " | ...");
            return;
        }
        buffer_printf(out, "%s%s", count ? " | " : " on ", subject);
        listed[count++] = subject;
    }
}

static void add_wait(struct buffer *out, const struct stack_group *group)
{
    const struct grouped_thread *first = group->threads;
    bool sleeps = equals(first->wait_kind, "sleep");
    buffer_add_string(out, equals(first->state, "D") ? "waits uninterruptibly"
                           : sleeps                  ? "sleeps"
                                                     : "waits");
    if (!sleeps)
        add_subjects(out, group);
    if (*first->syscall || *first->wait_channel)
        buffer_printf(out, " in %s", *first->syscall ? first->syscall : first->wait_channel);
    size_t served = 0;
    while (served < group->count && !*first[served].file_server)
        served++;
    if (served < group->count)
        buffer_printf(out, " (%s)", first[served].file_server);
}

void stack_label_activity(struct buffer *out, const struct stack_group *group, bool with_time)
{
    const char *state = group->threads->state;
    char time[NUMBER_SIZE];
    size_t holders = 0;
    double seconds = with_time ? group->threads->waited_seconds : 0;
    double older = group->threads->older_seconds;
    for (size_t i = 0; i < group->count; i++) {
        holders += group->threads[i].holds_gil;
        seconds = MIN(seconds, group->threads[i].waited_seconds);
        older = MIN(older, group->threads[i].older_seconds);
    }
    if (equals(state, "R"))
        buffer_add_string(out, "running");
    else if (equals(state, "T") || equals(state, "t"))
        buffer_add_string(out, *state == 'T' ? "stopped by a signal" : "stopped by a debugger");
    else if (equals(state, "Z") || equals(state, "X"))
        buffer_add_string(out, "has ended");
    else
        add_wait(out, group);
    if (seconds >= 60)
        buffer_printf(out, ", for at least %s", format_duration(time, seconds));
    else if (seconds >= 1)
        buffer_printf(out, ", for at least %ds", (int)seconds);
    if (holders == group->count)
        buffer_add_string(out, ", holds the GIL");
    else if (holders)
        buffer_printf(out, ", %zu of them with the GIL", holders);
    if (older >= 1)
        buffer_printf(out, ", read %s before the others", format_duration(time, older));
}

/* "f (/long/path/file.py:1)" becomes "f (file.py:1)", or only "f". */
static void add_short_frame(struct buffer *out, const struct shown_frame *frame, bool with_file)
{
    char *name = xformat("%.*s", frame->length, frame->name);
    char *file = frame->kind == FRAME_PYTHON ? strstr(name, " (") : NULL;
    if (file)
        *file = '\0';
    buffer_add_string(out, name);
    if (file && with_file)
        buffer_printf(out, " (%s", path_leaf(file + 2));
    free(name);
}

/* The path of a Python frame, up to its line number. */
static struct shown_frame file_of(const struct shown_frame *frame)
{
    const char *end = frame->name + frame->length;
    const char *gap = memmem(frame->name, (size_t)frame->length, " (", 2);
    const char *file = gap ? gap + 2 : end, *colon = memrchr(file, ':', (size_t)(end - file));
    return (struct shown_frame){file, (int)((colon ? colon : end) - file)};
}

/*
 * The path of a library starts at its package, so it is relative. Before Python 3.9, that of the
 * script can be relative too.
 */
static bool is_own_code(const struct shown_frame *frame, const struct shown_frame *outermost)
{
    struct shown_frame file = file_of(frame), script = file_of(outermost);
    if (*file.name == '/' || (*file.name == '<' && !starts_with(file.name, "<frozen ")))
        return true;
    return starts_with(outermost->name, "<module> ") && file.length == script.length &&
           !memcmp(file.name, script.name, (size_t)file.length);
}

/*
 * Finds `*own`, the innermost frame of the user's code. Returns the library's function that this
 * frame has called, or else `*own`. Without such a frame it returns 0.
 */
static size_t first_of_place(const frame_vector *frames, size_t *own)
{
    struct shown_frame outermost = {""};
    size_t called = SIZE_MAX;
    vector_each(frame, frames)
        outermost = frame->kind == FRAME_PYTHON ? *frame : outermost;
    for (size_t i = 0; i < frames->count; i++) {
        if (frames->items[i].kind != FRAME_PYTHON)
            continue;
        if (is_own_code(&frames->items[i], &outermost))
            return MIN(called, *own = i);
        called = i;
    }
    return 0;
}

void stack_label_place(struct buffer *out, const struct stack_group *group, const char *separator)
{
    frame_vector frames = {0};
    bool has_python = false;
    int count = 0;
    size_t own = SIZE_MAX;
    stack_split(group->threads->stack, group->shared_length, &frames);
    vector_each(frame, &frames)
        has_python |= frame->kind == FRAME_PYTHON;
    for (size_t i = first_of_place(&frames, &own); i < frames.count; i++) {
        const struct shown_frame *frame = &frames.items[i];
        bool says_most = has_python ? frame->kind == FRAME_PYTHON
                                    : frame->kind == FRAME_NATIVE && !frame_is_runtime(frame);
        if (!says_most || count == PLACE_FRAMES)
            continue;
        buffer_add_string(out, count ? separator : "");
        add_short_frame(out, frame, own == SIZE_MAX ? !count : i == own);
        count++;
    }
    vector_free(&frames);
}

/* Higher is better, and 0 is of no use. */
static int preference_for(const struct shown_frame *frame, const struct shown_frame *outermost)
{
    if (frame->kind == FRAME_PYTHON)
        return is_own_code(frame, outermost) ? 3 : 2;
    return frame->kind == FRAME_NATIVE && !frame_is_runtime(frame);
}

void stack_label_own_frame(struct buffer *out, const char *stack)
{
    frame_vector frames = {0};
    struct shown_frame outermost = {""}, best = {0};
    int most = 0;
    stack_split(stack, strlen(stack), &frames);
    vector_each(frame, &frames)
        outermost = frame->kind == FRAME_PYTHON ? *frame : outermost;
    vector_each(frame, &frames) {
        int preference = preference_for(frame, &outermost);
        best = preference > most ? *frame : best;
        most = MAX(most, preference);
    }
    if (most)
        add_short_frame(out, &best, true);
    vector_free(&frames);
}

void stack_label_idle(struct buffer *out, const struct stack_groups *groups)
{
    buffer_printf(out, groups->idle_threads == 1 ? "%zu idle thread" : "%zu idle threads of pools",
                  groups->idle_threads);
}

const char *stack_group_note(const struct stack_group *group)
{
    for (size_t i = 0; i < group->count; i++)
        if (*group->threads[i].note)
            return group->threads[i].note;
    return NULL;
}
