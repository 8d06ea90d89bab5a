/*
 * A libFuzzer target for the reader of Python stacks. The input is the memory of an interpreter: it
 * is mapped at a fixed address of this process, and read as any other process's memory is.
 * _PyRuntime is at its start, and its last bytes are a struct trailer.
 */
#include <sys/mman.h>

#include "backends/trace/python/join.h"
#include "fuzz.h"

#define MEMORY_START UINT64_C(0x200000000000) /* ASan leaves this range to the program */
#define MEMORY_SIZE 16384

struct trailer {
    uint64_t version; /* Py_Version; if it is 0, the version is searched for */
    struct python_raw_frame frames[2];
};

static uint8_t *memory;
static int proc;

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    char path[32];
    void *start = (void *)MEMORY_START; // NOLINT(performance-no-int-to-ptr)
    memory = mmap(start, MEMORY_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(memory == start);
    /* The made-up /proc has one thread, whose id in its own namespace is 7. */
    const char status[] = "NSpid:\t1\t7\n";
    make_parents(FORMAT(path, "1/task/%d/status", getpid()), 0700);
    replace_content(create_file(path), status, sizeof status - 1);
    proc = directory_open(AT_FDCWD, ".");
    return 0;
}

static void describe(const struct python_process *python, const struct python_stack *stack)
{
    struct address_spaces spaces = {proc};
    struct native_stack native = {{{MEMORY_START, MEMORY_START}}, 1};
    struct buffer text = {0};
    add_joined_frames(&text, &spaces, address_spaces_get(&spaces, 1, 1), &native, python, stack);
    require(text.length == strlen(text.bytes) && !strchr(text.bytes, '\n'));
    buffer_free(&text);
    address_spaces_free(&spaces);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct trailer trailer;
    if (size < sizeof trailer || size > MEMORY_SIZE)
        return -1;
    memset(memory, 0, MEMORY_SIZE);
    memcpy(memory, data, size);
    memcpy(&trailer, data + size - sizeof trailer, sizeof trailer);

    struct python_process *python = xcalloc(1, sizeof *python);
    *python =
        (struct python_process){PYTHON_STARTING, .proc = proc, .pid = 1, .memory = {getpid()}};
    uint64_t version = trailer.version ? MEMORY_START + size - sizeof trailer : 0;
    vector_push(&python->candidates,
                (struct python_symbols){MEMORY_START, version, MEMORY_START, size});
    python_examine(python);

    struct python_stack stack = {0};
    if (python_read_threads(python) == 0)
        vector_each(thread, &python->threads)
            if (python_read_stack(python, thread, &stack) == 0)
                describe(python, &stack);
    if (python->status == PYTHON_READABLE &&
        python_name_frames(python, trailer.frames, COUNT_OF(trailer.frames), &stack) == 0)
        describe(python, &stack);
    python_stack_free(&stack);
    python_close(python);
    return 0;
}
