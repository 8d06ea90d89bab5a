/*
 * Each step to a caller uses the file's call frame information (CFI), through libdw. Code without
 * CFI, such as JIT-compiled code and Go, is unwound by the frame pointer.
 */
#include "backends/trace/stacks/unwind.h"

#include <dwarf.h>
#include <linux/perf_event.h>

#include "backends/trace/stacks/frame_pointer.h"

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

static void load_sampled_registers(struct raw_stack *stack, const uint64_t *values)
{
    for (int number = 0; number <= PROGRAM_COUNTER; number++)
        stack->registers[number] = values[INDEX_IN(sampled_order, number)];
    stack->has_registers = true;
}

static void split_callchain(struct raw_stack *stack, const uint64_t *frames, size_t count)
{
    struct addresses *section = NULL;
    for (const uint64_t *frame = frames; frame < frames + count; frame++) {
        if (*frame < (uint64_t)PERF_CONTEXT_MAX) {
            if (section)
                section->count++;
            continue;
        }
        section = *frame == (uint64_t)PERF_CONTEXT_KERNEL ? &stack->kernel
                  : *frame == (uint64_t)PERF_CONTEXT_USER ? &stack->chain
                                                          : NULL;
        if (section)
            *section = (struct addresses){frame + 1};
    }
}

/*
 * The fields are the length of the callchain, the callchain, the register ABI, the registers, the
 * size reserved for the stack, the stack, and the size that is used.
 */
struct raw_stack parse_sampled_stack(const uint64_t *fields)
{
    struct raw_stack stack = {0};
    const uint64_t *at = fields + 1 + *fields;
    split_callchain(&stack, fields + 1, *fields);
    if (*at++ != PERF_SAMPLE_REGS_ABI_64)
        return stack;
    load_sampled_registers(&stack, at);
    at += __builtin_popcountll(SAMPLED_REGISTERS);
    uint64_t room = *at++;
    stack.bytes = (const uint8_t *)at;
    stack.start = stack.registers[STACK_POINTER];
    stack.size = room ? at[room / sizeof *at] : 0;
    return stack;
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
    uint64_t unknown; /* a bit for each register */
    uint64_t frame_address;
    bool is_exact;        /* false for a return address, which points after its call instruction */
    bool passed_copy_end; /* the last step needed memory beyond the copy of the stack */
    bool lacked_register; /* or it needed a register that is unknown */
    bool is_outermost;
    struct native_stack *found;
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
static bool operand(struct unwinder *unwinder, const Dwarf_Op *op, uint64_t *value)
{
    uint64_t base = op->atom == DW_OP_bregx || op->atom == DW_OP_regx
                        ? op->number
                        : (uint64_t)op->atom - DW_OP_breg0;
    bool has_base = op->atom == DW_OP_bregx || op->atom == DW_OP_regx ||
                    (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31);
    if (has_base && base <= PROGRAM_COUNTER && unwinder->unknown & BIT(base)) {
        unwinder->lacked_register = true;
        return false;
    }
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
    if (!count && unwinder->unknown & BIT(number)) {
        unwinder->lacked_register = true;
        return false;
    }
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
    if (!restore(unwinder, frame, return_register, &caller[PROGRAM_COUNTER])) {
        unwinder->is_outermost = !unwinder->passed_copy_end && !unwinder->lacked_register;
        return false;
    }
    uint64_t restored = 0;
    for (int number = 0; number < PROGRAM_COUNTER; number++)
        restored |= restore(unwinder, frame, number, &caller[number]) ? BIT(number) : 0;
    unwinder->unknown &= ~restored;
    unwinder->lacked_register = false;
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
    unwinder->lacked_register = unwinder->unknown & BIT(FRAME_POINTER);
    if (unwinder->lacked_register)
        return false;
    unwinder->is_outermost = !record;
    /* If not, the register holds something else. */
    bool is_near = record - registers[STACK_POINTER] < BIT(20);
    registers[STACK_POINTER] = record + 2 * sizeof record;
    unwinder->is_exact = false;
    return is_near && read_word(unwinder, record, &registers[FRAME_POINTER]) &&
           read_word(unwinder, record + sizeof record, &registers[PROGRAM_COUNTER]);
}

static struct native_frame current_frame(const struct unwinder *unwinder, uint64_t code_address)
{
    struct native_frame frame = {code_address, unwinder->registers[STACK_POINTER]};
    uint64_t *saved = frame.saved_registers;
    for (int number = 0; number < PROGRAM_COUNTER; number++)
        if (CALLEE_SAVED_REGISTERS & BIT(number))
            *saved++ = unwinder->registers[number];
    return frame;
}

/* For a frame whose unwind rule needs the frame pointer, when no inner frame has saved it. */
static bool step_by_recovered_pointer(struct unwinder *unwinder, const struct frame_site *site)
{
    if (!(unwinder->unknown & BIT(FRAME_POINTER)) ||
        !recover_frame_pointer(site, unwinder->stack, &unwinder->registers[FRAME_POINTER]))
        return false;
    unwinder->unknown &= ~BIT(FRAME_POINTER);
    unwinder->lacked_register = false;
    return step_by_cfi(unwinder, elf_module_frame(site->module, site->file_address));
}

static void unwind_copy(struct unwinder *unwinder, struct address_spaces *spaces,
                        struct address_space *space)
{
    struct native_stack *found = unwinder->found;
    for (bool has_caller = true; has_caller && found->depth < MAX_STACK_DEPTH;) {
        uint64_t code_address =
                     CODE_ADDRESS(unwinder->registers[PROGRAM_COUNTER]) - !unwinder->is_exact,
                 address;
        const struct mapping *mapping = address_space_locate(spaces, space, code_address);
        if (!mapping && found->depth) {
            unwinder->is_outermost = !unwinder->registers[PROGRAM_COUNTER];
            return;
        }
        Dwarf_Frame *frame = mapping && mapping_file_address(mapping, code_address, &address)
                                 ? elf_module_frame(mapping->module, address)
                                 : NULL;
        found->frames[found->depth++] = current_frame(unwinder, code_address);
        unwinder->passed_copy_end = false;
        has_caller = frame ? step_by_cfi(unwinder, frame) : step_by_frame_pointer(unwinder);
        if (frame && unwinder->lacked_register)
            has_caller = step_by_recovered_pointer(
                unwinder, &(struct frame_site){space->thread, mapping->module, code_address,
                                               address, unwinder->registers[STACK_POINTER]});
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
    struct native_stack *found = unwinder->found;
    size_t next = 0, matches = 0;
    for (size_t i = 0; found->depth && i < chain->count; i++) {
        if (chain->items[i] - (i > 0) == found->frames[found->depth - 1].address) {
            next = i + 1;
            matches++;
        }
    }
    if (found->depth && (matches != 1 || next == chain->count))
        return;
    for (; next < chain->count && found->depth < MAX_STACK_DEPTH; next++) {
        if (!address_space_locate(spaces, space, chain->items[next]))
            return;
        found->frames[found->depth++] = (struct native_frame){chain->items[next] - (next > 0)};
        unwinder->passed_copy_end = false;
    }
}

void unwind_stack(struct address_spaces *spaces, struct address_space *space,
                  const struct raw_stack *stack, struct native_stack *found)
{
    struct unwinder unwinder = {stack, .unknown = stack->unknown_registers, .is_exact = true,
                                .found = found};
    found->depth = 0;
    memcpy(unwinder.registers, stack->registers, sizeof unwinder.registers);
    if (stack->has_registers)
        unwind_copy(&unwinder, spaces, space);
    if (unwinder.passed_copy_end || !found->depth)
        follow_callchain(&unwinder, spaces, space);
    found->is_truncated = unwinder.passed_copy_end || found->depth == MAX_STACK_DEPTH;
    found->end = unwinder.is_outermost             ? END_OUTERMOST
                 : found->depth == MAX_STACK_DEPTH ? END_TOO_DEEP
                 : unwinder.passed_copy_end        ? END_OF_COPY
                 : unwinder.lacked_register        ? END_UNKNOWN_REGISTER
                                                   : END_NO_CALLER;
}
