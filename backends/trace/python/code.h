/* The names and line numbers of a process's code objects, each read once. */
#pragma once

#include "backends/common/process_memory.h"
#include "backends/trace/python/layouts.h"
#include "backends/trace/python/line_table.h"
#include "util/shared_string.h"

struct code_object {
    uint64_t address;
    uint32_t stamp;
    struct text *function, *file;
    uint64_t bytecode; /* its address */
    int first_line;
    line_table lines;
};

/* A zeroed cache is empty. */
struct code_cache {
    VECTOR(struct code_object *) all; /* by address and stamp */
    uint64_t code_type;               /* the address of PyCode_Type, once it has been seen */
    size_t bytes;
};

/* Returns NULL unless the code object is in the cache. */
const struct code_object *code_cache_find(const struct code_cache *cache, uint64_t address,
                                          uint32_t stamp);
/*
 * Finds the code object that is at this address now. Returns 0 or -errno: -EAGAIN if something else
 * is there.
 */
int code_cache_read(struct code_cache *cache, const struct process_memory *memory,
                    const struct python_layout *layout, uint64_t address,
                    const struct code_object **code);
/* Only these two free code objects. The first empties the cache if it has grown large. */
void code_cache_prune(struct code_cache *cache);
void code_cache_clear(struct code_cache *cache);
