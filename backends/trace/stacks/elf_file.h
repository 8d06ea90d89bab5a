/*
 * Opens another user's ELF file. libelf allocates whatever a header asks for, and a sparse file can
 * claim terabytes, so the sizes are checked before any section is read.
 */
#pragma once

#include "backends/trace/libraries.h"

/* For the symbols, strings, notes and unwind tables of one file together. */
#define ELF_TABLES_LIMIT ((uint64_t)512 << 20)

/* NULL if the file is no ELF, or its tables are beyond the limit. End the handle with elf_end. */
Elf *elf_file_open(int fd);
/* The same, for a handle that dwarf_getcfi_elf may be given if `*has_frames` is set. */
Elf *elf_file_open_for_frames(int fd, bool *has_frames);
