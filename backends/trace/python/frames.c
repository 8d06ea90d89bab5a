/*
 * Reads a thread's frames. A thread changes its frames only while it holds the GIL, so one walk is
 * enough for a thread without it. For the holder, a walk can mix frames from different moments into
 * a stack that never existed. So its frames are walked several times, and only the outer frames on
 * which all walks agree are kept. Retrying until the walks agree would favour code without calls.
 */
#include "backends/trace/python/reading.h"

#define AGREEING_WALKS 6
#define MAX_WALKS 24
#define WINDOW_SIZE \
    4096 /* no page is smaller, so an aligned window is mapped whole or not at all */

typedef VECTOR(struct python_raw_frame) raw_frames;

/* A copy of some memory. From 3.11, a frame's callers lie just below it. */
struct window {
    uint64_t start, end;
    uint8_t bytes[WINDOW_SIZE + STRUCT_SIZE_LIMIT];
};

struct walk {
    const struct python_process *python;
    struct window windows[2]; /* frames alternate between Python's own stack and the C stack */
    int latest;
};

static int copy_struct(struct walk *walk, uint64_t address, size_t size, const uint8_t **bytes)
{
    for (int i = 0; i < 2; i++) {
        const struct window *window = &walk->windows[i];
        if (address >= window->start && address < window->end && size <= window->end - address) {
            walk->latest = i;
            *bytes = window->bytes + (address - window->start);
            return 0;
        }
    }
    walk->latest = !walk->latest;
    struct window *window = &walk->windows[walk->latest];
    size_t before = walk->python->minor < 11 ? 0 : address % WINDOW_SIZE;
    window->start = address - before;
    window->end = address + size;
    *bytes = window->bytes + before;
    return process_memory_read(&walk->python->memory, window->start, window->bytes, before + size);
}

static struct python_raw_frame parse_frame(const struct python_layout *layout, uint64_t address,
                                           const uint8_t *bytes)
{
    uint64_t code = pointer_at(bytes, layout->frame_code) & ~PYTHON_CODE_TAG;
    int32_t position = layout->minor < 11
                           ? int_at(bytes, layout->frame_position)
                           : (int32_t)(pointer_at(bytes, layout->frame_position) - code);
    return (struct python_raw_frame){address, code, .position = position};
}

/* bpf/python.h has the same walk. */
static int walk_frames(const struct python_process *python, uint64_t state, raw_frames *frames)
{
    const struct python_layout *layout = &python->layout;
    size_t size = MAX(MAX(layout->frame_previous, layout->frame_code),
                      MAX(layout->frame_position, layout->frame_entry)) +
                  sizeof(uint64_t);
    struct walk walk = {python};
    uint64_t cframe, address;
    const uint8_t *bytes;
    frames->count = 0;
    int result = read_top_frame(python, state, &cframe, &address);
    for (int steps = 0; result == 0 && address && frames->count < PYTHON_FRAME_LIMIT; steps++) {
        result =
            steps > 3 * PYTHON_FRAME_LIMIT ? -EAGAIN : copy_struct(&walk, address, size, &bytes);
        if (result < 0)
            break;
        uint8_t mark = bytes[layout->frame_entry];
        struct python_raw_frame *last = frames->count ? &frames->items[frames->count - 1] : NULL;
        if (python->minor < 12 || mark < PYTHON_OWNED_BY_C)
            last = vector_push(frames, parse_frame(layout, address, bytes));
        else if (last && !last->entry)
            last->entry = address;
        address = pointer_at(bytes, layout->frame_previous);
        if (python->minor == 11 && mark && cframe) {
            last->entry = cframe;
            result = copy_struct(&walk, cframe + layout->cframe_previous, sizeof cframe, &bytes);
            cframe = result == 0 ? pointer_at(bytes, 0) : 0;
        }
    }
    return torn_if_unmapped(result);
}

/* How many frames, from the outermost, are the same in both. The last may be at another line. */
static size_t common_depth(const raw_frames *first, const raw_frames *second)
{
    size_t depth = 0;
    while (depth < MIN(first->count, second->count)) {
        const struct python_raw_frame *a = &first->items[first->count - 1 - depth],
                                      *b = &second->items[second->count - 1 - depth];
        if (a->address != b->address || a->code != b->code)
            break;
        depth++;
        if (a->position != b->position)
            break;
    }
    return depth;
}

/* Sets `depth` to the number of outer frames that are sure. */
static int walk_running_thread(const struct python_process *python, uint64_t state,
                               raw_frames *first, size_t *depth)
{
    raw_frames later = {0};
    int agreeing = 0, result = 0;
    for (int i = 0; i < MAX_WALKS && agreeing < AGREEING_WALKS; i++) {
        result = walk_frames(python, state, agreeing ? &later : first);
        if (result == -EAGAIN)
            continue;
        if (result < 0)
            break;
        size_t common = agreeing ? common_depth(first, &later) : first->count;
        /* If not even the outermost frame is the same, one walk was torn, so start again. */
        bool agrees = common || !agreeing || (!first->count && !later.count);
        *depth = agreeing ? MIN(*depth, common) : common;
        agreeing = agrees ? agreeing + 1 : 0;
    }
    vector_free(&later);
    return result == 0 && agreeing < AGREEING_WALKS ? -EAGAIN : result;
}

/* False if the thread may have held the GIL during the walk. */
static bool walk_waiting_thread(const struct python_process *python,
                                const struct python_thread *thread, raw_frames *frames)
{
    struct python_gil before, after;
    return read_gil(python, thread->gil, &before) == 0 && before.last_holder != thread->state &&
           walk_frames(python, thread->state, frames) == 0 &&
           read_gil(python, thread->gil, &after) == 0 && after.last_holder != thread->state &&
           after.switches == before.switches;
}

static void add_frame(const struct python_process *python, const struct python_raw_frame *raw,
                      const struct code_object *code, struct python_stack *stack)
{
    /* From 3.13, a frame with this name returns the object that its callee has initialised. */
    if (equals(code->file->bytes, "__init__") && equals(code->function->bytes, "__init__"))
        return;
    int64_t offset = python->minor < 10    ? raw->position
                     : python->minor == 10 ? 2 * (int64_t)raw->position
                                           : (int64_t)raw->position - python->layout.code_bytecode;
    uint32_t start;
    struct line_range range = line_table_find(&code->lines, (uint32_t)MAX(offset, 0), &start);
    vector_push(&stack->frames,
                (struct python_frame){
                    .function = code->function,
                    .file = code->file,
                    .line = offset < 0 ? code->first_line /* it has not begun */ : range.line,
                    .entry = raw->entry,
                    .address = raw->address,
                    .instruction = code->bytecode + (uint64_t)offset,
                    .line_start = code->bytecode + start,
                    .line_end = code->bytecode + range.end,
                });
}

static void start_stack(struct python_stack *stack, size_t count)
{
    stack->frames.count = 0;
    stack->is_truncated = count >= PYTHON_FRAME_LIMIT;
    stack->has_short_calls = false;
}

static int finish_stack(struct python_stack *stack, int result)
{
    if (result < 0)
        stack->frames.count = stack->is_truncated = stack->has_short_calls = 0;
    return torn_if_unmapped(result);
}

/* A thread that C code made gets a new state for each call, and another may reuse the address. */
static int check_owner(const struct python_process *python, const struct python_thread *thread)
{
    uint64_t pthread;
    int result = read_pointer(python, thread->state + python->layout.thread_pthread, &pthread);
    return result == 0 && pthread != thread->pthread ? -EAGAIN : result;
}

int python_read_stack(struct python_process *python, const struct python_thread *thread,
                      struct python_stack *stack)
{
    raw_frames frames = {0};
    begin_reading(python);
    bool is_waiting = walk_waiting_thread(python, thread, &frames);
    size_t depth = frames.count;
    int result = is_waiting ? 0 : walk_running_thread(python, thread->state, &frames, &depth);
    /* A long call may just have ended. Short calls will change again. */
    if (result == 0 && depth < frames.count)
        result = walk_running_thread(python, thread->state, &frames, &depth);
    result = result < 0 ? result : check_owner(python, thread);
    code_cache_prune(&python->codes);
    start_stack(stack, frames.count);
    stack->has_short_calls = depth < frames.count;
    const struct code_object *code = NULL;
    for (size_t i = frames.count - depth; result == 0 && i < frames.count; i++) {
        const struct python_raw_frame *raw = &frames.items[i];
        if (!code || code->address != raw->code)
            result =
                code_cache_read(&python->codes, &python->memory, &python->layout, raw->code, &code);
        if (result == 0)
            add_frame(python, raw, code, stack);
    }
    vector_free(&frames);
    return finish_stack(stack, result);
}

bool python_knows_frames(const struct python_process *python, const struct python_raw_frame *frames,
                         size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!code_cache_find(&python->codes, frames[i].code, frames[i].stamp))
            return false;
    return true;
}

int python_name_frames(struct python_process *python, const struct python_raw_frame *frames,
                       size_t count, struct python_stack *stack)
{
    begin_reading(python);
    if (!python_knows_frames(python, frames, count))
        code_cache_prune(&python->codes);
    start_stack(stack, count);
    for (const struct python_raw_frame *raw = frames; raw < frames + count; raw++) {
        const struct code_object *code = code_cache_find(&python->codes, raw->code, raw->stamp);
        int result = code ? 0
                          : code_cache_read(&python->codes, &python->memory, &python->layout,
                                            raw->code, &code);
        if (result < 0 || code->stamp != raw->stamp)
            return finish_stack(stack, result < 0 ? result : -EAGAIN);
        add_frame(python, raw, code, stack);
    }
    return 0;
}

void python_stack_free(struct python_stack *stack)
{
    vector_free(&stack->frames);
}
