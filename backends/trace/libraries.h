/*
 * libbpf, libelf and libdw. They are loaded at the first trace, so the default screen avoids them.
 */
#pragma once

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <elfutils/libdw.h>
#include <gelf.h>

// clang-format off
#define EACH_BPF_CALL(X) \
    X(libbpf_set_print) X(bpf_object__open_mem) X(bpf_object__load) X(bpf_object__close) \
    X(bpf_object__next_program) X(bpf_object__find_program_by_name) X(bpf_object__find_map_by_name)\
    X(bpf_program__name) X(bpf_program__fd) X(bpf_program__set_autoload) X(bpf_program__attach) \
    X(bpf_program__set_attach_target) X(bpf_program__set_expected_attach_type) \
    X(bpf_program__attach_kprobe) X(bpf_program__attach_uprobe_opts) X(bpf_link__destroy) \
    X(bpf_map__fd) X(bpf_map__set_initial_value) X(bpf_map__set_max_entries) X(bpf_map_update_elem)\
    X(bpf_map_delete_elem) X(bpf_map_lookup_and_delete_batch) X(bpf_prog_test_run_opts) \
    X(bpf_obj_get_info_by_fd) X(ring_buffer__new) X(ring_buffer__consume) X(ring_buffer__epoll_fd) \
    X(ring_buffer__free) X(btf__parse) X(btf__free) X(btf__type_cnt) X(btf__type_by_id) \
    X(btf__name_by_offset)

#define EACH_ELF_CALL(X) \
    X(elf_version) X(elf_begin) X(elf_memory) X(elf_cntl) X(elf_end) X(elf_getphdrnum) \
    X(elf_nextscn) X(elf_getdata) X(elf_strptr) X(gelf_getehdr) X(gelf_getphdr) X(gelf_getshdr) \
    X(gelf_getsym) X(gelf_getversym) X(gelf_getnote) X(dwarf_getcfi_elf) X(dwarf_cfi_end) \
    X(dwarf_cfi_addrframe) X(dwarf_frame_info) X(dwarf_frame_cfa) X(dwarf_frame_register)
// clang-format on

// NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is being declared
#define DECLARE_CALL(name) __typeof__(name) *name;

extern struct tracing_libraries {
    EACH_BPF_CALL(DECLARE_CALL)
    EACH_ELF_CALL(DECLARE_CALL)
} lib;

/* These may be called many times, from any thread. */
bool load_libbpf(void);
bool load_libdw(void);
/*
 * Returns a symbol's C++ name, which the caller frees. Returns NULL if the symbol is not mangled,
 * if it is too complex, or if libstdc++ is not installed.
 */
char *demangle(const char *symbol);
