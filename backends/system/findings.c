/* Findings need every other table, so this back end runs last. The rules are in the model. */
#include "backends/backend.h"
#include "findings/engine.h"

struct state {
    struct rule_engine *engine;
};

static void find(void *memory, struct sample_context *ctx)
{
    struct state *state = memory;
    if (!state->engine)
        state->engine = rule_engine_new(ctx->collect->thresholds);
    rules_evaluate(state->engine, ctx->snapshot);
}

static void close_judge(void *memory)
{
    rule_engine_free(((struct state *)memory)->engine);
}

const struct backend finding_backend = {
    .tables = {&finding_spec, &finding_change_spec, &judged_by_spec},
    .state_size = sizeof(struct state),
    .sample = find,
    .close = close_judge,
};
