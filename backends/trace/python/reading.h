/* What the files of the Python reader share. */
#pragma once

#include <errno.h>

#include "backends/trace/python/layouts.h"
#include "backends/trace/python/python.h"
#include "util/clock.h"

#define READ_TIMEOUT SECOND

static inline void begin_reading(struct python_process *python)
{
    python->memory.deadline_ns = monotonic_ns() + READ_TIMEOUT;
}

static inline int read_pointer(const struct python_process *python, uint64_t address,
                               uint64_t *pointer)
{
    return process_memory_read(&python->memory, address, pointer, sizeof *pointer);
}

static inline int read_gil(const struct python_process *python, uint64_t address,
                           struct python_gil *gil)
{
    return process_memory_read(&python->memory, address, gil, sizeof *gil);
}

static inline bool has_cframes(const struct python_process *python)
{
    return python->minor == 11 || python->minor == 12;
}

/* `cframe` is the thread's _PyCFrame, in the versions that have one. */
static inline int read_top_frame(const struct python_process *python, uint64_t state,
                                 uint64_t *cframe, uint64_t *frame)
{
    int result = read_pointer(python, state + python->layout.thread_frame, frame);
    *cframe = result == 0 && has_cframes(python) ? *frame : 0;
    return *cframe ? read_pointer(python, *cframe + python->layout.cframe_frame, frame) : result;
}

/* A pointer to nowhere comes from a structure that changed while it was read. */
static inline int torn_if_unmapped(int result)
{
    return result == -EFAULT ? -EAGAIN : result;
}
