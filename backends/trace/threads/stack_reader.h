/*
 * Where the threads of a process are now. The process is never stopped, and no BPF is needed.
 * Only one thread may use a reader. It keeps symbols and unwind tables between reads.
 */
#pragma once

#include "backends/sysroot.h"
#include "model/reason.h"
#include "model/row.h"
#include "util/units.h"

enum wait_kind {
    WAIT_UNKNOWN, /* also for a thread that is running */
    WAIT_FILE,
    WAIT_DEVICE,
    WAIT_PIPE,
    WAIT_SOCKET,
    WAIT_POLL,
    WAIT_LOCK,
    WAIT_GIL,
    WAIT_CONDITION,
    WAIT_SEMAPHORE,
    WAIT_FUTEX,
    WAIT_THREAD,
    WAIT_CHILD,
    WAIT_SLEEP,
    WAIT_SIGNAL,
    WAIT_KINDS
};

/* What changes when a thread gets on with its work. Each member is 0 if it is unknown. */
struct progress_marks {
    uint64_t variables;  /* a hash of the variables of the Python frames outside the wait */
    uint64_t registers;  /* a hash of a running thread's registers */
    uint64_t resumes_at; /* an address that the thread writes to when its innermost call returns */
};

/* An unknown string is NULL or empty. */
struct thread_stack {
    int tid;
    char state;
    char name[64];
    uint64_t switches; /* context switches: a blocked thread has not run while they stay equal */
    bool gil_is_known, holds_gil;
    char syscall[NUMBER_SIZE], wait_channel[64];
    enum wait_kind wait_kind;
    char *waits_on;
    char *stack;                 /* "outermost;...;innermost" */
    char *note;                  /* why a part of the stack is missing */
    struct progress_marks marks; /* only for a query with `find_wait` */
};

struct gil_queue {
    bool is_known;
    int waiters;
    char *holder_stack; /* only its Python frames; NULL if no thread holds the GIL */
};

struct process_stacks {
    VECTOR(struct thread_stack) threads; /* by tid */
    struct reason reason;                /* why no thread has its user frames or Python frames */
    int64_t cpu_ns;                      /* what the read cost */
    struct gil_queue gil;                /* only for a query with `reads_gil_queue` */
};

/* Where a stack enters a function that only waits. */
struct wait_position {
    size_t python_outside; /* the Python frames that are outside the wait */
    size_t native_inside;  /* the native frames of the wait; 0 if there is no such wait */
};

struct stack_query {
    struct key process;   /* as in `processes` */
    int_vector tids;      /* empty for all threads */
    int_vector relatives; /* processes to search for the other end of a pipe; may be empty */
    size_t most_threads;  /* 0 for MAX_THREADS_READ */
    /* For a caller that samples the process again and again. It is called on another thread. */
    struct wait_position (*find_wait)(const char *stack);
    bool reads_gil_queue;
};

#define MAX_THREADS_READ 4096 /* of one process */

struct stack_reader;

/* If the result is false, `reason` says why no stack can be read on this machine. */
bool stacks_are_possible(const struct sysroot *root, struct reason *reason);

/* Call this only if stacks_are_possible. The reader may outlive `root`. */
struct stack_reader *stack_reader_new(const struct sysroot *root);
/* Frees the symbols and unwind tables. The next read loads them again. */
void stack_reader_drop_caches(struct stack_reader *reader);
/* Never waits for a stuck read. Accepts NULL. */
void stack_reader_free(struct stack_reader *reader);

/*
 * Fills `out`, which must be empty. A process that has ended gives no threads.
 *
 * This takes milliseconds, but longer while it loads a large library's symbols or waits for a
 * running thread to get a CPU, so do not call it on the sampler's thread. It always returns: if the
 * process's memory or files do not answer, the threads have only what the kernel knows about them.
 */
void stack_reader_read(struct stack_reader *reader, const struct stack_query *query,
                       struct process_stacks *out);

void stack_query_copy(struct stack_query *to, const struct stack_query *from);
void stack_query_free(struct stack_query *query);
void thread_stack_free(struct thread_stack *thread);
void process_stacks_free(struct process_stacks *stacks);
