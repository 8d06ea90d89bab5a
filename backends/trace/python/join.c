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
    array_each(function, telling_functions)
        if (is_function(symbol, *function))
            return ROLE_FOREIGN;
    /* In a program that has the interpreter linked in, only the name tells whose function it is. */
    return strstr(file, "python") || !symbol || starts_with(symbol, "Py") ||
                   starts_with(symbol, "_Py")
               ? ROLE_INTERPRETER
               : ROLE_FOREIGN;
}

static enum frame_role role_of(const struct join *join, uint64_t code_address)
{
    const struct mapping *mapping = address_space_locate(join->spaces, join->space, code_address);
    uint64_t address;
    if (!mapping_file_address(mapping, code_address, &address)) {
        /* With -X perf, Python calls each function through a few instructions with such a name. */
        const char *symbol = address_space_jit_symbol(join->spaces, join->space, code_address);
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
    return role == ROLE_INTERPRETER || role == ROLE_EVALUATOR;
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
    bool is_cut = join->native->is_truncated || join->python->is_truncated;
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
        join->roles[i] = role_of(join, native->frames[i].address);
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
    if (native->depth && !reaches_interpreter) {
        add_python_frames(out, join->python, &left, 0);
        stack_text_add(out, TRUNCATED_FRAME, "");
    }
    for (size_t i = join->placed; i--;) {
        add_python_frames(out, join->python, &left, join->callees[i]);
        if (!is_folded(join->roles[i]))
            stack_text_add_native(out, join->spaces, join->space, native->frames[i].address);
    }
    add_python_frames(out, join->python, &left, 0);
}

void add_joined_frames(struct buffer *out, struct address_spaces *spaces,
                       struct address_space *space, const struct native_stack *native,
                       const struct python_process *python, const struct python_stack *stack)
{
    if (!python || !stack || !stack->frames.count) {
        stack_text_add_user(out, spaces, space, native);
    } else if (stack->has_short_calls) { /* the native frames may belong to the missing calls */
        add_python_frames(out, stack, &(size_t){stack->frames.count}, 0);
        stack_text_add(out, SHORT_CALLS_FRAME, "");
    } else {
        write_joined(out, &(struct join){spaces, space, native, stack}, python->minor);
    }
}
