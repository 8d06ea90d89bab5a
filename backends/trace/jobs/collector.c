/* The back end of `job_processes` and `job_activity`. Without a job it has no thread. */
#include "backends/trace/jobs/columns.h"
#include "backends/trace/jobs/watcher.h"
#include "backends/trace/threads/stack_reader.h"

#define FIRST_DELAY (1500 * MILLISECOND) /* a run that prints one sample reads no job */
#define STOP_WAIT (5 * MILLISECOND)
#define CLOSE_WAIT (300 * MILLISECOND)
#define SEARCH_PERIOD (500 * MILLISECOND)
#define GROUPING_PERIOD (2 * SECOND)

struct state {
    struct suspects suspects;
    struct seen_roles roles;
    struct watcher *watcher; /* NULL while there is nothing to watch */
    struct reason reason;    /* why jobs are not watched */
    size_t left_out;
    int64_t opened_ns, searched_ns, grouped_ns;
};

static void drop_ended_pids(int_vector *pids, const struct table *processes)
{
    for (size_t i = pids->count; i--;)
        if (!table_find_id(processes, (uint64_t)pids->items[i]))
            vector_remove(pids, i);
}

static void stop_watching(struct state *state)
{
    watcher_free(state->watcher, STOP_WAIT);
    state->watcher = NULL;
}

static void watch_members(struct state *state, const struct sample_context *ctx)
{
    member_vector members = {0};
    if (state->watcher)
        watcher_add_roles(state->watcher, &state->roles);
    drop_ended_pids(&state->roles.launchers, state->suspects.processes);
    drop_ended_pids(&state->roles.peers, state->suspects.processes);
    state->left_out = members_find(&members, ctx, &state->suspects, &state->roles);
    state->reason = (struct reason){0};
    /* This loads libdw, so it comes only after a job has been found. */
    if (!members.count || !stacks_are_possible(ctx->root, &state->reason))
        stop_watching(state);
    else if (state->watcher || (state->watcher = watcher_new(ctx->root)))
        watcher_set_members(state->watcher, &members);
    else
        reason_set(&state->reason, REASON_LIMIT, "cannot start a thread to watch jobs");
    vector_free(&members);
}

static void find_jobs(struct state *state, const struct sample_context *ctx)
{
    int64_t now_ns = ctx->snapshot->time_ns;
    if (!ctx->root->real_procfs || !sample_due(ctx, &state->searched_ns, SEARCH_PERIOD))
        return;
    state->opened_ns = state->opened_ns ? state->opened_ns : now_ns;
    bool has_new_suspect = suspects_update(&state->suspects, ctx);
    if (!state->suspects.keys.count && !has_ranks(ctx))
        stop_watching(state);
    else if ((ctx->collect->job || now_ns - state->opened_ns >= FIRST_DELAY) &&
             (sample_due(ctx, &state->grouped_ns, GROUPING_PERIOD) || has_new_suspect))
        watch_members(state, ctx);
}

static void sample_jobs(void *memory, struct sample_context *ctx)
{
    struct state *state = memory;
    struct table *processes = sample_begin(ctx, &job_process_spec);
    struct table *activity = sample_begin(ctx, &job_activity_spec);
    if (ctx->collect->ignores_jobs) {
        table_set_missing(processes, WHOLE_TABLE, REASON_NOT_REQUESTED,
                          "jobs are not watched with --no-module stacks, or with --serve unless "
                          "--record or --alert is given too");
        return;
    }
    if (state->watcher)
        watcher_report(state->watcher, ctx, processes, activity);
    find_jobs(state, ctx);
    table_set_reason(processes, WHOLE_TABLE, WHOLE_TABLE, &state->reason);
    if (state->watcher && state->left_out)
        table_set_missing(processes, WHOLE_TABLE, REASON_LIMIT,
                          "%zu processes are left out: hwtop watches at most %d", state->left_out,
                          MAX_MEMBERS);
    if (state->suspects.was_denied)
        table_set_reason(processes, WHOLE_TABLE, WHOLE_TABLE, process_denied_reason());
}

static void close_jobs(void *memory)
{
    struct state *state = memory;
    watcher_free(state->watcher, CLOSE_WAIT);
    suspects_free(&state->suspects);
    vector_free(&state->roles.launchers);
    vector_free(&state->roles.peers);
}

const struct backend job_watch_backend = {
    .tables = {&job_process_spec, &job_activity_spec},
    .state_size = sizeof(struct state),
    .sample = sample_jobs,
    .close = close_jobs,
};
