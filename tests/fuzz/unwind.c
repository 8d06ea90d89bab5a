/*
 * A libFuzzer target for the unwinder. The input is a struct input and then an ELF file. They
 * become process 1 of a made-up /proc in the working directory, and one sample of its stack.
 */
#include <sys/stat.h>

#include "backends/trace/stacks/stack_text.h"
#include "fuzz.h"

#define MAX_STARTS 16

struct input {
    uint64_t program_counter, stack_pointer, frame_pointer, other_registers;
    uint64_t chain[4];
    uint8_t stack[256];
    char maps[192], jit_map[64];
};

static int proc, program, maps, jit_map;

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    require(load_libdw());
    mkdir("1", 0700);
    mkdir("1/root", 0700);
    mkdir("1/root/tmp", 0700);
    proc = directory_open(AT_FDCWD, ".");
    program = create_file("1/root/program");
    maps = create_file("1/maps");
    jit_map = create_file("1/root/tmp/perf-1.map");
    return 0;
}

static void describe(struct address_spaces *spaces, const struct raw_stack *stack)
{
    struct buffer text = {0};
    struct address_space *space = address_spaces_get(spaces, 1, 1);
    struct native_stack native;
    unwind_stack(spaces, space, stack, &native);
    buffer_clear(&text);
    stack_text_add_user(&text, spaces, space, &native);
    stack_text_add_kernel(&text, spaces, stack);
    require(text.length > 0 && text.length == strlen(text.bytes));
    buffer_free(&text);
}

/*
 * Mutation rarely points the program counter at a changed unwind rule, so each function is tried.
 */
static void describe_from_each_function(struct address_spaces *spaces, struct raw_stack *stack)
{
    const struct mapping *found = address_space_locate(spaces, address_spaces_get(spaces, 1, 1),
                                                       stack->registers[PROGRAM_COUNTER]);
    if (!found || !found->module)
        return;
    const struct elf_module *module = found->module;
    uint64_t base = found->start - found->offset, offset;
    for (size_t i = 0; i < MIN(module->symbols.all.count, MAX_STARTS); i++) {
        const struct symbol *symbol = &module->symbols.all.items[i];
        if (!elf_module_offset(module, symbol->address + symbol->size / 2, &offset))
            continue;
        stack->registers[PROGRAM_COUNTER] = base + offset;
        describe(spaces, stack);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input;
    if (size < sizeof input)
        return -1;
    memcpy(&input, data, sizeof input);
    /* A mapping's path is also tried on the real machine, and must not lead to its files. */
    array_each(letter, input.maps)
        if (*letter == '/')
            *letter = '_';
    replace_content(maps, input.maps, sizeof input.maps);
    replace_content(jit_map, input.jit_map, sizeof input.jit_map);
    replace_content(program, data + sizeof input, size - sizeof input);

    /* The copy has an allocation of its own, so that ASan sees a read beyond it. */
    uint8_t *bytes = memcpy(xcalloc(1, sizeof input.stack), input.stack, sizeof input.stack);
    struct raw_stack stack = {
        .kernel = {input.chain, 2},
        .chain = {input.chain, COUNT_OF(input.chain)},
        .has_registers = input.program_counter != 0,
        .from_tracepoint = input.other_registers & 1,
        .bytes = bytes,
        .start = input.stack_pointer,
        .size = sizeof input.stack,
    };
    array_each(value, stack.registers)
        *value = input.other_registers;
    stack.registers[PROGRAM_COUNTER] = input.program_counter;
    stack.registers[STACK_POINTER] = input.stack_pointer;
    stack.registers[FRAME_POINTER] = input.frame_pointer;

    struct address_spaces spaces = {proc};
    describe(&spaces, &stack);
    describe_from_each_function(&spaces, &stack);
    address_spaces_free(&spaces);
    free(bytes);
    return 0;
}
