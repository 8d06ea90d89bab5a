/*
 * A function's frame has a fixed size, unless it uses alloca or aligns the stack: the registers
 * that it pushes, which the unwind tables list, and one "sub $SIZE, %rsp". Only arguments that it
 * has pushed for a call can add to that, so the return address is in one of a few slots. A slot is
 * taken only if its value follows a call instruction, and no other slot can be the right one.
 *
 * This is only for x86-64. On aarch64, gcc's unwind tables do not depend on the frame pointer.
 */
#include "backends/trace/stacks/frame_pointer.h"

#include <dwarf.h>

#include "backends/common/process_memory.h"
#include "backends/trace/stacks/x86_instruction.h"

#if defined(__x86_64__)

#define MAX_FUNCTION_SIZE ((size_t)256 << 10)
#define PROBE_STEP 4096 /* a larger frame can be reserved in several steps */
#define WORD INT64_C(8)
#define STACK_ALIGNMENT 16
#define MAX_PUSHED_ARGUMENTS 64 /* bytes */
#define LONGEST_CALL 7

static int32_t int32_at(const uint8_t *bytes)
{
    int32_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

/* What a function's code says about the size of its frame. */
struct frame_layout {
    uint64_t least, most; /* bytes, with the return address; 0 if nothing is sure */
};

static bool is_push(const struct x86_instruction *instruction)
{
    unsigned opcode = instruction->opcode;
    return (opcode >= 0x50 && opcode <= 0x57) || opcode == 0x68 || opcode == 0x6a ||
           (opcode == 0xff && (instruction->modrm & 0x38) == 0x30);
}

static bool is_call(const struct x86_instruction *instruction)
{
    return instruction->opcode == 0xe8 ||
           (instruction->opcode == 0xff && (instruction->modrm & 0x38) == 0x10);
}

static bool is_pop(const struct x86_instruction *instruction)
{
    return instruction->opcode >= 0x58 && instruction->opcode <= 0x5f;
}

static bool is_jump_or_return(const struct x86_instruction *instruction)
{
    unsigned opcode = instruction->opcode;
    return opcode == 0xc3 || opcode == 0xe9 || opcode == 0xeb ||
           (opcode == 0xff && (instruction->modrm & 0x38) == 0x20);
}

/* N for "sub $N, %rsp", and -N for "add $N, %rsp". clang reserves one word with "push %rax". */
static int64_t bytes_reserved_by(const struct x86_instruction *instruction)
{
    if (instruction->opcode == 0x50 && !instruction->rex)
        return WORD;
    if (instruction->rex != 0x48 || (instruction->opcode != 0x81 && instruction->opcode != 0x83))
        return 0;
    return instruction->modrm == 0xec   ? instruction->immediate
           : instruction->modrm == 0xc4 ? -instruction->immediate
                                        : 0;
}

/*
 * Recognises alloca, alignment, and the loop that reserves a large frame page by page: sub, mov or
 * cmp between a register and %rsp, and "and $N, %rsp". An epilogue's "mov %rbp, %rsp" is harmless.
 */
static bool makes_size_variable(const struct x86_instruction *instruction)
{
    unsigned opcode = instruction->opcode, modrm = instruction->modrm, rex = instruction->rex;
    bool targets_rsp = (rex & 0x49) == 0x48 && (modrm & 0xc7) == 0xc4;
    if (opcode == 0x81 || opcode == 0x83)
        return targets_rsp && modrm == 0xe4;
    if (opcode == 0x2b) /* sub MEMORY, %rsp */
        return (rex & 0x4c) == 0x48 && (modrm & 0x38) == 0x20;
    return targets_rsp &&
           (opcode == 0x29 || opcode == 0x39 || (opcode == 0x89 && (rex != 0x48 || modrm != 0xec)));
}

static bool is_based_on_frame_pointer(struct elf_module *module, uint64_t address)
{
    Dwarf_Frame *frame = elf_module_frame(module, address);
    Dwarf_Op *ops;
    size_t count;
    return frame && lib.dwarf_frame_cfa(frame, &ops, &count) == 0 && count == 1 &&
           ops->atom == DW_OP_bregx && ops->number == FRAME_POINTER && ops->number2 == 16;
}

/* The bytes of the return address and of the pushed registers. */
static int64_t pushed_size(Dwarf_Frame *frame)
{
    uint64_t size = 0;
    for (int number = 0; number < PROGRAM_COUNTER; number++) {
        Dwarf_Op space[3], *ops;
        size_t count;
        if (lib.dwarf_frame_register(frame, number, space, &ops, &count) == 0 && count == 2 &&
            ops[0].atom == DW_OP_call_frame_cfa && ops[1].atom == DW_OP_plus_uconst)
            size = MAX(size, -ops[1].number);
    }
    return (int64_t)MIN(size, PROBE_STEP);
}

/* What the instructions of a function, in the order of their addresses, have done to the stack. */
struct stack_use {
    int64_t saved;               /* the bytes of all pushed registers, from the unwind tables */
    int64_t pushed, reserved;    /* by the prologue */
    int64_t last_step, released; /* `released` is the most that was given back after a call */
    bool has_frame, has_called, pushes_arguments, is_in_epilogue;
};

/* False if the frame has no fixed size. */
static bool follow_instruction(struct stack_use *use, const struct x86_instruction *instruction,
                               bool has_run)
{
    int64_t bytes = bytes_reserved_by(instruction);
    if (makes_size_variable(instruction))
        return false;
    if (!use->has_frame) {
        use->has_frame = instruction->rex == 0x48 && instruction->opcode == 0x89 &&
                         instruction->modrm == 0xe5; /* mov %rsp, %rbp */
        return true;
    }
    bool in_prologue = has_run && !use->has_called && !use->pushes_arguments;
    if (is_push(instruction) && use->pushed < use->saved)
        use->pushed += WORD;
    else if (bytes > 0 && in_prologue && (!use->reserved || use->last_step == PROBE_STEP))
        use->reserved += use->last_step = bytes;
    else if (bytes > MAX_PUSHED_ARGUMENTS)
        return false;
    else if (bytes < 0 && -bytes != use->reserved)
        use->released = MAX(use->released, -bytes);
    else
        use->pushes_arguments |= bytes > 0 || is_push(instruction);
    use->has_called |= is_call(instruction);
    if (is_call(instruction) || is_jump_or_return(instruction))
        use->is_in_epilogue = false;
    use->is_in_epilogue |= bytes < 0 || is_pop(instruction);
    return use->released <= MAX_PUSHED_ARGUMENTS;
}

/* `code` is the whole function, which begins at `start` in its file. */
static struct frame_layout read_layout(const struct frame_site *site, const uint8_t *code,
                                       size_t size, uint64_t start)
{
    static const struct frame_layout unknown;
    if (!is_based_on_frame_pointer(site->module, site->file_address))
        return unknown;
    struct stack_use use = {pushed_size(elf_module_frame(site->module, site->file_address)),
                            2 * WORD};
    struct x86_instruction instruction;
    for (size_t at = 0; at < size; at += instruction.length)
        if ((start + at == site->file_address && use.is_in_epilogue) ||
            !x86_decode(code + at, &instruction) ||
            !follow_instruction(&use, &instruction, start + at < site->file_address))
            return unknown;
    if (!use.has_frame)
        return unknown;
    /* The prologue may also reserve room for the first call's arguments, and their padding. */
    int64_t least = use.pushed + MAX(use.reserved - MAX(use.released, WORD), 0);
    int64_t most = use.pushed + use.reserved + (use.pushes_arguments ? MAX_PUSHED_ARGUMENTS : 0);
    return (struct frame_layout){(uint64_t)least, (uint64_t)most};
}

/* Follows a stub of the procedure linkage table: "[endbr64] [bnd] jmp *OFFSET(%rip)". */
static uint64_t behind_stub(struct process_memory *memory, uint64_t target)
{
    uint8_t code[12];
    if (process_memory_read(memory, target, code, sizeof code) < 0)
        return target;
    size_t at = code[0] == 0xf3 && code[3] == 0xfa ? 4 : 0;
    at += code[at] == 0xf2;
    if (code[at] == 0xff && code[at + 1] == 0x25)
        process_memory_read(memory, target + at + 6 + (uint64_t)int32_at(code + at + 2), &target,
                            sizeof target);
    return target;
}

enum evidence {
    FOLLOWS_NO_CALL,
    FOLLOWS_A_CALL, /* an indirect one, or one of a function that may have jumped to this one */
    CALLED_THIS_FUNCTION
};

static enum evidence check_return_address(struct process_memory *memory, uint64_t address,
                                          uint64_t function)
{
    uint8_t code[LONGEST_CALL + X86_LOOKAHEAD] = {0};
    struct x86_instruction call;
    const uint8_t *end = code + LONGEST_CALL;
    if (process_memory_read(memory, address - LONGEST_CALL, code, LONGEST_CALL) < 0)
        return FOLLOWS_NO_CALL;
    uint64_t target = address + (uint64_t)int32_at(end - 4);
    if (end[-5] == 0xe8)
        return target == function || behind_stub(memory, target) == function ? CALLED_THIS_FUNCTION
                                                                             : FOLLOWS_A_CALL;
    for (size_t length = 2; length <= LONGEST_CALL; length++)
        if (x86_decode(end - length, &call) && call.length == length && is_call(&call))
            return FOLLOWS_A_CALL;
    return FOLLOWS_NO_CALL;
}

/* Every frame begins at an aligned address. */
static uint64_t align_up(uint64_t address)
{
    return (address + STACK_ALIGNMENT - 1) & -(uint64_t)STACK_ALIGNMENT;
}

static bool choose_slot(const struct frame_site *site, const struct raw_stack *stack,
                        struct process_memory *memory, uint64_t function,
                        struct frame_layout layout, uint64_t *frame_pointer)
{
    int candidates = 0;
    uint64_t lowest = align_up(site->stack_pointer + layout.least);
    uint64_t highest = align_up(site->stack_pointer + layout.most), address;
    for (uint64_t end = lowest; end <= highest; end += STACK_ALIGNMENT) {
        if (end < stack->start + sizeof address || end - stack->start > stack->size)
            return false;
        memcpy(&address, stack->bytes + (end - stack->start) - sizeof address, sizeof address);
        enum evidence evidence = check_return_address(memory, address, function);
        if (evidence == FOLLOWS_NO_CALL)
            continue;
        *frame_pointer = end - 2 * sizeof address;
        if (evidence == CALLED_THIS_FUNCTION)
            return true;
        candidates++;
    }
    return candidates == 1;
}

bool recover_frame_pointer(const struct frame_site *site, const struct raw_stack *stack,
                           uint64_t *frame_pointer)
{
    struct process_memory memory = {site->pid};
    uint64_t start, end;
    if (!elf_module_function(site->module, site->file_address, &start, &end) ||
        end - start > MAX_FUNCTION_SIZE)
        return false;
    uint64_t function = site->code_address - (site->file_address - start);
    struct frame_layout layout = {0};
    uint8_t *code = xcalloc(end - start + X86_LOOKAHEAD, 1);
    if (process_memory_read(&memory, function, code, end - start) == 0)
        layout = read_layout(site, code, end - start, start);
    free(code);
    return layout.least && choose_slot(site, stack, &memory, function, layout, frame_pointer);
}

#else

bool recover_frame_pointer(const struct frame_site *site, const struct raw_stack *stack,
                           uint64_t *frame_pointer)
{
    return false;
}

#endif
