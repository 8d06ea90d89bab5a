/* libelf and libdw. They are loaded at the first trace, so the default screen avoids them. */
#pragma once

#include <elfutils/libdw.h>
#include <gelf.h>
#include <stdbool.h>

// clang-format off
#define EACH_ELF_CALL(X) \
    X(elf_version) X(elf_begin) X(elf_memory) X(elf_cntl) X(elf_end) X(elf_getphdrnum) \
    X(elf_nextscn) X(elf_getdata) X(elf_strptr) X(gelf_getehdr) X(gelf_getphdr) X(gelf_getshdr) \
    X(gelf_getsym) X(gelf_getversym) X(gelf_getnote) X(dwarf_getcfi_elf) X(dwarf_cfi_end) \
    X(dwarf_cfi_addrframe) X(dwarf_frame_info) X(dwarf_frame_cfa) X(dwarf_frame_register) \
    X(elf_getscn)
// clang-format on

// NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is being declared
#define DECLARE_CALL(name) __typeof__(name) *name;

extern struct tracing_libraries {
    EACH_ELF_CALL(DECLARE_CALL)
} lib;

/* This may be called many times, from any thread. */
bool load_libdw(void);
/*
 * Returns a symbol's C++ name, which the caller frees. Returns NULL if the symbol is not mangled,
 * if it is too complex, or if libstdc++ is not installed.
 */
char *demangle(const char *symbol);
