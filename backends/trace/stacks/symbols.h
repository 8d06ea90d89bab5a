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
};

/* A zeroed struct is an empty table. */
struct symbols {
    VECTOR(struct symbol) all; /* by address */
    struct buffer names;
};

/* Each of these adds the symbols that it can read, and skips the rest. */
void symbols_read_kernel(struct symbols *symbols);
/* Returns whether the file has .symtab, and not only its exported symbols. */
bool symbols_read_elf(struct symbols *symbols, Elf *elf);
/* `text` is the content of a perf-PID.map. */
void symbols_read_map(struct symbols *symbols, const char *text);
void symbols_free(struct symbols *symbols);

/* The demangled name of the function at an address, or NULL. Valid until the next call. */
const char *symbols_describe(struct symbols *symbols, uint64_t address);
const struct symbol *symbols_named(const struct symbols *symbols, const char *name);

static inline const char *symbol_name(const struct symbols *symbols, const struct symbol *symbol)
{
    return symbols->names.bytes + symbol->name;
}
