/* What one sample of a thread's stack says that the thread is doing. */
#pragma once

#include "backends/trace/jobs/columns.h"
#include "backends/trace/threads/stack_reader.h"

/* The rules read these by name. */
enum thread_state {
    THREAD_RUNNING,
    THREAD_BLOCKED,
    THREAD_WAITING,   /* for peers, its card or its data loader, whether it spins or not */
    THREAD_FOLLOWING, /* for peers, as the ranks of an idle server do too */
    THREAD_IDLE,      /* in a queue, a sleep or another wait that is normal for hours */
    THREAD_LISTENING, /* for requests, or for its terminal */
    THREAD_STOPPED,
    THREAD_STATES
};

const char *thread_state_name(enum thread_state state);

/* The texts are NULL if they are unknown. */
struct observation {
    enum activity activity;
    enum thread_state state;
    bool is_on_cpu; /* or is waiting for one */
    bool is_in_pause, is_launcher;
    bool is_in_native_code; /* that is not the interpreter's */
    uint64_t place;         /* a hash of the Python frames outside the wait */
    struct text *line, *call, *waits_on;
};

struct observation observe(const struct thread_stack *thread);
void observation_free(struct observation *observation);

/* For struct stack_query. */
struct wait_position find_wait(const char *stack);
/* The innermost Python frame of the job's own code, or NULL. */
struct text *own_line(const char *stack);
