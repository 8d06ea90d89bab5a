/* A program or library, read once for all the processes that map it. */
#pragma once

#include <sys/stat.h>

#include "backends/trace/libraries.h"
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
    char *image; /* of a module that has no file */
    Elf *elf;    /* kept for `frames` */
    Dwarf_CFI *frames;
    struct cached_frame frame_cache[FRAME_CACHE_SIZE];
    size_t bytes; /* roughly, of memory */
};

/*
 * A file that is no ELF gives an empty module. Nothing is mapped and the descriptor is not kept, so
 * the file may change. Separate debug files are sought under `root`, which may be negative.
 */
struct elf_module *elf_module_read(int fd, int root);
/* The code that the kernel maps into every process. */
struct elf_module *elf_module_read_vdso(void);
void elf_module_free(struct elf_module *module);

/* Whether the file needs this symbol from a library. A weak reference does not count. */
bool file_imports(int fd, const char *name);

/* Between places in the file and the addresses that its tables use. */
bool elf_module_address(const struct elf_module *module, uint64_t offset, uint64_t *address);
bool elf_module_offset(const struct elf_module *module, uint64_t address, uint64_t *offset);

/* How to find the caller from here; NULL if the file does not say. Valid until the next call. */
Dwarf_Frame *elf_module_frame(struct elf_module *module, uint64_t address);

/* Opens a regular file by its path in a process's root, which no link can lead out of; or -errno.
 */
int open_in_root(int root, const char *path);
