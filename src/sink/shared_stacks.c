#include "sink/shared_stacks.h"

#include "output/stacks_text.h"
#include "sink/stacks_verdict.h"

/* Recorders take the stacks of one stall at slightly different times. */
#define LONGEST_SPREAD (60 * SECOND)

static int compare_hosts(const void *left, const void *right)
{
    return strverscmp(((const struct held_stacks *)left)->host,
                      ((const struct held_stacks *)right)->host);
}

void shared_stacks_flush(struct shared_stacks *stacks, struct buffer *out)
{
    size_t count = stacks->held.count;
    if (!count)
        return;
    struct host_view *views = xcalloc(count, sizeof *views);
    struct stack_groups groups = {0};
    struct hosts_heading heading = {.hosts = count, .all_hosts = stacks->host_count};
    vector_sort(&stacks->held, compare_hosts);
    for (size_t i = 0; i < count; i++) {
        const struct held_stacks *held = &stacks->held.items[i];
        const struct relation *relation = schema_relation(held->snapshot->schema, "thread_stacks");
        const char *reason =
            table_reason_sentence(held->snapshot->now[relation->slot], WHOLE_TABLE);
        views[i] = (struct host_view){held->host, .taken_ns = held->taken_ns};
        view_build(&views[i].view, held->snapshot, &(struct query){relation, held->filter});
        heading.wall_ns = MAX(heading.wall_ns, held->taken_ns);
        if (reason)
            vector_push(&heading.notes, xformat("%s: %s", held->host, reason));
    }
    stack_groups_build_across(&groups, views, count);
    add_stacks_verdicts(&groups, &heading.verdicts);
    buffer_repeat(out, '\n', stacks->has_printed);
    print_stacks_across_hosts(&groups, &heading, (struct stacks_style){stacks->ascii}, out);
    stacks->has_printed = true;

    stack_groups_free(&groups);
    strings_free(&heading.notes);
    strings_free(&heading.verdicts);
    for (size_t i = 0; i < count; i++) {
        view_free(&views[i].view);
        snapshot_unref(stacks->held.items[i].snapshot);
    }
    free(views);
    vector_free(&stacks->held);
}

void shared_stacks_add(struct shared_stacks *stacks, struct held_stacks reading, struct buffer *out)
{
    bool begins_round = false;
    vector_each(held, &stacks->held)
        begins_round |=
            held->host == reading.host || llabs(reading.taken_ns - held->taken_ns) > LONGEST_SPREAD;
    if (begins_round)
        shared_stacks_flush(stacks, out);
    snapshot_ref(reading.snapshot);
    vector_push(&stacks->held, reading);
    if (stacks->held.count == stacks->host_count)
        shared_stacks_flush(stacks, out);
}
