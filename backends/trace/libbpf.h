/* libbpf. It is loaded at its first use, so hwtop also runs where it is absent. */
#pragma once

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>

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
    X(btf__name_by_offset) X(bpf_link__fd) X(bpf_iter_create) X(libbpf_num_possible_cpus)
// clang-format on

// NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is being declared
#define DECLARE_BPF_CALL(name) __typeof__(name) *name;

/* The pointers are set once load_libbpf has succeeded. */
extern struct libbpf_calls {
    EACH_BPF_CALL(DECLARE_BPF_CALL)
} libbpf;
