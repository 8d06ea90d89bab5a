#include "backends/trace/stacks/address_space.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>

#include "util/clock.h"
#include "util/file.h"
#include "util/open_in_root.h"
#include "util/parse.h"

#define MAX_ADDRESS_SPACES 4096
#define MAX_MAPPINGS 8192
#define MAX_MODULE_BYTES ((size_t)256 << 20)
#define REREAD_PERIOD (100 * MILLISECOND)

static void clear_mappings(struct address_space *space)
{
    vector_each(mapping, &space->mappings)
        text_unref(mapping->path);
    vector_free(&space->mappings);
}

static void address_space_free(struct address_space *space)
{
    clear_mappings(space);
    symbols_free(&space->jit_symbols);
    free(space);
}

static void forget_modules(struct address_spaces *spaces)
{
    vector_each(space, &spaces->all)
        vector_each(mapping, &(*space)->mappings) {
            mapping->module = NULL;
            mapping->has_looked_for_module = false;
        }
    vector_each(module, &spaces->modules)
        elf_module_free(*module);
    vector_free(&spaces->modules);
    spaces->module_bytes = 0;
}

void address_spaces_free(struct address_spaces *spaces)
{
    forget_modules(spaces);
    vector_each(space, &spaces->all)
        address_space_free(*space);
    vector_free(&spaces->all);
    elf_module_free(spaces->vdso);
    symbols_free(&spaces->kernel);
}

void address_spaces_prune(struct address_spaces *spaces)
{
    size_t kept = 0;
    vector_each(space, &spaces->all) {
        if ((*space)->has_ended || spaces->all.count > MAX_ADDRESS_SPACES)
            address_space_free(*space);
        else
            spaces->all.items[kept++] = *space;
    }
    spaces->all.count = kept;
    if (spaces->module_bytes > MAX_MODULE_BYTES)
        forget_modules(spaces);
}

void address_spaces_close_files(struct address_spaces *spaces)
{
    vector_each(space, &spaces->all)
        vector_each(mapping, &(*space)->mappings)
            if (mapping->module && mapping->module->symbols.deferred.size)
                mapping->has_looked_for_module = false;
    vector_each(module, &spaces->modules)
        symbols_set_file(&(*module)->symbols, -1);
}

static int compare_pid_to_space(const void *pid, const void *space)
{
    return COMPARE(*(const int *)pid, (*(struct address_space *const *)space)->pid);
}

struct address_space *address_spaces_find(const struct address_spaces *spaces, int pid)
{
    struct address_space **found = vector_search(&spaces->all, &pid, compare_pid_to_space);
    return found ? *found : NULL;
}

struct address_space *address_spaces_reset(struct address_spaces *spaces, int pid)
{
    size_t at = vector_lower_bound(&spaces->all, &pid, compare_pid_to_space);
    struct address_space *space = xcalloc(1, sizeof *space);
    space->pid = space->thread = pid;
    space->serial = ++spaces->last_serial;
    if (at < spaces->all.count && spaces->all.items[at]->pid == pid) {
        address_space_free(spaces->all.items[at]);
        return spaces->all.items[at] = space;
    }
    return vector_insert(&spaces->all, at, space);
}

static int compare_address_to_end(const void *address, const void *mapping)
{
    return *(const uint64_t *)address < ((const struct mapping *)mapping)->end ? -1 : 1;
}

void address_space_add_mapping(struct address_space *space, struct mapping mapping,
                               const char *path)
{
    size_t at = vector_lower_bound(&space->mappings, &mapping.start, compare_address_to_end);
    while (at < space->mappings.count && space->mappings.items[at].start < mapping.end) {
        struct mapping *old = &space->mappings.items[at];
        if (old->start < mapping.start) {
            old->end = mapping.start;
            at++;
        } else if (old->end > mapping.end) {
            old->offset += mapping.end - old->start;
            old->start = mapping.end;
        } else {
            text_unref(old->path);
            vector_remove(&space->mappings, at);
        }
    }
    if (space->mappings.count >= MAX_MAPPINGS)
        return;
    mapping.path = text_from(path);
    vector_insert(&space->mappings, at, mapping);
}

/* "START-END r-xp OFFSET MAJOR:MINOR INODE PATH" */
static void parse_maps_line(struct address_space *space, const char *line)
{
    char *at, path[PATH_MAX];
    struct mapping mapping = {strtoull(line, &at, 16)};
    mapping.end = *at == '-' ? strtoull(at + 1, &at, 16) : 0;
    if (mapping.end <= mapping.start || strnlen(at, 6) < 6 || at[3] != 'x')
        return;
    mapping.offset = strtoull(at + 6, &at, 16);
    at += strspn(at, " ");
    mapping.inode = strtoull(at + strcspn(at, " \n"), &at, 10);
    at += strspn(at, " ");
    address_space_add_mapping(space, mapping, FORMAT(path, "%.*s", (int)strcspn(at, "\n"), at));
}

static bool read_mappings(const struct address_spaces *spaces, struct address_space *space)
{
    char path[32];
    struct buffer text = {0};
    space->read_ns = monotonic_ns();
    file_read_all(spaces->proc, FORMAT(path, "%d/maps", space->thread), &text, FILE_SIZE_LIMIT);
    bool is_alive = text.length > 0;
    if (is_alive)
        clear_mappings(space);
    for (const char *line = is_alive ? text.bytes : NULL; line; line = next_line(line))
        parse_maps_line(space, line);
    buffer_free(&text);
    return is_alive;
}

static void inherit(struct address_space *space, const struct address_space *parent)
{
    vector_each(mapping, &parent->mappings)
        text_ref(vector_push(&space->mappings, *mapping)->path);
    if (!*space->name)
        memcpy(space->name, parent->name, sizeof space->name);
    space->is_known = true;
}

static struct address_space *read_space(struct address_spaces *spaces, int pid, int thread)
{
    char path[32], name[2 * TASK_NAME_SIZE];
    struct address_space *space = address_spaces_find(spaces, pid);
    space = space ? space : address_spaces_reset(spaces, pid);
    space->thread = thread;
    if (space->is_known)
        return space;
    if (!*space->name &&
        file_read_first_line(spaces->proc, FORMAT(path, "%d/comm", pid), name, sizeof name) == 0)
        FORMAT(space->name, "%s", name);
    space->is_known = read_mappings(spaces, space);
    return space;
}

struct address_space *address_spaces_get(struct address_spaces *spaces, int pid, int thread)
{
    struct address_space *space = read_space(spaces, pid, thread);
    /*
     * The process ended before its maps were read. It never called exec, so it had its parent's
     * mappings.
     */
    if (!space->is_known && space->parent && space->parent != pid)
        inherit(space, read_space(spaces, space->parent, space->parent));
    space->is_known = true;
    return space;
}

void address_spaces_fork(struct address_spaces *spaces, int parent, int child)
{
    struct address_space *space = address_spaces_reset(spaces, child);
    const struct address_space *parent_space = address_spaces_find(spaces, parent);
    space->parent = parent_space && !parent_space->is_known && parent_space->parent
                        ? parent_space->parent
                        : parent;
    if (parent_space && parent_space->is_known)
        inherit(space, parent_space);
}

static int open_root(const struct address_spaces *spaces, const struct address_space *space)
{
    char path[32];
    return directory_open(spaces->proc, FORMAT(path, "%d/root", space->thread));
}

static int open_with_inode(int root, const struct mapping *mapping)
{
    struct stat status;
    int fd = open_in_root(root, mapping->path->bytes);
    if (fd >= 0 && (fstat(fd, &status) < 0 || status.st_ino != mapping->inode))
        file_close(&fd);
    return fd;
}

int address_space_open_file(const struct address_spaces *spaces, const struct address_space *space,
                            const struct mapping *mapping)
{
    char path[96];
    struct stat status;
    /* map_files can open even a deleted file, but needs root. */
    FORMAT(path, "%d/map_files/%llx-%llx", space->thread, (unsigned long long)mapping->start,
           (unsigned long long)mapping->end);
    int fd = fstatat(spaces->proc, path, &status, 0) == 0 && S_ISREG(status.st_mode)
                 ? file_open(spaces->proc, path)
                 : -ENOENT;
    int roots[] = {open_root(spaces, space), directory_open(AT_FDCWD, "/")};
    array_each(root, roots)
        if (fd < 0 && *root >= 0)
            fd = open_with_inode(*root, mapping);
    /*
     * On overlayfs, the mapping can show the inode of a lower layer, so the inode is not compared.
     */
    if (fd < 0 && roots[0] >= 0)
        fd = open_in_root(roots[0], mapping->path->bytes);
    array_each(root, roots)
        file_close(root);
    return fd;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

static struct elf_module *module_of_file(struct address_spaces *spaces,
                                         const struct address_space *space,
                                         const struct mapping *mapping, int fd)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return NULL;
    vector_each(module, &spaces->modules) {
        if (is_same_file(&(*module)->file, &status)) {
            symbols_set_file(&(*module)->symbols, fd);
            return *module;
        }
    }
    /* A program may have Python linked in without exporting it, so all its names are read. */
    bool is_lazy = spaces->defers_names && strstr(mapping->path->bytes, ".so");
    int root = open_root(spaces, space);
    root = root >= 0 ? root : directory_open(AT_FDCWD, "/");
    struct elf_module *module = *vector_push(
        &spaces->modules, (is_lazy ? elf_module_read_lazily : elf_module_read)(fd, root));
    /*
     * A huge library counts only in part. Otherwise it would exceed the limit alone, and be read
     * again and again.
     */
    spaces->module_bytes += MIN(module->bytes, MAX_MODULE_BYTES / 8);
    file_close(&root);
    return module;
}

/* The files of an ended process cannot be opened, but another process may map the same file. */
static struct elf_module *module_from_other_process(const struct address_spaces *spaces,
                                                    const struct mapping *wanted)
{
    vector_each(space, &spaces->all)
        vector_each(mapping, &(*space)->mappings)
            if (mapping->module && mapping->inode == wanted->inode &&
                text_equal(mapping->path, wanted->path))
                return mapping->module;
    return NULL;
}

static struct elf_module *find_module(struct address_spaces *spaces,
                                      const struct address_space *space,
                                      const struct mapping *mapping)
{
    if (equals(mapping->path->bytes, "[vdso]"))
        return spaces->vdso = spaces->vdso ? spaces->vdso : elf_module_read_vdso();
    if (!mapping->inode)
        return NULL;
    int fd = address_space_open_file(spaces, space, mapping);
    struct elf_module *module = fd >= 0 ? module_of_file(spaces, space, mapping, fd)
                                        : module_from_other_process(spaces, mapping);
    file_close(&fd);
    return module;
}

static struct mapping *mapping_at(const struct address_space *space, uint64_t address)
{
    size_t at = vector_lower_bound(&space->mappings, &address, compare_address_to_end);
    struct mapping *mapping = at < space->mappings.count ? &space->mappings.items[at] : NULL;
    return mapping && mapping->start <= address ? mapping : NULL;
}

struct mapping *address_space_locate(struct address_spaces *spaces, struct address_space *space,
                                     uint64_t address)
{
    struct mapping *mapping = mapping_at(space, address);
    if (!mapping && monotonic_ns() - space->read_ns > REREAD_PERIOD && read_mappings(spaces, space))
        mapping = mapping_at(space, address);
    if (mapping && !mapping->has_looked_for_module) {
        mapping->module = find_module(spaces, space, mapping);
        mapping->has_looked_for_module = true;
    }
    return mapping;
}

bool mapping_file_address(const struct mapping *mapping, uint64_t code_address, uint64_t *address)
{
    return mapping && mapping->module &&
           elf_module_address(mapping->module, code_address - mapping->start + mapping->offset,
                              address);
}

/* The JIT runtime names its map with the pid that it has in its own namespace. */
static int open_jit_map(const struct address_spaces *spaces, const struct address_space *space)
{
    char path[48], status[4096];
    uint64_t pid = (uint64_t)space->pid;
    const char *pids = file_read_small(spaces->proc, FORMAT(path, "%d/status", space->pid), status,
                                       sizeof status) > 0
                           ? after_key(status, "NStgid:")
                           : NULL;
    while (pids && *pids != '\n' && scan_u64(&pids, &pid))
        continue;
    int root = open_root(spaces, space);
    int fd = root < 0 ? root : open_in_root(root, FORMAT(path, "/tmp/perf-%d.map", (int)pid));
    file_close(&root);
    return fd;
}

static void read_jit_map(const struct address_spaces *spaces, struct address_space *space)
{
    struct stat status;
    struct buffer text = {0};
    int64_t start_ns = monotonic_ns();
    int fd = open_jit_map(spaces, space);
    if (fd >= 0 && fstat(fd, &status) == 0 && status.st_size != space->jit_map_size) {
        fd_read_all(fd, &text, FILE_SIZE_LIMIT);
        symbols_free(&space->jit_symbols);
        symbols_read_map(&space->jit_symbols, text.bytes);
        space->jit_map_size = status.st_size;
    }
    /* Spend at most a twentieth of the time on rereading a large map that keeps growing. */
    space->next_jit_read_ns = monotonic_ns() + MAX(REREAD_PERIOD, 20 * (monotonic_ns() - start_ns));
    buffer_free(&text);
    file_close(&fd);
}

const char *address_space_jit_symbol(const struct address_spaces *spaces,
                                     struct address_space *space, uint64_t address)
{
    if (monotonic_ns() > space->next_jit_read_ns)
        read_jit_map(spaces, space);
    return symbols_describe(&space->jit_symbols, address);
}
