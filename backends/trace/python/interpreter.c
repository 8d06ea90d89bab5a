/* Finds the interpreter in a process, and its version. */
#include <limits.h>

#include "backends/trace/python/reading.h"
#include "util/file.h"
#include "util/parse.h"
#include "util/path.h"

/* The start of Py_Version, and of the version in the table for debuggers. */
#define MAJOR_OF(version) ((int)((version) >> 24 & 0xff))
#define MINOR_OF(version) ((int)((version) >> 16 & 0xff))

/* What the loader added to the file's addresses. */
static bool find_bias(const struct mapping *mapping, uint64_t *bias)
{
    vector_each(segment, &mapping->module->segments) {
        uint64_t offset = MAX(segment->offset, mapping->offset);
        *bias = mapping->start - mapping->offset + segment->offset - segment->address;
        if (offset - segment->offset < segment->size &&
            offset - mapping->offset < mapping->end - mapping->start)
            return true;
    }
    return false;
}

/* Parses the start of sys.version, such as "3.8.10 (default" or "3.9.1 | packaged by". */
static bool parse_version(const char *text, int *minor)
{
    uint64_t number, micro;
    if (!scan_literal(&text, "3.") || !scan_u64(&text, &number) || !scan_literal(&text, ".") ||
        !scan_u64(&text, &micro) || number > UINT8_MAX)
        return false;
    text += strspn(text, "abrc0123456789+");
    *minor = (int)number;
    return starts_with(text, " (") || starts_with(text, " | ");
}

/* The interpreter writes the text of sys.version into a static variable, when it starts. */
static int search_for_version(struct python_process *python, uint64_t address, uint64_t size)
{
    size = MIN(size, MEMORY_READ_LIMIT);
    char *bytes = xcalloc(1, size + 1);
    int result = process_memory_read(&python->memory, address, bytes, size), minor;
    for (const char *at = bytes; result == 0 && !python->minor && at < bytes + size; at++)
        if (*at == '3' && parse_version(at, &minor))
            python->minor = minor;
    free(bytes);
    return result;
}

/* Leaves `minor` 0 if the version is not known yet. */
static int read_version(struct python_process *python, const struct python_symbols *symbols,
                        struct debug_offsets *table)
{
    int result = process_memory_read(&python->memory, python->runtime, table, sizeof *table);
    if (result < 0)
        return result;
    uint64_t version = table->version;
    if (memcmp(table->cookie, DEBUG_COOKIE, sizeof table->cookie) != 0) {
        *table = (struct debug_offsets){0};
        if (!symbols->version)
            return search_for_version(python, symbols->bss, symbols->bss_size);
        result = read_pointer(python, symbols->version, &version);
    }
    python->minor = result == 0 && MAJOR_OF(version) == 3 ? MINOR_OF(version) : 0;
    return result;
}

static enum python_status examine(struct python_process *python,
                                  const struct python_symbols *symbols)
{
    struct debug_offsets table;
    struct reason *reason = &python->reason;
    uint64_t interpreter = 0;
    python->runtime = symbols->runtime;
    python->minor = 0;
    if (symbols->is_before_3_7) {
        reason_set(reason, REASON_UNSUPPORTED,
                   "this Python is older than 3.7; hwtop reads 3.%d to 3.%d", OLDEST_PYTHON,
                   NEWEST_PYTHON);
        return PYTHON_UNKNOWN_VERSION;
    }
    int result = read_version(python, symbols, &table);
    if (result == -EPERM || result == -EACCES || result == -ENOSYS) {
        process_memory_explain(python->proc, result, reason);
        return PYTHON_DENIED;
    }
    if (python->minor && table.is_free_threaded) {
        reason_set(reason, REASON_UNSUPPORTED,
                   "hwtop cannot read the free-threaded build of Python 3.%d", python->minor);
        return PYTHON_FREE_THREADED;
    }
    if (python->minor && !python_layout_of(python->minor, &table, &python->layout)) {
        reason_set(reason, REASON_UNSUPPORTED,
                   "hwtop cannot read this build of Python 3.%d; it reads 3.%d to 3.%d",
                   python->minor, OLDEST_PYTHON, NEWEST_PYTHON);
        return PYTHON_UNKNOWN_VERSION;
    }
    if (python->minor)
        read_pointer(python, python->runtime + python->layout.runtime_interpreters, &interpreter);
    if (!interpreter) {
        reason_set(reason, REASON_PENDING, "the Python interpreter is not running");
        return PYTHON_STARTING;
    }
    *reason = (struct reason){0};
    return PYTHON_READABLE;
}

/* A process can map two interpreters, of which one runs. */
void python_examine(struct python_process *python)
{
    begin_reading(python);
    vector_each(symbols, &python->candidates)
        if (python->status == PYTHON_STARTING)
            python->status = examine(python, symbols);
}

/* Reading a library is slow. So others are searched only if a stack has already needed them. */
static bool may_have_interpreter(const struct mapping *mapping, const char *program)
{
    const char *name = path_leaf(mapping->path->bytes);
    return mapping->module || equals(mapping->path->bytes, program) ||
           starts_with(name, "python") || starts_with(name, "libpython");
}

static void find_candidates(struct python_process *python, struct address_spaces *spaces,
                            struct address_space *space)
{
    char path[32], program[PATH_MAX];
    if (link_read(spaces->proc, FORMAT(path, "%d/exe", space->thread), program, sizeof program) < 0)
        *program = '\0';
    for (size_t i = 0; i < space->mappings.count; i++) {
        const struct mapping *mapping = &space->mappings.items[i];
        uint64_t bias;
        if (!may_have_interpreter(mapping, program))
            continue;
        mapping = address_space_locate(spaces, space, mapping->start);
        if (!mapping || !mapping->module || !mapping->module->python.runtime ||
            !find_bias(mapping, &bias))
            continue;
        struct python_symbols *symbols = vector_push(&python->candidates, mapping->module->python);
        symbols->runtime += bias;
        symbols->version += symbols->version ? bias : 0;
        symbols->bss += bias;
    }
}

/* Python knows its threads by their ids in its own pid namespace. Only NSpid translates them. */
static bool lacks_thread_ids(const struct python_process *python)
{
    char path[32], own[32], other[32];
    struct buffer status = {0};
    bool lacks =
        link_read(python->proc, "self/ns/pid", own, sizeof own) > 0 &&
        link_read(python->proc, FORMAT(path, "%d/ns/pid", python->pid), other, sizeof other) > 0 &&
        !equals(own, other) &&
        file_read_all(python->proc, FORMAT(path, "%d/status", python->pid), &status,
                      FILE_SIZE_LIMIT) == 0 &&
        !after_key(status.bytes, "NSpid:");
    buffer_free(&status);
    return lacks;
}

struct python_process *python_locate(struct address_spaces *spaces, struct address_space *space)
{
    struct python_process *python = xcalloc(1, sizeof *python);
    python->proc = spaces->proc;
    python->pid = space->pid;
    python->memory.pid = space->thread;
    find_candidates(python, spaces, space);
    python->status = python->candidates.count ? PYTHON_STARTING : PYTHON_ABSENT;
    if (python->status == PYTHON_STARTING && lacks_thread_ids(python)) {
        python->status = PYTHON_DENIED;
        reason_set(&python->reason, REASON_OLD_KERNEL,
                   "reading Python frames in a container needs Linux 4.1 or later");
    }
    return python;
}

struct python_process *python_open(struct address_spaces *spaces, struct address_space *space)
{
    struct python_process *python = python_locate(spaces, space);
    python_examine(python);
    return python;
}

void python_close(struct python_process *python)
{
    if (!python)
        return;
    code_cache_clear(&python->codes);
    vector_free(&python->candidates);
    vector_free(&python->threads);
    vector_free(&python->ids);
    free(python);
}
