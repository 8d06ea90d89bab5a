/* Writes the frames of a stack as text. */
#pragma once

#include "backends/trace/stacks/unwind.h"

#define TRUNCATED_FRAME "[truncated]"
#define TRACING_FRAME "[tracing]"

/* Each of these appends to `out`, which holds the outer frames of the stack. */
void stack_text_add(struct buffer *out, const char *name, const char *mark);
void stack_text_add_native(struct buffer *out, struct address_spaces *spaces,
                           struct address_space *space, uint64_t code_address);
void stack_text_add_user(struct buffer *out, struct address_spaces *spaces,
                         struct address_space *space, const struct native_stack *native);
void stack_text_add_kernel(struct buffer *out, struct address_spaces *spaces,
                           const struct raw_stack *stack);

#define UNKNOWN_STACK "[unknown]"
