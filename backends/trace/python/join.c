/*
 * Each call of the interpreter's native function runs one or more Python frames, which end with an
 * entry frame. From 3.11, an entry frame has an address inside that native frame, so the two stacks
 * are merged by address. Before, each native call runs one Python frame, and the calls are counted.
 * A native frame whose place is not sure is left out.
 */
#include "backends/trace/python/join.h"

#include "util/path.h"

#define EVALUATOR "_PyEval_EvalFrameDefault"

enum frame_role {
    ROLE_FOREIGN,     /* any code but the interpreter's */
    ROLE_STARTUP,     /* the C library, which is left out where it only starts the thread */
    ROLE_INTERPRETER, /* folded away */
    ROLE_INSTRUCTION, /* folded away; a build with tail calls has a function for each instruction */
    ROLE_EVALUATOR    /* folded away, and runs Python frames */
};

/* The interpreter's functions that say what the time is spent on. They are shown. */
static const char *const telling_functions[] = {"collect", "gc_collect_main", "_PyGC_Collect",
                                                "take_gil"};

struct join {
    struct address_spaces *spaces;
    struct address_space *space;
    const struct native_stack *native;
    const struct python_stack *python;
    const struct raw_stack *sample; /* NULL if both stacks are from the same moment */
    bool is_partial;
    enum frame_role roles[MAX_STACK_DEPTH];
    size_t placed;                   /* how many native frames, from the innermost, have a place */
    size_t callees[MAX_STACK_DEPTH]; /* for each of those, the number of Python frames inside it */
};

static const char *short_path(const char *path)
{
    const char *package = NULL, *library = strstr(path, "/lib/python3.");
    for (const char *at = path; (at = strstr(at, "-packages/"));)
        package = at += strlen("-packages/");
    library = library ? strchr(library + strlen("/lib/"), '/') : NULL;
    return package ? package : library ? library + 1 : path;
}

void python_frame_text(struct buffer *out, const struct python_frame *frame)
{
    buffer_printf(out, "%s (%s", frame->function->bytes, short_path(frame->file->bytes));
    if (frame->line)
        buffer_printf(out, ":%d", frame->line);
    buffer_add_char(out, ')');
}

/* The compiler adds endings such as ".cold" and ".lto_priv.0" to the names of functions. */
static bool is_function(const char *symbol, const char *function)
{
    size_t length = strlen(function);
    return symbol && starts_with(symbol, function) && (!symbol[length] || symbol[length] == '.');
}

static enum frame_role role_in_interpreter(const char *file, const char *symbol)
{
    if (is_function(symbol, EVALUATOR))
        return ROLE_EVALUATOR;
    if (symbol && starts_with(symbol, "_TAIL_CALL_"))
        return ROLE_INSTRUCTION;
    array_each(function, telling_functions)
        if (is_function(symbol, *function))
            return ROLE_FOREIGN;
    /* In a program that has the interpreter linked in, only the name tells whose function it is. */
    return strstr(file, "python") || !symbol || starts_with(symbol, "Py") ||
                   starts_with(symbol, "_Py")
               ? ROLE_INTERPRETER
               : ROLE_FOREIGN;
}

static enum frame_role role_of(struct address_spaces *spaces, struct address_space *space,
                               uint64_t code_address)
{
    const struct mapping *mapping = address_space_locate(spaces, space, code_address);
    uint64_t address;
    if (!mapping_file_address(mapping, code_address, &address)) {
        /* With -X perf, Python calls each function through a few instructions with such a name. */
        const char *symbol = address_space_jit_symbol(spaces, space, code_address);
        return symbol && starts_with(symbol, "py::") ? ROLE_INTERPRETER : ROLE_FOREIGN;
    }
    const char *file = path_leaf(mapping->path->bytes);
    if (mapping->module->python.runtime)
        return role_in_interpreter(file, symbols_describe(&mapping->module->symbols, address));
    bool is_startup = starts_with(file, "python") || starts_with(file, "libc.") ||
                      starts_with(file, "libc-") || starts_with(file, "libpthread") ||
                      starts_with(file, "ld-musl");
    return is_startup ? ROLE_STARTUP : ROLE_FOREIGN;
}

static bool is_folded(enum frame_role role)
{
    return role >= ROLE_INTERPRETER;
}

/* No Python frame can lie between native frames unless the interpreter's frames do too. */
static void place_until_interpreter(struct join *join)
{
    size_t *at = &join->placed;
    if (*at && is_folded(join->roles[*at - 1]))
        return;
    for (; *at < join->native->depth && !is_folded(join->roles[*at]); ++*at)
        join->callees[*at] = *at ? join->callees[*at - 1] : 0;
}

static void place_by_address(struct join *join)
{
    const struct python_frame *frames = join->python->frames.items;
    size_t inside = 0, next = 0;
    for (; join->placed < join->native->depth; join->placed++) {
        uint64_t stack_pointer = join->native->frames[join->placed].stack_pointer;
        if (!stack_pointer)
            break;
        for (; next < join->python->frames.count && frames[next].entry < stack_pointer; next++)
            if (frames[next].entry)
                inside = next + 1;
        join->callees[join->placed] = inside;
    }
}

/*
 * The innermost call of the evaluator has no frame yet, or has none any more, for a few
 * instructions. Any other difference between the counts means that a call was not recognised.
 */
static void place_by_count(struct join *join)
{
    size_t calls = 0, frames = join->python->frames.count;
    for (size_t i = 0; i < join->native->depth; i++)
        calls += join->roles[i] == ROLE_EVALUATOR;
    bool is_cut = join->native->end != END_OUTERMOST || join->python->is_truncated;
    if (calls > frames + 1 || (calls < frames && !is_cut))
        return;
    size_t spare = calls > frames, seen = 0;
    for (; join->placed < join->native->depth; join->placed++) {
        join->callees[join->placed] = seen > spare ? seen - spare : 0;
        seen += join->roles[join->placed] == ROLE_EVALUATOR;
    }
}

/* Leaves out the frames that only start the interpreter, which a truncated stack lacks too. */
static void drop_startup(struct join *join)
{
    while (join->placed && join->callees[join->placed - 1] &&
           join->roles[join->placed - 1] != ROLE_FOREIGN &&
           (is_folded(join->roles[join->placed - 1]) ||
            join->callees[join->placed - 1] == join->python->frames.count))
        join->placed--;
}

static bool points_into_line(const struct python_frame *frame, uint64_t word)
{
    return word == frame->instruction || (word > frame->line_start && word <= frame->line_end);
}

/* The evaluator keeps a pointer to its next instruction in a register, or in a variable. */
static bool runs_line(const struct join *join, size_t at, const struct python_frame *frame)
{
    const struct native_frame *native = &join->native->frames[at];
    const struct raw_stack *sample = join->sample;
    array_each(value, native->saved_registers)
        if (points_into_line(frame, *value))
            return true;
    uint64_t word, end = at + 1 < join->native->depth ? native[1].stack_pointer : 0;
    for (uint64_t offset = native->stack_pointer - sample->start;
         offset < sample->size && sample->size - offset >= sizeof word &&
         sample->start + offset < end;
         offset += sizeof word) {
        memcpy(&word, sample->bytes + offset, sizeof word);
        if (points_into_line(frame, word))
            return true;
    }
    return false;
}

/* Whether the sample shows that this Python frame called the native frame at `at`, from its line.
 */
static bool confirms_caller(const struct join *join, size_t at, size_t caller)
{
    if (!join->sample || caller == join->python->frames.count)
        return true;
    for (; at < join->native->depth; at++) {
        if (join->roles[at] >= ROLE_INSTRUCTION &&
            runs_line(join, at, &join->python->frames.items[caller]))
            return true;
        if (join->roles[at] == ROLE_EVALUATOR)
            break;
    }
    return false;
}

/* Writes the Python frames from `*left` down to `inside`. */
static void add_python_frames(struct buffer *out, const struct python_stack *stack, size_t *left,
                              size_t inside)
{
    struct buffer text = {0};
    while (*left > inside) {
        buffer_clear(&text);
        python_frame_text(&text, &stack->frames.items[--*left]);
        stack_text_add(out, text.bytes, "");
    }
    buffer_free(&text);
}

static void write_joined(struct buffer *out, struct join *join, int minor)
{
    const struct native_stack *native = join->native;
    bool reaches_interpreter = false;
    for (size_t i = 0; i < native->depth; i++) {
        join->roles[i] = role_of(join->spaces, join->space, native->frames[i].address);
        reaches_interpreter |= is_folded(join->roles[i]);
    }
    if (minor < 11)
        place_by_count(join);
    else
        place_by_address(join);
    place_until_interpreter(join);
    drop_startup(join);

    size_t left = join->python->frames.count;
    if (join->python->is_truncated)
        stack_text_add(out, TRUNCATED_FRAME, "");
    if (native->depth && !reaches_interpreter && !join->sample) {
        add_python_frames(out, join->python, &left, 0);
        stack_text_add(out, TRUNCATED_FRAME, "");
    }
    for (size_t i = join->placed; i--;) {
        add_python_frames(out, join->python, &left, join->callees[i]);
        if (is_folded(join->roles[i]))
            continue;
        if (confirms_caller(join, i, join->callees[i]))
            stack_text_add_native(out, join->spaces, join->space, native->frames[i].address);
        else
            join->is_partial = true;
    }
    add_python_frames(out, join->python, &left, 0);
    if (join->sample && (join->sample->kernel.count || !is_folded(join->roles[0])) &&
        !confirms_caller(join, 0, 0))
        join->is_partial = true;
    if (join->is_partial)
        stack_text_add(out, NATIVE_DROPPED_FRAME, "");
}

bool add_confirmed_frames(struct buffer *out, struct address_spaces *spaces,
                          struct address_space *space, const struct native_stack *native,
                          const struct python_process *python, const struct python_stack *stack,
                          const struct raw_stack *sample)
{
    struct join join = {spaces, space, native, stack, sample};
    if (stack->has_short_calls) { /* the native frames may belong to the missing calls */
        add_python_frames(out, stack, &(size_t){stack->frames.count}, 0);
        stack_text_add(out, SHORT_CALLS_FRAME, "");
        return false;
    }
    write_joined(out, &join, python->minor);
    return !join.is_partial;
}

void add_joined_frames(struct buffer *out, struct address_spaces *spaces,
                       struct address_space *space, const struct native_stack *native,
                       const struct python_process *python, const struct python_stack *stack)
{
    if (python && stack && stack->frames.count)
        add_confirmed_frames(out, spaces, space, native, python, stack, NULL);
    else
        stack_text_add_user(out, spaces, space, native);
}

enum python_evidence python_evidence_in(struct address_spaces *spaces, struct address_space *space,
                                        const struct native_stack *native)
{
    enum python_evidence evidence = NO_INTERPRETER;
    for (size_t i = 0; i < native->depth; i++) {
        uint64_t address = native->frames[i].address;
        const struct mapping *mapping = address_space_locate(spaces, space, address);
        if (!mapping || !mapping->module || !mapping->module->python.runtime)
            continue;
        if (role_of(spaces, space, address) >= ROLE_INSTRUCTION)
            return RUNS_PYTHON_CODE;
        evidence = IN_INTERPRETER;
    }
    return evidence;
}
