#include "sink/shared_output.h"

#include "sink/print.h"
#include "util/unicode.h"

static bool take(struct sink *sink, struct snapshot *snapshot, struct buffer *problem)
{
    return true;
}

static bool finish(struct sink *sink, enum run_outcome outcome, struct buffer *problem)
{
    struct shared_output *shared = (struct shared_output *)sink;
    bool lacks_stacks =
        outcome == RUN_COMPLETE && shared->only_stacks && !shared->stacks.has_stacks;
    if (lacks_stacks)
        explain_no_stacks(sink->context, shared->stacks.has_told_reason, problem);
    bool succeeded =
        output_close(&shared->output, outcome == RUN_COMPLETE && !lacks_stacks, problem);
    shared_print_free(&shared->print);
    free(shared);
    return succeeded && !lacks_stacks;
}

static const struct sink_ops shared_ops = {
    .open = output_open,
    .take = take,
    .fill_fds = output_fill_fds,
    .update = output_update,
    .finish = finish,
};

struct shared_output *shared_output_new(struct sink_context *context, const char *path,
                                        const struct print_choice *choice,
                                        const struct host_set *hosts)
{
    struct shared_output *shared = xcalloc(1, sizeof *shared);
    shared->output = output_sink_for(&shared_ops, context, path);
    shared->only_stacks = choice->stacks;
    shared->stacks = (struct shared_stacks){hosts->hosts.count, choice->ascii};
    vector_each(host, &hosts->hosts)
        shared->print.host_width =
            MAX(shared->print.host_width, display_width(host->name, choice->ascii));
    return shared;
}
