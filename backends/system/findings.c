/* Findings need every other table, so this back end runs last. The rules are in the model. */
#include "backends/backend.h"
#include "findings/engine.h"

struct state {
    struct judge *judge;
};

static void find(void *memory, struct pass *pass)
{
    struct state *state = memory;
    if (!state->judge)
        state->judge = judge_new(pass->orders->thresholds);
    judge_sample(state->judge, pass->snapshot);
}

static void close_judge(void *memory)
{
    judge_free(((struct state *)memory)->judge);
}

const struct backend finding_backend = {
    .tables = {&finding_spec, &finding_change_spec, &judged_by_spec},
    .state_size = sizeof(struct state),
    .sample = find,
    .close = close_judge,
};
