/*
 * Each step to a caller uses the file's call frame information (CFI), through libdw. Code without
 * CFI, such as JIT-compiled code and Go, is unwound by the frame pointer.
 */
#include "backends/trace/stacks/unwind.h"

#include <dwarf.h>
#include <limits.h>

#include "query/flame.h"
#include "util/path.h"

#define MAX_STACK_DEPTH 127
#define MAX_EXPRESSION_DEPTH 8

#if defined(__x86_64__)
/* For each DWARF register number, its index in a perf sample and in struct pt_regs. */
static const uint8_t sampled_order[] = {0, 3, 2, 1, 4, 5, 6, 7, 9, 10, 11, 12, 13, 14, 15, 16, 8};
static const uint8_t saved_order[] = {10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16};
#define INDEX_IN(order, number) (order)[number]
#define CODE_ADDRESS(address) (address)
#else
#define INDEX_IN(order, number) (number)
/* Removes the pointer authentication code. */
#define CODE_ADDRESS(address) ((address) & (BIT(48) - 1))
#endif

void load_sampled_registers(struct raw_stack *stack, const uint64_t *values)
{
    for (int number = 0; number <= PROGRAM_COUNTER; number++)
        stack->registers[number] = values[INDEX_IN(sampled_order, number)];
    stack->has_registers = true;
}

void load_saved_registers(struct raw_stack *stack, const uint64_t *values)
{
    for (int number = 0; number <= PROGRAM_COUNTER; number++)
        stack->registers[number] = values[INDEX_IN(saved_order, number)];
    stack->has_registers = true;
}

struct unwinder {
    const struct raw_stack *stack;
    uint64_t registers[PROGRAM_COUNTER + 1];
    uint64_t frame_address;
    bool is_exact;        /* false for a return address, which points after its call instruction */
    bool passed_copy_end; /* the last step needed memory beyond the copy of the stack */
    /* For each frame, an address inside its function. */
    uint64_t addresses[MAX_STACK_DEPTH];
    size_t depth;
};

static bool read_word(struct unwinder *unwinder, uint64_t address, uint64_t *word)
{
    const struct raw_stack *stack = unwinder->stack;
    if (address < stack->start)
        return false;
    if (stack->size < sizeof *word || address - stack->start > stack->size - sizeof *word) {
        unwinder->passed_copy_end = true;
        return false;
    }
    memcpy(word, stack->bytes + (address - stack->start), sizeof *word);
    return true;
}

/* False if the operation is not one that pushes a value. */
static bool operand(const struct unwinder *unwinder, const Dwarf_Op *op, uint64_t *value)
{
    uint64_t base = op->atom == DW_OP_bregx || op->atom == DW_OP_regx
                        ? op->number
                        : (uint64_t)(op->atom - DW_OP_breg0);
    bool has_base = op->atom == DW_OP_bregx || op->atom == DW_OP_regx ||
                    (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31);
    if (op->atom == DW_OP_call_frame_cfa)
        *value = unwinder->frame_address;
    else if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
        *value = (uint64_t)(op->atom - DW_OP_lit0);
    else if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
        *value = op->number;
    else if (has_base && base <= PROGRAM_COUNTER)
        *value = unwinder->registers[base] + (op->atom == DW_OP_bregx  ? op->number2
                                              : op->atom == DW_OP_regx ? 0
                                                                       : op->number);
    else
        return false;
    return true;
}

static bool combine(uint8_t atom, uint64_t *left, uint64_t right)
{
    if (atom == DW_OP_plus)
        *left += right;
    else if (atom == DW_OP_minus)
        *left -= right;
    else if (atom == DW_OP_mul)
        *left *= right;
    else if (atom == DW_OP_and)
        *left &= right;
    else if (atom == DW_OP_shl)
        *left <<= right % 64;
    else if (atom == DW_OP_ge)
        *left = (int64_t)*left >= (int64_t)right;
    else
        return false;
    return true;
}

/* Supports the DWARF operations that compilers, linkers and C libraries use to describe frames. */
static bool evaluate(struct unwinder *unwinder, const Dwarf_Op *ops, size_t count, uint64_t *result)
{
    uint64_t values[MAX_EXPRESSION_DEPTH] = {0};
    size_t depth = 0;
    for (size_t i = 0; i < count; i++) {
        const Dwarf_Op *op = &ops[i];
        if (depth < MAX_EXPRESSION_DEPTH && operand(unwinder, op, &values[depth]))
            depth++;
        else if (depth && op->atom == DW_OP_plus_uconst)
            values[depth - 1] += op->number;
        else if (depth > 1 && combine(op->atom, &values[depth - 2], values[depth - 1]))
            depth--;
        else if (op->atom != DW_OP_stack_value &&
                 !(depth && op->atom == DW_OP_deref &&
                   read_word(unwinder, values[depth - 1], &values[depth - 1])))
            return false;
    }
    *result = depth ? values[depth - 1] : 0;
    return depth > 0;
}

/* Finds the caller's value of a register. Returns false if it is undefined or cannot be read. */
static bool restore(struct unwinder *unwinder, Dwarf_Frame *frame, int number, uint64_t *value)
{
    Dwarf_Op space[3], *ops;
    size_t count;
    uint64_t found = unwinder->registers[number];
    if (lib.dwarf_frame_register(frame, number, space, &ops, &count) < 0 || (!count && ops))
        return false;
    bool is_value =
        !count || ops[count - 1].atom == DW_OP_stack_value || ops[count - 1].atom == DW_OP_regx;
    if ((count && !evaluate(unwinder, ops, count, &found)) ||
        (!is_value && !read_word(unwinder, found, &found)))
        return false;
    *value = found;
    return true;
}

static bool step_by_cfi(struct unwinder *unwinder, Dwarf_Frame *frame)
{
    uint64_t caller[PROGRAM_COUNTER + 1];
    Dwarf_Op *ops;
    size_t count;
    bool is_signal;
    int return_register = lib.dwarf_frame_info(frame, NULL, NULL, &is_signal);
    if (return_register < 0 || return_register > PROGRAM_COUNTER ||
        lib.dwarf_frame_cfa(frame, &ops, &count) < 0 ||
        !evaluate(unwinder, ops, count, &unwinder->frame_address))
        return false;
    memcpy(caller, unwinder->registers, sizeof caller);
    if (!restore(unwinder, frame, return_register, &caller[PROGRAM_COUNTER]))
        return false;
    for (int number = 0; number < PROGRAM_COUNTER; number++)
        restore(unwinder, frame, number, &caller[number]);
    caller[STACK_POINTER] = unwinder->frame_address;
    bool moved = caller[STACK_POINTER] != unwinder->registers[STACK_POINTER] ||
                 caller[PROGRAM_COUNTER] != unwinder->registers[PROGRAM_COUNTER];
    memcpy(unwinder->registers, caller, sizeof caller);
    unwinder->is_exact = is_signal;
    return moved;
}

static bool step_by_frame_pointer(struct unwinder *unwinder)
{
    uint64_t *registers = unwinder->registers, record = registers[FRAME_POINTER];
    /* If not, the register holds something else. */
    bool is_near = record - registers[STACK_POINTER] < BIT(20);
    registers[STACK_POINTER] = record + 2 * sizeof record;
    unwinder->is_exact = false;
    return is_near && read_word(unwinder, record, &registers[FRAME_POINTER]) &&
           read_word(unwinder, record + sizeof record, &registers[PROGRAM_COUNTER]);
}

static bool file_address(const struct mapping *mapping, uint64_t code_address, uint64_t *address)
{
    return mapping && mapping->module &&
           elf_module_address(mapping->module, code_address - mapping->start + mapping->offset,
                              address);
}

static void unwind_copy(struct unwinder *unwinder, struct address_spaces *spaces,
                        struct address_space *space)
{
    for (bool has_caller = true; has_caller && unwinder->depth < MAX_STACK_DEPTH;) {
        uint64_t code_address =
                     CODE_ADDRESS(unwinder->registers[PROGRAM_COUNTER]) - !unwinder->is_exact,
                 address;
        const struct mapping *mapping = address_space_locate(spaces, space, code_address);
        if (!mapping && unwinder->depth)
            return;
        Dwarf_Frame *frame = file_address(mapping, code_address, &address)
                                 ? elf_module_frame(mapping->module, address)
                                 : NULL;
        unwinder->addresses[unwinder->depth++] = code_address;
        unwinder->passed_copy_end = false;
        has_caller = frame ? step_by_cfi(unwinder, frame) : step_by_frame_pointer(unwinder);
    }
}

/*
 * Continues with the kernel's frame-pointer callchain. This is safe only if the last frame that was
 * found appears in the callchain exactly once.
 */
static void follow_callchain(struct unwinder *unwinder, struct address_spaces *spaces,
                             struct address_space *space)
{
    const struct addresses *chain = &unwinder->stack->chain;
    size_t next = 0, matches = 0;
    for (size_t i = 0; unwinder->depth && i < chain->count; i++) {
        if (chain->items[i] - (i > 0) == unwinder->addresses[unwinder->depth - 1]) {
            next = i + 1;
            matches++;
        }
    }
    if (unwinder->depth && (matches != 1 || next == chain->count))
        return;
    for (; next < chain->count && unwinder->depth < MAX_STACK_DEPTH; next++) {
        if (!address_space_locate(spaces, space, chain->items[next]))
            return;
        unwinder->addresses[unwinder->depth++] = chain->items[next] - (next > 0);
        unwinder->passed_copy_end = false;
    }
}

static void add_frame(struct buffer *out, const char *name, const char *mark)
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
        add_frame(out, name, mark);
}

static void add_user_frame(struct buffer *out, struct address_spaces *spaces,
                           struct address_space *space, uint64_t code_address)
{
    const struct mapping *mapping = address_space_locate(spaces, space, code_address);
    uint64_t address;
    const char *name = file_address(mapping, code_address, &address)
                           ? symbols_describe(&mapping->module->symbols, address)
                           : address_space_jit_symbol(spaces, space, code_address);
    char file[NAME_MAX + 3];
    if (name)
        add_frame(out, name, "");
    else if (mapping && mapping->inode)
        add_nameless(out, FORMAT(file, "[%s]", path_leaf(mapping->path->bytes)), "");
    else
        add_nameless(out, mapping && mapping->module ? mapping->path->bytes : UNKNOWN_STACK, "");
}

/*
 * Recognises the frames of the tracepoint and of hwtop's BPF program, which are not the thread's
 * own work.
 */
static bool is_tracing(const char *name)
{
    return !name || strstr(name, "bpf_trace_") || starts_with(name, "bpf_prog_") ||
           starts_with(name, "__traceiter_");
}

static void add_kernel_frames(struct buffer *out, struct address_spaces *spaces,
                              const struct raw_stack *stack)
{
    const struct addresses *kernel = &stack->kernel;
    size_t first = 0;
    while (stack->from_tracepoint && first + 1 < kernel->count &&
           is_tracing(symbols_describe(&spaces->kernel, kernel->items[first])))
        first++;
    for (size_t i = kernel->count; i-- > first;) {
        const char *name = symbols_describe(&spaces->kernel, kernel->items[i] - (i > 0));
        if (name)
            add_frame(out, name, KERNEL_MARK);
        else
            add_nameless(out, "[kernel]", KERNEL_MARK);
    }
}

void describe_stack(struct address_spaces *spaces, struct address_space *space,
                    const struct raw_stack *stack, struct buffer *out)
{
    struct unwinder unwinder = {stack, .is_exact = true};
    memcpy(unwinder.registers, stack->registers, sizeof unwinder.registers);
    if (stack->has_registers)
        unwind_copy(&unwinder, spaces, space);
    if (unwinder.passed_copy_end || !unwinder.depth)
        follow_callchain(&unwinder, spaces, space);
    buffer_clear(out);
    if (unwinder.passed_copy_end || unwinder.depth == MAX_STACK_DEPTH)
        add_frame(out, "[truncated]", "");
    while (unwinder.depth)
        add_user_frame(out, spaces, space, unwinder.addresses[--unwinder.depth]);
    add_kernel_frames(out, spaces, stack);
    if (!out->length)
        buffer_add_string(out, UNKNOWN_STACK);
}
