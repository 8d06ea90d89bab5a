/* Replaces the stack reader in a build without tracing. */
#include "backends/trace/threads/stack_reader.h"
#include "backends/trace/tracing.h"

bool stacks_are_possible(const struct sysroot *root, struct reason *reason)
{
    return bpf_is_possible(root, reason);
}

struct stack_reader *stack_reader_new(const struct sysroot *root)
{
    return NULL;
}

void stack_reader_drop_caches(struct stack_reader *reader)
{
}

void stack_reader_free(struct stack_reader *reader)
{
}

void stack_reader_read(struct stack_reader *reader, const struct stack_query *query,
                       struct process_stacks *out)
{
}
