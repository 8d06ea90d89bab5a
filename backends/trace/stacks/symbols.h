/* Names for addresses: of the kernel, of an ELF file, or of code that a runtime compiled. */
#pragma once

#include <gelf.h>

#include "util/buffer.h"
#include "util/vector.h"

struct symbol {
    uint64_t address;
    uint32_t size;       /* 0 if it reaches to the next */
    uint32_t name;       /* where it starts in `names` */
    uint32_t preference; /* of several at one address, the highest is shown */
    bool is_old_version; /* a version kept for old programs */
};

/* A zeroed one is empty. */
struct symbols {
    VECTOR(struct symbol) all; /* by address */
    struct buffer names;
};

/* Each adds what it can read. */
void symbols_read_kernel(struct symbols *symbols);
/* Returns whether the file has a full table, not only what it exports. */
bool symbols_read_elf(struct symbols *symbols, Elf *elf);
/* The text of a perf-PID.map. */
void symbols_read_map(struct symbols *symbols, const char *text);
void symbols_free(struct symbols *symbols);

/* Demangled, and valid until the next call; NULL if no function is there. */
const char *symbols_describe(struct symbols *symbols, uint64_t address);
const struct symbol *symbols_named(const struct symbols *symbols, const char *name);

static inline const char *symbol_name(const struct symbols *symbols, const struct symbol *symbol)
{
    return symbols->names.bytes + symbol->name;
}
