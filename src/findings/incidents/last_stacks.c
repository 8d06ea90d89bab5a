#include "findings/incidents/last_stacks.h"

#include "query/stack_labels.h"

#define PROCESS_LIMIT 1024

void last_stacks_init(struct last_stacks *stacks, const struct schema *schema)
{
    const struct relation *relation = schema_find_relation(schema, "thread_stacks");
    *stacks = (struct last_stacks){0};
    if (!relation)
        return;
    stacks->pid = relation_field(relation, "pid");
    stacks->tid = relation_field(relation, "tid");
    stacks->stack = relation_field(relation, "stack");
    stacks->kept = relation_find_field(relation, "kept_seconds");
}

void last_stacks_clear(struct last_stacks *stacks)
{
    vector_each(each, &stacks->all)
        text_unref(each->stack);
    vector_free(&stacks->all);
}

static void drop_oldest(struct last_stacks *stacks)
{
    size_t oldest = 0;
    for (size_t i = 1; i < stacks->all.count; i++)
        if (stacks->all.items[i].wall_ns < stacks->all.items[oldest].wall_ns)
            oldest = i;
    text_unref(stacks->all.items[oldest].stack);
    vector_remove(&stacks->all, oldest);
}

static void remember(struct last_stacks *stacks, struct last_stack stack)
{
    struct last_stack *known = vector_search(&stacks->all, &stack.pid, compare_ints);
    if (known) {
        text_unref(known->stack);
        *known = stack;
        return;
    }
    if (stacks->all.count == PROCESS_LIMIT)
        drop_oldest(stacks);
    size_t at = vector_lower_bound(&stacks->all, &stack.pid, compare_ints);
    vector_insert(&stacks->all, at, stack);
}

void last_stacks_add(struct last_stacks *stacks, const struct snapshot *snapshot)
{
    const struct table *threads = stacks->stack ? snapshot->now[stacks->stack->slot] : NULL;
    if (!table_size(threads) || threads->time_ns == stacks->read_ns)
        return;
    stacks->read_ns = threads->time_ns;
    int64_t wall_ns = snapshot->wall_ns - MAX(snapshot->time_ns - threads->time_ns, 0);
    vector_each(thread, &threads->rows) {
        int64_t pid = row_number(*thread, stacks->pid->index);
        struct text *stack = row_text(*thread, stacks->stack->index);
        double kept = value_or(field_value(snapshot, stacks->kept, (struct row_pair){*thread}), 0);
        int64_t taken_ns = wall_ns - (int64_t)(MIN(kept, 1e9) * 1e9);
        if (stack && stack->length && pid == row_number(*thread, stacks->tid->index))
            remember(stacks, (struct last_stack){(int)pid, (*thread)->key.generation, taken_ns,
                                                 text_ref(stack)});
    }
}

struct text *last_frame_of(const struct last_stacks *stacks, struct key process, int64_t since_ns,
                           int64_t *read_ns)
{
    int pid = (int)process.id;
    const struct last_stack *known = vector_search(&stacks->all, &pid, compare_ints);
    if (!known || known->generation != process.generation || known->wall_ns < since_ns)
        return NULL;
    *read_ns = known->wall_ns;
    struct buffer frame = {0};
    stack_label_own_frame(&frame, known->stack->bytes);
    struct text *text = frame.length ? text_from(frame.bytes) : NULL;
    buffer_free(&frame);
    return text;
}
