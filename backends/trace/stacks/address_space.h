/* What is mapped where in the traced processes. One thread uses a `struct spaces`. */
#pragma once

#include "backends/trace/bpf/shared.h"
#include "backends/trace/stacks/elf_module.h"
#include "util/shared_string.h"

struct mapping {
    uint64_t start, end, offset, inode;
    struct text *path;
    struct elf_module *module; /* once it has been needed; NULL if it cannot be read */
    bool has_looked_for_module;
};

struct address_space {
    int pid, parent;
    int thread; /* one that is alive; its /proc is used, since the leader may have left */
    char name[TASK_NAME_SIZE];
    VECTOR(struct mapping) mappings; /* of code, in order */
    bool is_known, has_ended;
    uint64_t exec_id; /* for the caller to tell when it has run another */
    int64_t read_ns;
    struct symbols jit_symbols; /* from its perf-PID.map */
    int64_t next_jit_read_ns;   /* when to look at that again */
    off_t jit_map_size;
};

struct address_spaces {
    int proc;
    VECTOR(struct address_space *) all; /* by pid */
    VECTOR(struct elf_module *) modules;
    struct elf_module *vdso;
    struct symbols kernel;
    size_t module_bytes;
};

void address_spaces_free(struct address_spaces *spaces);
/* Forgets the processes that have ended, and everything if memory has reached its bound. */
void address_spaces_prune(struct address_spaces *spaces);

/* NULL if nothing has been said about the process. */
struct address_space *address_spaces_find(const struct address_spaces *spaces, int pid);
/* An empty one, in place of any that the pid had. */
struct address_space *address_spaces_reset(struct address_spaces *spaces, int pid);
/* Reads it from /proc, unless it is known. */
struct address_space *address_spaces_get(struct address_spaces *spaces, int pid, int thread);
void address_spaces_fork(struct address_spaces *spaces, int parent, int child);

/* It replaces whatever it overlaps. */
void address_space_add_mapping(struct address_space *space, struct mapping mapping,
                               const char *path);
/* The mapping with this address, with its module sought; or NULL. */
struct mapping *address_space_locate(struct address_spaces *spaces, struct address_space *space,
                                     uint64_t address);
/* From the map that a runtime writes of the code it compiles; or NULL. */
const char *address_space_jit_symbol(const struct address_spaces *spaces,
                                     struct address_space *space, uint64_t address);

/* The file as the process sees it, in whatever mount namespace; or -errno. */
int address_space_open_file(const struct address_spaces *spaces, const struct address_space *space,
                            const struct mapping *mapping);
