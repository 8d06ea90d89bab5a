#include "backends/trace/jobs/classify.h"

#include "backends/trace/jobs/known_frames.h"
#include "util/buffer.h"

/* What the frames of a stack mean together. Its frames point into the stack's text. */
struct reading {
    enum frame_meaning meaning; /* of `wait` */
    struct shown_frame wait;    /* the outermost function that only waits */
    struct shown_frame line;
    struct shown_frame loader; /* a data loader that runs the job's own code in this thread */
    struct wait_position position;
    size_t outside_length; /* of the text of the Python frames outside the wait */
    bool has_own_line, is_in_pause, is_in_native_code, suggests_training;
};

const char *thread_state_name(enum thread_state state)
{
    static const char *const names[THREAD_STATES] = {"running", "blocked",   "waiting", "following",
                                                     "idle",    "listening", "stopped"};
    return names[state];
}

static bool is_wait(enum frame_meaning meaning)
{
    return meaning > MEANS_NOTHING && meaning < MEANS_PAUSE;
}

static bool is_collective(enum frame_meaning meaning)
{
    return meaning == MEANS_PEERS || meaning == MEANS_FOLLOWING;
}

/* A comprehension or a lambda belongs to the function around it. */
static void take_own_frame(struct reading *reading, const struct shown_frame *frame,
                           const struct frame_parts *parts)
{
    if (!reading->has_own_line || *parts->function != '<' ||
        starts_with(parts->function, "<module>"))
        reading->line = *frame;
    reading->has_own_line = true;
    reading->suggests_training |= frame_suggests_training(parts);
    /* An event loop or a loader that has called the job's own code is not waiting. */
    reading->loader = reading->meaning == MEANS_DATA ? reading->wait : reading->loader;
    reading->meaning = MEANS_NOTHING;
}

/* A wait for peers or a card says more than the plain wait or the launch that is around it. */
static bool is_more_telling(enum frame_meaning inner, enum frame_meaning outer)
{
    return is_wait(inner) &&
           (!outer || (inner < outer && (outer == MEANS_LAUNCHING || outer > MEANS_DATA) &&
                       inner <= MEANS_BLOCKED_FOR_PEERS));
}

static struct reading read_frames(const char *stack)
{
    struct reading reading = {0};
    frame_vector frames = {0};
    size_t python_frames = 0, python_end = 0, kernel_frames = 0;
    stack_split(stack, strlen(stack), &frames);
    vector_each(frame, &frames)
        kernel_frames += frame->kind == FRAME_KERNEL;
    for (size_t i = frames.count; i-- > kernel_frames;) {
        const struct shown_frame *frame = &frames.items[i];
        struct frame_parts parts = frame_parts_of(frame);
        enum frame_meaning meaning = frame_meaning_of(&parts);
        if (meaning == MEANS_FORK)
            reading = (struct reading){0};
        reading.is_in_pause |= meaning == MEANS_PAUSE;
        reading.is_in_native_code = frame->kind == FRAME_NATIVE && *frame->name != '[';
        if (!is_wait(meaning) && !is_collective(reading.meaning) && frame_is_own(&parts))
            take_own_frame(&reading, frame, &parts);
        if (!reading.meaning) {
            reading.position = (struct wait_position){python_frames, i + 1 - kernel_frames};
            reading.outside_length = python_end;
        }
        if (is_more_telling(meaning, reading.meaning)) {
            reading.meaning = meaning;
            reading.wait = *frame;
        }
        if (frame->kind != FRAME_PYTHON)
            continue;
        python_frames++;
        python_end = (size_t)(frame->name + frame->length - stack);
        if (!reading.has_own_line)
            reading.line = *frame;
    }
    if (!reading.meaning) {
        reading.position = (struct wait_position){python_frames};
        reading.outside_length = python_end;
    }
    vector_free(&frames);
    return reading;
}

struct wait_position find_wait(const char *stack)
{
    return read_frames(stack).position;
}

/* A script's folder is left out. A library's path already starts at its package. */
static struct text *line_text(const struct shown_frame *frame)
{
    if (!frame->name)
        return NULL;
    struct frame_parts parts = frame_parts_of(frame);
    const char *leaf = *parts.file == '/' ? memrchr(parts.file, '/', parts.file_length) : NULL;
    leaf = leaf ? leaf + 1 : parts.file;
    char line[512];
    return text_from(FORMAT(line, "%.*s%.*s", (int)(parts.file - frame->name), frame->name,
                            (int)(frame->name + frame->length - leaf), leaf));
}

struct text *own_line(const char *stack)
{
    struct reading reading = read_frames(stack);
    return line_text(&reading.line);
}

static struct text *call_text(const struct reading *reading, const struct thread_stack *thread,
                              enum activity activity)
{
    if (activity != ACTIVITY_PEERS && activity != ACTIVITY_CARD &&
        reading->meaning != MEANS_LAUNCHING)
        return *thread->syscall ? text_from(thread->syscall) : NULL;
    /* DistributedDataParallel waits in its reducer until the gradients are summed. */
    if (reading->meaning == MEANS_BLOCKED_FOR_PEERS)
        return text_from("all_reduce");
    struct frame_parts parts = frame_parts_of(&reading->wait);
    return text_new(parts.function, parts.function_length);
}

static bool is_listening(const struct thread_stack *thread)
{
    return starts_with(thread->syscall, "accept") || starts_with(thread->syscall, "epoll_") ||
           (thread->wait_kind == WAIT_DEVICE && thread->waits_on &&
            (starts_with(thread->waits_on, "/dev/pts/") ||
             starts_with(thread->waits_on, "/dev/tty")));
}

static void set(struct observation *seen, enum activity activity, enum thread_state state)
{
    seen->activity = activity;
    seen->state = state;
}

static void classify_blocked(struct observation *seen, const struct reading *reading,
                             const struct thread_stack *thread)
{
    enum wait_kind kind = thread->wait_kind;
    if (reading->meaning == MEANS_BLOCKED_FOR_PEERS)
        set(seen, ACTIVITY_PEERS, THREAD_WAITING);
    else if (kind == WAIT_FILE || thread->state == 'D')
        set(seen, ACTIVITY_STORAGE, THREAD_BLOCKED);
    else if (reading->meaning == MEANS_QUEUE && reading->suggests_training)
        set(seen, ACTIVITY_DATA, THREAD_IDLE);
    else if (reading->meaning == MEANS_LISTENING || is_listening(thread))
        set(seen, ACTIVITY_OTHER, THREAD_LISTENING);
    else if (reading->meaning || kind == WAIT_SLEEP || kind == WAIT_SIGNAL || kind == WAIT_CHILD ||
             kind == WAIT_THREAD)
        set(seen, ACTIVITY_OTHER, THREAD_IDLE);
    else
        set(seen, kind == WAIT_LOCK ? ACTIVITY_LOCK : ACTIVITY_OTHER, THREAD_BLOCKED);
}

static void classify(struct observation *seen, const struct reading *reading,
                     const struct thread_stack *thread)
{
    if (thread->state == 'T' || thread->state == 't')
        set(seen, ACTIVITY_OTHER, THREAD_STOPPED);
    else if (thread->wait_kind == WAIT_GIL)
        set(seen, ACTIVITY_LOCK, THREAD_BLOCKED);
    else if (is_collective(reading->meaning))
        set(seen, ACTIVITY_PEERS,
            reading->meaning == MEANS_PEERS ? THREAD_WAITING : THREAD_FOLLOWING);
    else if (reading->meaning == MEANS_CARD)
        set(seen, ACTIVITY_CARD, THREAD_WAITING);
    else if (reading->meaning == MEANS_LAUNCHING)
        set(seen, seen->is_on_cpu ? ACTIVITY_RUNNING : ACTIVITY_CARD, THREAD_WAITING);
    else if (reading->meaning == MEANS_DATA && !seen->is_on_cpu)
        set(seen, ACTIVITY_DATA, THREAD_WAITING);
    else if (seen->is_on_cpu)
        set(seen, reading->meaning == MEANS_DATA ? ACTIVITY_DATA : ACTIVITY_RUNNING,
            THREAD_RUNNING);
    else
        classify_blocked(seen, reading, thread);
    if (reading->loader.name && seen->state != THREAD_STOPPED && seen->state != THREAD_WAITING)
        set(seen, ACTIVITY_DATA, seen->is_on_cpu ? THREAD_RUNNING : THREAD_BLOCKED);
}

struct observation observe(const struct thread_stack *thread)
{
    const char *stack = thread->stack ? thread->stack : "";
    struct reading reading = read_frames(stack);
    struct observation seen = {
        .is_on_cpu = thread->state == 'R',
        .is_launcher = reading.meaning == MEANS_LAUNCHER,
        .is_in_native_code = reading.is_in_native_code,
        .place = hash_bytes(stack, reading.outside_length),
        .line = line_text(&reading.line),
        .waits_on = thread->waits_on && *thread->waits_on ? text_from(thread->waits_on) : NULL,
    };
    classify(&seen, &reading, thread);
    seen.is_in_pause = reading.is_in_pause;
    seen.call = call_text(&reading, thread, seen.activity);
    return seen;
}

void observation_free(struct observation *observation)
{
    text_unref(observation->line);
    text_unref(observation->call);
    text_unref(observation->waits_on);
    *observation = (struct observation){0};
}
