/* What a blocked thread waits on, from the arguments of its system call and from its frames. */
#pragma once

#include "backends/common/process_memory.h"
#include "backends/trace/python/python.h"
#include "backends/trace/threads/descriptors.h"
#include "backends/trace/threads/task_state.h"

#define WAIT_FRAMES 6

struct wait_frame {
    char function[64], file[64]; /* empty if unknown; the file has no folder */
};

typedef VECTOR(struct thread_ids) thread_id_vector;

struct thread_wait {
    const struct descriptors *descriptors;
    struct process_memory *memory; /* NULL if it must not be read */
    const thread_id_vector *threads;
    const struct python_process *python; /* NULL if it is no readable Python */

    const char *call_name;
    const uint64_t *arguments;
    struct wait_frame frames[WAIT_FRAMES]; /* the innermost native frames */
};

/* Adds the words to `out`, unless the result is WAIT_UNKNOWN. */
enum wait_kind describe_wait(const struct thread_wait *wait, struct buffer *out);
/* futex_waits.c */
bool is_in_gil(const struct python_process *python, uint64_t address);
enum wait_kind describe_futex(const struct thread_wait *wait, struct buffer *out);

static inline bool wait_read(const struct thread_wait *wait, uint64_t address, void *out,
                             size_t size)
{
    return wait->memory && process_memory_read(wait->memory, address, out, size) == 0;
}
