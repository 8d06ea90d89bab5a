/* Counts the threads that wait for the GIL, at less cost than reading all their stacks. */
#pragma once

#include "backends/trace/python/python.h"
#include "backends/trace/threads/stack_reader.h"

/* Call this after python_read_threads(). `process` is the folder /proc/PID. It overwrites `stack`.
 */
void gil_queue_read(struct python_process *python, int process, struct python_stack *stack,
                    struct gil_queue *queue);
