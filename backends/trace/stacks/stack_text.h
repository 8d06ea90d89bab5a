/* Writes the frames of a stack as text. */
#pragma once

#include "backends/trace/stacks/unwind.h"

/* Replaces `out` with "outermost;...;innermost". */
void describe_stack(struct address_spaces *spaces, struct address_space *space,
                    const struct raw_stack *stack, struct buffer *out);

#define UNKNOWN_STACK "[unknown]"
