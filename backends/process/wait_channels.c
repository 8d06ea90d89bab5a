/* The column `wait_channel` of `processes`. It is one more file for each process, so it is opt-in.
 */
#include "backends/common/procfs.h"
#include "backends/process/columns.h"

// clang-format off
static const struct column columns[] = {
    {"wait_channel", "WCHAN", KIND_TEXT, UNIT_ID,
        "The kernel function in which the main thread sleeps; read only when it is asked for by "
        "name, or with -p", "/proc/PID/wchan", NO_WAIT_CHANNEL,
        .flags = COLUMN_OPT_IN | COLUMN_SEARCHED, .after = "blocked_in", .added = 9,
        .holds = HOLDS_NAME},
};
// clang-format on

static const struct table_spec spec = {
    .name = "process_wait_channels",
    .extends = "processes",
    COLUMNS(columns),
};

struct state {
    struct table *processes; /* as they were when all were last read; NULL if only some were */
    bool is_idle;            /* the latest table is empty, and says why */
};

static void read_channel(const struct sample_context *ctx, struct table *table,
                         const struct row *process)
{
    char function[WAIT_CHANNEL_SIZE];
    int pid = (int)process->key.id;
    if (!read_wait_channel(ctx->root->proc, pid, process_living_thread(process),
                           row_string(process, PROCESS_STATE)[0], function))
        return;
    struct row *row = row_new(&spec, process->key);
    row_set_string(row, 0, function);
    sample_take_row(ctx, table, row);
}

static void sample_wait_channels(void *memory, struct sample_context *ctx)
{
    struct state *state = memory;
    struct table *processes = sample_latest(ctx, &process_spec);
    bool reads_all = sample_wants(ctx, &spec), was_idle = state->is_idle;
    state->is_idle = !reads_all && !ctx->request->focus.count;
    if (state->is_idle && was_idle)
        return;

    struct table *table = sample_begin(ctx, &spec);
    if (reads_all) {
        /* A process whose row has not changed has not run, so it still sleeps where it did. */
        vector_each(process, &processes->rows) {
            struct row *earlier = table_find(sample_earlier(ctx, &spec), (*process)->key);
            if (table_find(state->processes, (*process)->key) != *process || !ctx->root->live)
                read_channel(ctx, table, *process);
            else if (earlier)
                table_share(table, earlier);
        }
    } else {
        vector_each(pid, &ctx->request->focus)
            if (table_find_id(processes, (uint64_t)*pid))
                read_channel(ctx, table, table_find_id(processes, (uint64_t)*pid));
    }
    if (state->is_idle)
        table_set_missing(table, 0, REASON_NOT_REQUESTED,
                          "collected only when it is asked for by name, or with -p");
    table_unref(state->processes);
    state->processes = reads_all ? table_ref(processes) : NULL;
}

static void close_wait_channels(void *memory)
{
    table_unref(((struct state *)memory)->processes);
}

const struct backend wait_channel_backend = {
    .tables = {&spec},
    .state_size = sizeof(struct state),
    .sample = sample_wait_channels,
    .close = close_wait_channels,
};
