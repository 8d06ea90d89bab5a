#include "backends/trace/threads/progress_marks.h"

/* On x86-64 each call writes its return address just below its caller's frame. */
static uint64_t return_address_slot(const struct native_stack *native, size_t frames_inside)
{
#if defined(__x86_64__)
    if (frames_inside && frames_inside < native->depth &&
        native->frames[frames_inside].stack_pointer)
        return native->frames[frames_inside].stack_pointer - sizeof(uint64_t);
#endif
    return 0;
}

struct progress_marks progress_marks_read(struct wait_position wait, struct python_process *python,
                                          const struct python_stack *stack,
                                          const struct native_stack *native,
                                          const struct raw_stack *sample)
{
    struct progress_marks marks = {0};
    if (sample && sample->has_registers)
        marks.registers =
            hash_bytes(sample->registers, PROGRAM_COUNTER * sizeof *sample->registers) | 1;
    size_t outside = stack ? MIN(wait.python_outside, stack->frames.count) : 0;
    if (!outside) {
        if (!stack || !stack->frames.count)
            marks.resumes_at = return_address_slot(native, wait.native_inside);
        return marks;
    }
    marks.variables = python_hash_variables(python, stack, outside);
    /* The interpreter stores a frame's position before each call that the frame makes. */
    if (!stack->has_short_calls || outside < stack->frames.count)
        marks.resumes_at = stack->frames.items[stack->frames.count - outside].address +
                           python->layout.frame_position;
    return marks;
}
