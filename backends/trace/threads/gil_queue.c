#include "backends/trace/threads/gil_queue.h"

#include <sys/syscall.h>

#include "backends/trace/python/join.h"
#include "backends/trace/threads/waits.h"

#define MAX_THREADS_CHECKED 256

static char *python_frames_of(struct python_process *python, const struct python_thread *thread,
                              struct python_stack *stack)
{
    struct buffer text = {0}, frame = {0};
    python_read_stack(python, thread, stack);
    for (size_t i = stack->frames.count; i--;) {
        buffer_clear(&frame);
        python_frame_text(&frame, &stack->frames.items[i]);
        stack_text_add(&text, frame.bytes, "");
    }
    buffer_free(&frame);
    return text.bytes;
}

void gil_queue_read(struct python_process *python, int process, struct python_stack *stack,
                    struct gil_queue *queue)
{
    const struct python_thread *holder = NULL;
    /* The list of threads is from before the wait for a perf sample, and the GIL moves quickly. */
    queue->is_known = python_read_threads(python) == 0;
    vector_each(thread, &python->threads)
        holder = thread->holds_gil ? thread : holder;
    if (!holder || python->threads.count < 2)
        return;
    queue->holder_stack = python_frames_of(python, holder, stack);
    for (size_t i = 0; i < MIN(python->threads.count, MAX_THREADS_CHECKED); i++) {
        struct blocked_call call;
        queue->waiters += task_read_call(process, python->threads.items[i].tid, &call) == 0 &&
                          call.number == SYS_futex && is_in_gil(python, call.arguments[0]);
    }
}
