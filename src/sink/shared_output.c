#include "sink/shared_output.h"

static bool take(struct sink *sink, struct snapshot *snapshot, struct buffer *problem)
{
    return true;
}

static bool finish(struct sink *sink, enum run_outcome outcome, struct buffer *problem)
{
    struct shared_output *shared = (struct shared_output *)sink;
    bool succeeded = output_close(&shared->output, outcome == RUN_COMPLETE, problem);
    shared_print_free(&shared->print);
    free(shared);
    return succeeded;
}

static const struct sink_ops shared_ops = {
    .open = output_open,
    .take = take,
    .fill_fds = output_fill_fds,
    .update = output_update,
    .finish = finish,
};

struct shared_output *shared_output_new(struct sink_context *context, const char *path)
{
    struct shared_output *shared = xcalloc(1, sizeof *shared);
    shared->output = output_sink_for(&shared_ops, context, path);
    return shared;
}
