/* Lists the interpreter's threads, and matches them to the kernel's. */
#include "backends/trace/python/reading.h"
#include "util/file.h"
#include "util/parse.h"

#define MAX_INTERPRETERS 256
#define ATTEMPTS 3

/* Where a pthread_t keeps the kernel's thread id: in glibc, and in two generations of musl. */
#if defined(__x86_64__)
static const unsigned pthread_tid_offsets[] = {720, 48, 56};
#else
static const unsigned pthread_tid_offsets[] = {208, 32, 56};
#endif

/* The id that the thread has in its own pid namespace. 0 if it has ended. */
static int read_inner_id(const struct python_process *python, int tid)
{
    char path[64];
    struct buffer status = {0};
    uint64_t id = 0;
    if (file_read_all(python->proc, FORMAT(path, "%d/task/%d/status", python->pid, tid), &status,
                      FILE_SIZE_LIMIT) == 0) {
        const char *ids = after_key(status.bytes, "NSpid:"); /* from Linux 4.1 */
        for (id = (uint64_t)tid; ids && *ids != '\n' && scan_u64(&ids, &id);)
            continue;
    }
    buffer_free(&status);
    return (int)id;
}

static int compare_id_to_outer(const void *id, const void *ids)
{
    return COMPARE(*(const int *)id, ((const struct thread_ids *)ids)->outer);
}

/* Only threads that are new since the last call, in another pid namespace, cost a file read. */
static int update_ids(struct python_process *python)
{
    char path[32];
    int_vector tids = {0};
    __typeof__(python->ids) ids = {0};
    bool is_nested = false;
    int result = directory_numbers(python->proc, FORMAT(path, "%d/task", python->pid), "", &tids);
    vector_each(tid, &tids) {
        const struct thread_ids *known = vector_search(&python->ids, tid, compare_id_to_outer);
        int inner = known                     ? known->inner
                    : is_nested || !ids.count ? read_inner_id(python, *tid)
                                              : *tid;
        if (inner)
            vector_push(&ids, (struct thread_ids){inner, *tid});
        is_nested |= inner && inner != *tid;
    }
    vector_swap(&python->ids, &ids);
    vector_free(&ids);
    vector_free(&tids);
    return result == -ENOENT ? -ESRCH : result;
}

static int outer_id(const struct python_process *python, int inner)
{
    vector_each(ids, &python->ids)
        if (ids->inner == inner)
            return ids->outer;
    return 0;
}

/* Early releases of 3.11 do not update a thread state's own id after a fork. */
static int find_tid(const struct python_process *python, const uint8_t *state)
{
    const struct python_layout *layout = &python->layout;
    int tid = layout->thread_tid ? outer_id(python, int_at(state, layout->thread_tid)) : 0, inner;
    uint64_t pthread = pointer_at(state, layout->thread_pthread);
    array_each(offset, pthread_tid_offsets)
        if (!tid &&
            process_memory_read(&python->memory, pthread + *offset, &inner, sizeof inner) == 0)
            tid = outer_id(python, inner);
    return tid;
}

static struct python_thread *find_thread(const struct python_process *python, int tid)
{
    vector_each(thread, &python->threads)
        if (thread->tid == tid)
            return thread;
    return NULL;
}

/*
 * A thread can have several states: one in each interpreter, and those of threads that it is still
 * starting. The newest state that has frames is the one that it runs.
 */
static void add_thread(struct python_process *python, struct python_thread thread)
{
    struct python_thread *newer = find_thread(python, thread.tid);
    uint64_t cframe, frame = 0;
    if (!newer) {
        vector_push(&python->threads, thread);
        return;
    }
    if (read_top_frame(python, newer->state, &cframe, &frame) < 0 || !frame)
        *newer = thread;
}

static int find_gil(struct python_process *python, uint64_t interpreter, uint64_t *gil_address,
                    struct python_gil *gil)
{
    const struct python_layout *layout = &python->layout;
    *gil_address = python->runtime + layout->gil;
    int result =
        python->minor < 12 ? 0 : read_pointer(python, interpreter + layout->gil, gil_address);
    return result == 0 ? read_gil(python, *gil_address, gil) : result;
}

static int read_interpreter(struct python_process *python, uint64_t interpreter, int *states_left)
{
    const struct python_layout *layout = &python->layout;
    uint8_t state[STRUCT_SIZE_LIMIT];
    size_t size = MAX(layout->thread_pthread, layout->thread_tid) + sizeof(uint64_t);
    uint64_t address = 0, gil_address;
    struct python_gil gil;
    int result = find_gil(python, interpreter, &gil_address, &gil);
    if (result == 0)
        result = read_pointer(python, interpreter + layout->interpreter_threads, &address);
    while (result == 0 && address) {
        if (--*states_left < 0)
            return -E2BIG;
        result =
            process_memory_read(&python->memory, address, state, MAX(size, 2 * sizeof address));
        if (result < 0)
            break;
        int tid = find_tid(python, state);
        if (tid)
            add_thread(python, (struct python_thread){
                                   tid, address, pointer_at(state, layout->thread_pthread),
                                   gil_address, gil.locked > 0 && gil.last_holder == address});
        address = pointer_at(state, PYTHON_THREAD_NEXT);
    }
    return result;
}

static int read_interpreters(struct python_process *python)
{
    uint64_t interpreter;
    int states_left = PYTHON_THREAD_LIMIT;
    python->threads.count = 0;
    int result =
        read_pointer(python, python->runtime + python->layout.runtime_interpreters, &interpreter);
    for (int count = 0; result == 0 && interpreter && count < MAX_INTERPRETERS; count++) {
        result = read_interpreter(python, interpreter, &states_left);
        if (result == 0)
            result =
                read_pointer(python, interpreter + python->layout.interpreter_next, &interpreter);
    }
    return torn_if_unmapped(result);
}

int python_read_threads(struct python_process *python)
{
    int result = python->status == PYTHON_READABLE ? update_ids(python) : -ENOTSUP;
    /* The thread through which the memory was read may have ended. */
    if (result == 0 && python->ids.count &&
        !vector_search(&python->ids, &python->memory.pid, compare_id_to_outer))
        python->memory.pid = python->ids.items[0].outer;
    begin_reading(python);
    for (int attempt = 0; attempt < ATTEMPTS && result == (attempt ? -EAGAIN : 0); attempt++)
        result = read_interpreters(python);
    if (result < 0)
        python->threads.count = 0;
    return result;
}

const struct python_thread *python_find_thread(const struct python_process *python, int tid)
{
    return find_thread(python, tid);
}
