/* The plain data of stack_reader.h, which a build without tracing has too. */
#include "backends/trace/threads/stack_reader.h"

void stack_query_copy(struct stack_query *to, const struct stack_query *from)
{
    to->process = from->process;
    to->most_threads = from->most_threads;
    to->find_wait = from->find_wait;
    to->reads_gil_queue = from->reads_gil_queue;
    vector_copy(&to->tids, &from->tids);
    vector_copy(&to->relatives, &from->relatives);
}

void stack_query_free(struct stack_query *query)
{
    vector_free(&query->tids);
    vector_free(&query->relatives);
}

void thread_stack_free(struct thread_stack *thread)
{
    free(thread->waits_on);
    free(thread->stack);
    free(thread->note);
    *thread = (struct thread_stack){thread->tid};
}

void process_stacks_free(struct process_stacks *stacks)
{
    vector_each(thread, &stacks->threads)
        thread_stack_free(thread);
    vector_free(&stacks->threads);
    free(stacks->gil.holder_stack);
    *stacks = (struct process_stacks){0};
}
