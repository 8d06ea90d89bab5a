#include "backends/trace/stacks/stack_text.h"

#include <limits.h>

#include "query/flame.h"
#include "util/path.h"

void stack_text_add(struct buffer *out, const char *name, const char *mark)
{
    buffer_repeat(out, ';', out->length > 0);
    size_t start = out->length;
    buffer_add_string(out, name);
    for (char *at = out->bytes + start; (at = strchr(at, ';'));)
        *at = ':';
    buffer_add_string(out, mark);
}

/* Consecutive frames without symbols from the same file are shown as one frame. */
static void add_nameless(struct buffer *out, const char *name, const char *mark)
{
    size_t length = strlen(name) + strlen(mark);
    if (out->length < length || !ends_with(out->bytes, mark) ||
        !starts_with(out->bytes + out->length - length, name))
        stack_text_add(out, name, mark);
}

void stack_text_add_native(struct buffer *out, struct address_spaces *spaces,
                           struct address_space *space, uint64_t code_address)
{
    const struct mapping *mapping = address_space_locate(spaces, space, code_address);
    uint64_t address;
    const char *name = mapping_file_address(mapping, code_address, &address)
                           ? symbols_describe(&mapping->module->symbols, address)
                           : address_space_jit_symbol(spaces, space, code_address);
    char file[NAME_MAX + 3];
    if (name)
        stack_text_add(out, name, "");
    else if (mapping && mapping->inode)
        add_nameless(out, FORMAT(file, "[%s]", path_leaf(mapping->path->bytes)), "");
    else
        add_nameless(out, mapping && mapping->module ? mapping->path->bytes : UNKNOWN_STACK, "");
}

void stack_text_add_user(struct buffer *out, struct address_spaces *spaces,
                         struct address_space *space, const struct native_stack *native)
{
    if (native->is_truncated)
        stack_text_add(out, TRUNCATED_FRAME, "");
    for (size_t i = native->depth; i--;)
        stack_text_add_native(out, spaces, space, native->frames[i].address);
}

/* Recognises the way from a tracepoint or a probe into a BPF program, such as hwtop's. */
static bool enters_tracing(const char *name)
{
    static const char *const prefixes[] = {
        "__traceiter_",    "__bpf_trace_",   "bpf_trace_run",         "trace_call_bpf",
        "bpf_trampoline_", "perf_trace_run", "kprobe_ftrace_handler", "uprobe_notify_resume"};
    array_each(prefix, prefixes)
        if (name && starts_with(name, *prefix))
            return true;
    return false;
}

static bool is_bpf_program(const char *name)
{
    return !name || starts_with(name, "bpf_prog_");
}

void stack_text_add_kernel(struct buffer *out, struct address_spaces *spaces,
                           const struct raw_stack *stack)
{
    const struct addresses *kernel = &stack->kernel;
    size_t first = 0;
    while (stack->from_tracepoint && first + 1 < kernel->count &&
           is_bpf_program(symbols_describe(&spaces->kernel, kernel->items[first])))
        first++;
    for (size_t i = kernel->count; i-- > first;) {
        const char *name = symbols_describe(&spaces->kernel, kernel->items[i] - (i > 0));
        if (enters_tracing(name)) {
            /* A sample there is time that tracing took. A tracepoint's stack always ends there. */
            if (!stack->from_tracepoint)
                stack_text_add(out, TRACING_FRAME, KERNEL_MARK);
            return;
        }
        if (name)
            stack_text_add(out, name, KERNEL_MARK);
        else
            add_nameless(out, "[kernel]", KERNEL_MARK);
    }
}
