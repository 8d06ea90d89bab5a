/* What is mapped where in the traced processes. One thread uses a `struct spaces`. */
#pragma once

#include "backends/trace/bpf/shared.h"
#include "backends/trace/stacks/elf_module.h"
#include "util/shared_string.h"

struct mapping {
    uint64_t start, end, offset, inode;
    struct text *path;
    struct module *module; /* once it has been needed; NULL if it cannot be read */
    bool sought;
};

struct space {
    int pid, parent;
    int thread; /* one that is alive; its /proc is used, since the leader may have left */
    char name[TASK_NAME_SIZE];
    VECTOR(struct mapping) mappings; /* of code, in order */
    bool is_known, has_ended;
    uint64_t program; /* for the caller to tell when it has run another */
    int64_t read_ns;
    struct symbols compiled; /* from its perf-PID.map */
    int64_t compiled_ns;     /* when to look at that again */
    off_t compiled_size;
};

struct spaces {
    int proc;
    VECTOR(struct space *) all; /* by pid */
    VECTOR(struct module *) modules;
    struct module *vdso;
    struct symbols kernel;
    size_t module_bytes;
};

void spaces_free(struct spaces *spaces);
/* Forgets the processes that have ended, and everything if memory has reached its bound. */
void spaces_tidy(struct spaces *spaces);

/* NULL if nothing has been said about the process. */
struct space *spaces_find(const struct spaces *spaces, int pid);
/* An empty one, in place of any that the pid had. */
struct space *spaces_renew(struct spaces *spaces, int pid);
/* Reads it from /proc, unless it is known. */
struct space *spaces_get(struct spaces *spaces, int pid, int thread);
void spaces_fork(struct spaces *spaces, int parent, int child);

/* It replaces whatever it overlaps. */
void space_add(struct space *space, struct mapping mapping, const char *path);
/* The mapping with this address, with its module sought; or NULL. */
struct mapping *space_locate(struct spaces *spaces, struct space *space, uint64_t address);
/* From the map that a runtime writes of the code it compiles; or NULL. */
const char *space_compiled_name(const struct spaces *spaces, struct space *space, uint64_t address);

/* The file as the process sees it, in whatever mount namespace; or -errno. */
int space_open(const struct spaces *spaces, const struct space *space,
               const struct mapping *mapping);
