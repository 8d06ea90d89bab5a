/* The column `wait_channel` of `processes`. It is one more file for each process, so it is opt-in.
 */
#include "backends/common/procfs.h"
#include "backends/process/opt_in.h"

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

static void read_channel(void *memory, const struct sample_context *ctx, struct table *table,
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
    opt_in_sample(memory, ctx, &spec, read_channel);
}

const struct backend wait_channel_backend = {
    .tables = {&spec},
    .state_size = sizeof(struct opt_in),
    .sample = sample_wait_channels,
    .close = opt_in_forget,
};
