#include "backends/trace/kinds/thread_library.h"

#include "backends/trace/stacks/address_space.h"
#include "util/file.h"
#include "util/parse.h"
#include "util/path.h"

#define STATIC_PROGRAM 2 /* the rank of the main program, which is searched last */

const struct pthread_function pthread_functions[PTHREAD_FUNCTIONS] = {
    {"pthread_mutex_lock"},
    {"pthread_mutex_trylock"},
    {"pthread_mutex_timedlock"},
    {"pthread_mutex_clocklock"},
    {"pthread_mutex_unlock"},
    {"pthread_cond_wait", .is_cancellation_point = true},
    {"pthread_cond_timedwait", .is_cancellation_point = true},
    {"pthread_cond_clockwait", .is_cancellation_point = true},
    {"pthread_cond_signal"},
    {"pthread_cond_broadcast"},
    {"pthread_rwlock_rdlock"},
    {"pthread_rwlock_wrlock"},
    {"pthread_rwlock_unlock"},
    {"pthread_barrier_wait"},
    {"pthread_create"},
    {"pthread_join", .is_cancellation_point = true},
};

/*
 * Files with a lower rank are searched first. Since glibc 2.34 the functions are in libc, and
 * libpthread is empty. A static program contains them itself.
 */
static int rank_of(const struct mapping *mapping, bool is_first)
{
    const char *name = path_leaf(mapping->path->bytes);
    if (starts_with(name, "libpthread"))
        return 0;
    if (starts_with(name, "libc.so") || starts_with(name, "libc-2") || starts_with(name, "ld-musl"))
        return 1;
    return is_first ? STATIC_PROGRAM : STATIC_PROGRAM + 1;
}

/*
 * A return probe replaces the return address on the stack, and the unwinder cannot get past that. A
 * thread that is cancelled inside a probed function would skip its destructors, and never unlock
 * its mutexes.
 */
static bool can_cancel(const struct address_spaces *spaces, const struct address_space *space)
{
    bool cancels = false;
    vector_each(mapping, &space->mappings) {
        int fd = mapping->inode && !cancels ? address_space_open_file(spaces, space, mapping) : -1;
        cancels |= fd >= 0 && file_imports(fd, "pthread_cancel");
        file_close(&fd);
    }
    return cancels;
}

static void find_probe_sites(struct thread_library *library, int fd, bool is_static)
{
    struct probe_sites *sites = &library->sites;
    struct elf_module *module = elf_module_read(fd, -1);
    library->cancels |= is_static && symbols_named(&module->symbols, "pthread_cancel");
    for (size_t i = 0; i < PTHREAD_FUNCTIONS; i++) {
        const struct symbol *symbol = symbols_named(&module->symbols, pthread_functions[i].name);
        if (symbol && !(library->cancels && pthread_functions[i].is_cancellation_point) &&
            elf_module_offset(module, symbol->address, &sites->offsets[sites->count]))
            sites->cookies[sites->count++] = i;
    }
    elf_module_free(module);
}

static void find_library(struct thread_library *library, const struct address_spaces *spaces,
                         const struct address_space *space)
{
    library->cancels = can_cancel(spaces, space);
    for (int rank = 0; rank <= STATIC_PROGRAM; rank++) {
        vector_each(mapping, &space->mappings) {
            if (library->sites.count || rank_of(mapping, mapping == space->mappings.items) != rank)
                continue;
            int fd = address_space_open_file(spaces, space, mapping);
            if (fd >= 0)
                find_probe_sites(library, fd, rank == STATIC_PROGRAM);
            file_close(&fd);
            library->start = mapping->start;
            library->end = mapping->end;
            library->inode = mapping->inode;
            FORMAT(library->path, "%s", mapping->path->bytes);
        }
    }
}

/*
 * A timed call. `subject` is "PROC_FD PID KNOWN_HASH", and the answer is a struct thread_library.
 */
static int fetch_library(const char *subject, struct buffer *answer)
{
    uint64_t numbers[3] = {0};
    scan_numbers(&subject, numbers, COUNT_OF(numbers));
    struct address_spaces spaces = {(int)numbers[0]};
    struct thread_library library = {0};
    const struct address_space *space =
        address_spaces_get(&spaces, (int)numbers[1], (int)numbers[1]);
    vector_each(mapping, &space->mappings)
        library.files_hash +=
            mapping->inode ? hash_bytes(&mapping->inode, sizeof mapping->inode) : 0;
    bool is_new = library.files_hash && library.files_hash != numbers[2];
    if (is_new) {
        find_library(&library, &spaces, space);
        buffer_add(answer, &library, sizeof library);
    }
    address_spaces_free(&spaces);
    return is_new ? 0 : -EALREADY;
}

int thread_library_find(struct timed_calls *timed_calls, int proc, int pid, uint64_t known_hash,
                        struct thread_library *library)
{
    char subject[64];
    struct buffer answer = {0};
    FORMAT(subject, "%d %d %llu", proc, pid, (unsigned long long)known_hash);
    int result = timed_call_run(timed_calls, fetch_library, subject, &answer);
    if (result == 0)
        memcpy(library, answer.bytes, sizeof *library);
    buffer_free(&answer);
    return result;
}

int thread_library_open(const struct thread_library *library, int proc, int pid)
{
    struct mapping mapping = {library->start, library->end, .inode = library->inode,
                              .path = text_from(library->path)};
    int fd = address_space_open_file(&(struct address_spaces){proc},
                                     &(struct address_space){pid, .thread = pid}, &mapping);
    text_unref(mapping.path);
    return fd;
}
