/* The symbols and unwind tables of an ELF file, read once for all the processes that map it. */
#pragma once

#include <sys/stat.h>

#include "backends/trace/libraries.h"
#include "backends/trace/stacks/python_symbols.h"
#include "backends/trace/stacks/symbols.h"

#define FRAME_CACHE_SIZE 256

struct segment {
    uint64_t offset, address, size;
};

struct cached_frame {
    uint64_t address;
    Dwarf_Frame *frame;
};

struct elf_module {
    struct stat file;
    VECTOR(struct segment) segments;
    struct symbols symbols;
    struct python_symbols python;
    char *image; /* the bytes of the vDSO, which has no file */
    Elf *elf;    /* kept for `frames` */
    Dwarf_CFI *frames;
    struct cached_frame frame_cache[FRAME_CACHE_SIZE];
    size_t bytes; /* an estimate of the memory that the module uses */
};

/*
 * A file that is not ELF gives an empty module. The file is not mapped and `fd` is not kept, so the
 * file may change afterwards. Separate debug files are looked for under `root`, unless it is
 * negative.
 */
struct elf_module *elf_module_read(int fd, int root);
/* The same, but the names of a huge file are deferred: see symbols_read_deferred. */
struct elf_module *elf_module_read_lazily(int fd, int root);
/* The vDSO is the code that the kernel maps into every process. */
struct elf_module *elf_module_read_vdso(void);
void elf_module_free(struct elf_module *module);

/* Whether the file needs this symbol from a library. A weak reference does not count. */
bool file_imports(int fd, const char *name);

/* These convert between file offsets and the addresses that the file's tables use. */
bool elf_module_address(const struct elf_module *module, uint64_t offset, uint64_t *address);
bool elf_module_offset(const struct elf_module *module, uint64_t address, uint64_t *offset);

/* The unwind rules for an address, or NULL if the file has none. Valid until the next call. */
Dwarf_Frame *elf_module_frame(struct elf_module *module, uint64_t address);

/*
 * Where the function around an address begins, and where the next one does, from the index of the
 * unwind tables. Unlike the symbols, that index is in a stripped file too.
 */
bool elf_module_function(const struct elf_module *module, uint64_t address, uint64_t *start,
                         uint64_t *end);
