/*
 * Opens another user's ELF file. libelf allocates whatever a header asks for, and a sparse file can
 * claim terabytes, so the sizes are checked before any section is read.
 */
#pragma once

#include "backends/trace/libraries.h"

/* The most that the symbols, strings, notes and unwind tables of one file may take together. */
#define ELF_TABLES_LIMIT ((uint64_t)512 << 20)

/*
 * Returns NULL if the file is not ELF, or if its tables exceed the limit. Free the handle with
 * elf_end.
 */
Elf *elf_file_open(int fd);
/* The content and the address of .eh_frame_hdr, or NULL. */
Elf_Data *elf_file_frame_index(Elf *elf, uint64_t *address);
/* Like elf_file_open. The handle may be passed to dwarf_getcfi_elf only if `*has_frames` is set. */
Elf *elf_file_open_for_frames(int fd, bool *has_frames);
