/* Takes the marks by which two samples of a thread show whether it has made progress. */
#pragma once

#include "backends/trace/python/python.h"
#include "backends/trace/stacks/unwind.h"
#include "backends/trace/threads/stack_reader.h"

/* `python` and `stack` are NULL without Python frames, and `sample` for a blocked thread. */
struct progress_marks progress_marks_read(struct wait_position wait, struct python_process *python,
                                          const struct python_stack *stack,
                                          const struct native_stack *native,
                                          const struct raw_stack *sample);
