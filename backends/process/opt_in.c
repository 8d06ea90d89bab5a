#include "backends/process/opt_in.h"

bool opt_in_is_wanted(const struct sample_context *ctx, const struct table_spec *spec)
{
    return sample_wants(ctx, spec) || ctx->request->focus.count;
}

static void read_all(struct opt_in *state, const struct sample_context *ctx, struct table *table,
                     opt_in_reader *read_process)
{
    const struct table *earlier = sample_earlier(ctx, table->spec);
    vector_each(process, &sample_latest(ctx, &process_spec)->rows) {
        struct row *row = table_find(earlier, (*process)->key);
        if (!ctx->root->live || table_find(state->processes, (*process)->key) != *process)
            read_process(state, ctx, table, *process);
        else if (row)
            table_share(table, row);
    }
}

/* A pid has two rows if one process has ended and another has taken the pid. */
static void read_focus(struct opt_in *state, const struct sample_context *ctx, struct table *table,
                       opt_in_reader *read_process)
{
    const struct table *processes = sample_latest(ctx, &process_spec);
    vector_each(pid, &ctx->request->focus)
        for (size_t i = table_lower_bound(processes, (struct key){(uint64_t)*pid});
             i < table_size(processes) && processes->rows.items[i]->key.id == (uint64_t)*pid; i++)
            read_process(state, ctx, table, processes->rows.items[i]);
}

void opt_in_sample(void *memory, struct sample_context *ctx, const struct table_spec *spec,
                   opt_in_reader *read_process)
{
    struct opt_in *state = memory;
    bool reads_all = sample_wants(ctx, spec), was_idle = state->is_idle;
    state->is_idle = !opt_in_is_wanted(ctx, spec);
    if (state->is_idle && was_idle)
        return;

    struct table *table = sample_begin(ctx, spec);
    (reads_all ? read_all : read_focus)(state, ctx, table, read_process);
    for (int column = 0; state->is_idle && column < spec->column_count; column++)
        table_set_missing(table, column, REASON_NOT_REQUESTED,
                          "collected only when it is asked for by name, or with -p");
    opt_in_forget(state);
    state->processes = reads_all ? table_ref(sample_latest(ctx, &process_spec)) : NULL;
}

void opt_in_forget(void *memory)
{
    struct opt_in *state = memory;
    table_unref(state->processes);
    state->processes = NULL;
}
