/* Where an ELF file that contains the CPython interpreter keeps its state. */
#pragma once

#include "backends/trace/libraries.h"
#include "util/base.h"

/* Addresses are as the file's tables give them. */
struct python_symbols {
    uint64_t runtime; /* _PyRuntime; 0 if the file has no interpreter */
    uint64_t version; /* Py_Version, from 3.11; otherwise 0 */
    uint64_t bss, bss_size;
    bool is_before_3_7; /* it has no _PyRuntime, and `runtime` is another of its variables */
};

struct python_symbols python_symbols_read(Elf *elf, bool only_exported);
