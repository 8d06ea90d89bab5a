/* The code mappings of the traced processes. Only one thread may use a struct address_spaces. */
#pragma once

#include "backends/trace/bpf/shared.h"
#include "backends/trace/stacks/elf_module.h"
#include "util/shared_string.h"

struct mapping {
    uint64_t start, end, offset, inode;
    struct text *path;
    struct elf_module *module; /* read at the first use; NULL if it cannot be read */
    bool has_looked_for_module;
};

struct address_space {
    int pid, parent;
    int thread; /* a living thread, whose /proc folder is used: the leader may have exited */
    char name[TASK_NAME_SIZE];
    VECTOR(struct mapping) mappings; /* executable ones, sorted by address */
    bool is_known, has_ended;
    uint64_t serial;  /* no other address space has had this number */
    uint64_t exec_id; /* set by the caller, to notice an exec */
    int64_t read_ns;
    struct symbols jit_symbols; /* from its perf-PID.map */
    int64_t next_jit_read_ns;   /* when to check that file again */
    off_t jit_map_size;
};

struct address_spaces {
    int proc;
    VECTOR(struct address_space *) all; /* by pid */
    VECTOR(struct elf_module *) modules;
    struct elf_module *vdso;
    struct symbols kernel;
    size_t module_bytes;
    bool defers_names; /* of huge libraries, which stay open until address_spaces_close_files */
    uint64_t last_serial;
};

void address_spaces_free(struct address_spaces *spaces);
/*
 * Drops the processes that have ended. Drops all processes, or all modules, if there are too many.
 */
void address_spaces_prune(struct address_spaces *spaces);

/* An open library would keep its file system busy. It is opened again when it is next needed. */
void address_spaces_close_files(struct address_spaces *spaces);

/* Returns NULL if the process has no entry. */
struct address_space *address_spaces_find(const struct address_spaces *spaces, int pid);
/* Creates an empty address space, which replaces any that the pid had. */
struct address_space *address_spaces_reset(struct address_spaces *spaces, int pid);
/* Reads the mappings from /proc, unless they are already known. */
struct address_space *address_spaces_get(struct address_spaces *spaces, int pid, int thread);
void address_spaces_fork(struct address_spaces *spaces, int parent, int child);

/* The new mapping replaces the parts of other mappings that it overlaps. */
void address_space_add_mapping(struct address_space *space, struct mapping mapping,
                               const char *path);
/*
 * Returns the mapping that contains the address, or NULL. It reads the mapping's module if needed.
 */
struct mapping *address_space_locate(struct address_spaces *spaces, struct address_space *space,
                                     uint64_t address);
/* Converts an address in the process to one in the mapped file's tables. `mapping` may be NULL. */
bool mapping_file_address(const struct mapping *mapping, uint64_t code_address, uint64_t *address);
/*
 * Looks up the address in the perf-PID.map that a JIT runtime writes. Returns NULL if it is absent.
 */
const char *address_space_jit_symbol(const struct address_spaces *spaces,
                                     struct address_space *space, uint64_t address);

/*
 * Opens the mapped file as the process sees it, in any mount namespace. Returns a descriptor or
 * -errno.
 */
int address_space_open_file(const struct address_spaces *spaces, const struct address_space *space,
                            const struct mapping *mapping);
