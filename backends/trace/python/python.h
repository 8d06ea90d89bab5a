/*
 * Reads the stacks of a running CPython, without stopping it. Nothing in its memory is trusted.
 * Each call gives up after a second, but a single read can hang, so call these only on a worker.
 * Only one thread may use a struct python_process.
 */
#pragma once

#include "backends/trace/python/code.h"
#include "backends/trace/stacks/address_space.h"

enum python_status {
    PYTHON_ABSENT, /* the process has no interpreter */
    PYTHON_READABLE,
    PYTHON_STARTING, /* open the process again later */
    PYTHON_UNKNOWN_VERSION,
    PYTHON_FREE_THREADED,
    PYTHON_DENIED /* by permissions, or by an old kernel */
};

struct python_thread {
    int tid;        /* in hwtop's pid namespace */
    uint64_t state; /* the address of its PyThreadState */
    uint64_t pthread;
    uint64_t gil; /* the address of its interpreter's GIL */
    bool holds_gil;
};

struct thread_ids {
    int inner, outer; /* in the process's pid namespace, and in hwtop's */
};

struct python_process {
    enum python_status status;
    struct reason reason;                 /* why it is not readable; empty for PYTHON_ABSENT */
    int minor;                            /* 12 for Python 3.12 */
    VECTOR(struct python_thread) threads; /* from python_read_threads() */

    int proc, pid;
    VECTOR(struct python_symbols) candidates; /* with the addresses that they have in the process */
    uint64_t runtime;                         /* the address of _PyRuntime */
    struct python_layout layout;
    struct process_memory memory;
    struct code_cache codes;
    VECTOR(struct thread_ids) ids; /* by outer id */
};

struct python_frame {
    struct text *function, *file; /* borrowed until the next read of this process */
    int line;                     /* 0 if the instruction belongs to no line */
    uint64_t entry;               /* as in struct python_raw_frame */
    uint64_t address;             /* of the frame in the process */
    uint64_t instruction;         /* the address of the bytecode that it is running */
    uint64_t line_start,
        line_end; /* the addresses of the bytecode around that, for the same line */
};

/* A zeroed stack is empty. A read replaces its contents. */
struct python_stack {
    VECTOR(struct python_frame) frames; /* the innermost first */
    bool is_truncated;                  /* the outermost frames are missing */
    bool has_short_calls; /* the innermost calls changed during the read, and are left out */
};

/*
 * Looks for the interpreter, and never returns NULL. The result keeps no pointer to the arguments.
 * It is of no use after the process calls exec.
 */
struct python_process *python_open(struct address_spaces *spaces, struct address_space *space);
/* The two halves of python_open(). The first reads only files, and the second only memory. */
struct python_process *python_locate(struct address_spaces *spaces, struct address_space *space);
void python_examine(struct python_process *python);
void python_close(struct python_process *python);

/* The functions below that return an int give 0 or -errno. -EAGAIN means that the read was torn. */

int python_read_threads(struct python_process *python);
/* NULL if the thread did not belong to Python at the last python_read_threads(). */
const struct python_thread *python_find_thread(const struct python_process *python, int tid);

/* After a failure the stack is empty. A thread that runs no Python code also has no frames. */
int python_read_stack(struct python_process *python, const struct python_thread *thread,
                      struct python_stack *stack);
/* Names the frames that a BPF program has read. */
int python_name_frames(struct python_process *python, const struct python_raw_frame *frames,
                       size_t count, struct python_stack *stack);
/* Whether python_name_frames() would read no memory. */
bool python_knows_frames(const struct python_process *python, const struct python_raw_frame *frames,
                         size_t count);
/*
 * A hash of what the `outermost` frames hold: their variables, and the values on their stacks, such
 * as a loop's iterator. It is never 0. The values themselves are not kept.
 */
uint64_t python_hash_variables(struct python_process *python, const struct python_stack *stack,
                               size_t outermost);
void python_stack_free(struct python_stack *stack);
