/* A libFuzzer target for the readers of symbols. The input is an ELF file, and a perf-PID.map. */
#include "backends/trace/stacks/elf_module.h"
#include "fuzz.h"

static int file;

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    require(load_libdw());
    file = create_file("program");
    return 0;
}

static void describe_all(struct symbols *symbols)
{
    vector_each(symbol, &symbols->all) {
        const char *name = symbols_describe(symbols, symbol->address);
        require(!name || name + strlen(name) < symbols->names.bytes + symbols->names.length);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    replace_content(file, data, size);
    file_imports(file, "pthread_cancel");
    int root = directory_open(AT_FDCWD, ".");
    struct elf_module *module = elf_module_read(file, root);
    file_close(&root);
    symbols_named(&module->symbols, "pthread_create");
    describe_all(&module->symbols);
    vector_each(symbol, &module->symbols.all) {
        uint64_t offset, address;
        if (elf_module_offset(module, symbol->address, &offset))
            require(elf_module_address(module, offset, &address));
        elf_module_frame(module, symbol->address + symbol->size / 2);
    }
    elf_module_free(module);

    struct buffer text = {0};
    struct symbols jit_symbols = {0};
    buffer_add(&text, data, size);
    symbols_read_map(&jit_symbols, text.bytes);
    describe_all(&jit_symbols);
    symbols_free(&jit_symbols);
    buffer_free(&text);
    return 0;
}
