/* Function names by address: for the kernel, for an ELF file, or for JIT-compiled code. */
#pragma once

#include <gelf.h>

#include "util/buffer.h"
#include "util/vector.h"

struct symbol {
    uint64_t address;
    uint32_t size;       /* 0 if the function ends at the next symbol */
    uint32_t name;       /* an offset into `names` */
    uint32_t preference; /* of the symbols at one address, the highest is shown */
    bool is_old_version; /* a symbol version that exists only for old programs */
    bool is_deferred;    /* `name` is still an offset into the file's string table */
};

/* A zeroed struct is an empty table. */
struct symbols {
    VECTOR(struct symbol) all; /* by address */
    struct buffer names;
    /* The string table of a file whose names are read one by one; `size` is 0 if there is none. */
    struct {
        int fd; /* owned; -1 while it is closed, and those names are then unknown */
        uint64_t offset, size;
    } deferred;
};

/* Each of these adds the symbols that it can read, and skips the rest. */
void symbols_read_kernel(struct symbols *symbols);
/* Returns whether the file has .symtab, and not only its exported symbols. */
bool symbols_read_elf(struct symbols *symbols, Elf *elf);
/*
 * For a file with megabytes of names, of which a few stacks need only a hundred. Reads .symtab but
 * not its names, and keeps a copy of `fd`. Returns false and does nothing for any other file.
 */
bool symbols_read_deferred(struct symbols *symbols, Elf *elf, int fd);
/* Replaces the descriptor for deferred names with a copy of `fd`, or closes it if `fd` is -1. */
void symbols_set_file(struct symbols *symbols, int fd);
/* `text` is the content of a perf-PID.map. */
void symbols_read_map(struct symbols *symbols, const char *text);
void symbols_free(struct symbols *symbols);

/* The demangled name of the function at an address, or NULL. Valid until the next call. */
const char *symbols_describe(struct symbols *symbols, uint64_t address);
/* Does not find a name that is deferred. */
const struct symbol *symbols_named(const struct symbols *symbols, const char *name);

static inline const char *symbol_name(const struct symbols *symbols, const struct symbol *symbol)
{
    return symbols->names.bytes + symbol->name;
}
