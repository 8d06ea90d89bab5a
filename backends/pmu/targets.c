/*
 * Chooses what to count: the system, the processes and cgroups that are opened or named, and the
 * busiest ones while a counter column is shown.
 */
#include <errno.h>
#include <unistd.h>

#include "backends/cgroup/columns.h"
#include "backends/pmu/internal.h"
#include "backends/process/columns.h"
#include "query/view.h"

#define BUSIEST_COUNT 8

void target_free(const struct pmu_state *state, struct target *target)
{
    for (size_t i = 0; i < group_count(state); i++)
        counter_group_close(&target->groups[i]);
    free(target->groups);
    free(target->granted);
    text_unref(target->label);
    text_unref(target->name);
}

static struct target *find_target(const struct pmu_state *state, enum target_kind kind,
                                  struct key key)
{
    vector_each(target, &state->targets)
        if (target->kind == kind && key_equal(target->key, key))
            return target;
    return NULL;
}

static struct target *add_target(struct pmu_state *state, enum target_kind kind, struct key key,
                                 enum target_priority priority)
{
    struct target *target = find_target(state, kind, key);
    if (!target) {
        target = vector_push(&state->targets, (struct target){kind, key});
        target->groups = xcalloc(group_count(state), sizeof *target->groups);
        target->granted = xcalloc(group_count(state), sizeof *target->granted);
    }
    target->priority = MAX(target->priority, priority);
    return target;
}

static void add_process(struct pmu_state *state, const struct row *row,
                        enum target_priority priority)
{
    char pid[NUMBER_SIZE];
    if (!row || process_is_gone(row) ||
        (process_has_ended(row) && row_number(row, PROCESS_THREADS) < 2))
        return;
    struct target *target = add_target(state, TARGET_PROCESS, row->key, priority);
    text_assign(&target->label, FORMAT(pid, "%d", (int)row->key.id));
    text_assign(&target->name, row_string(row, PROCESS_NAME));
    target->threads = (size_t)MAX(row_number(row, PROCESS_THREADS), 1);
}

static void add_cgroup(struct pmu_state *state, const struct row *row,
                       enum target_priority priority)
{
    if (!row)
        return;
    struct target *target = add_target(state, TARGET_CGROUP, row->key, priority);
    text_assign(&target->label, row_string(row, CGROUP_PATH));
    if (row_has(row, CGROUP_CONTAINER))
        text_assign(&target->name, row_string(row, CGROUP_CONTAINER));
}

struct candidate {
    const struct row *row;
    bool is_container;
    double score;
};

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    if (a->is_container != b->is_container)
        return COMPARE(b->is_container, a->is_container);
    return a->score != b->score ? COMPARE(b->score, a->score)
                                : key_compare(a->row->key, b->row->key);
}

/*
 * A target that is already counted gets a higher score. Replacing it would lose one interval of
 * figures.
 */
static void add_busiest(struct pmu_state *state, const struct snapshot *snapshot,
                        enum target_kind kind, const struct filter *filter)
{
    const struct field *cpu = schema_field(
        snapshot->schema, kind == TARGET_PROCESS ? "processes" : "cgroups", "cpu_percent");
    VECTOR(struct candidate) candidates = {0};
    struct view view = {0};
    view_build(&view, snapshot, &(struct query){cpu->relation, filter});
    vector_each(record, &view.rows) {
        const struct row *row = record->now;
        const struct target *counted = find_target(state, kind, row->key);
        double percent = field_value(snapshot, cpu, *record).number;
        if (counted ? counted->priority == PRIORITY_NONE : percent > 0)
            vector_push(&candidates,
                        (struct candidate){row,
                                           kind == TARGET_CGROUP && row_has(row, CGROUP_CONTAINER),
                                           counted ? 2 * percent + 1 : percent});
    }
    vector_sort(&candidates, compare_candidates);
    for (size_t i = 0; i < MIN(candidates.count, BUSIEST_COUNT); i++)
        (kind == TARGET_PROCESS ? add_process : add_cgroup)(state, candidates.items[i].row,
                                                            PRIORITY_BUSIEST);
    vector_free(&candidates);
    view_free(&view);
}

static void choose_busiest(struct pmu_state *state, const struct sample_context *ctx,
                           const struct row *opened)
{
    struct filter filter = {0};
    filter_copy(&filter, ctx->collect->filter);
    filter_set(&filter.within, opened ? row_string(opened, CGROUP_PATH) : NULL);
    if (state->demand.cgroups)
        add_busiest(state, ctx->snapshot, TARGET_CGROUP, &filter);

    /*
     * Without permission, skip other users' processes. They would take the places of processes that
     * can be counted.
     */
    bool denied = system_group(state, GROUP_IPC)->error == -EACCES ||
                  system_group(state, GROUP_FAULTS)->error == -EACCES;
    if (denied && !filter_picks_users(&filter)) {
        filter.by_user = true;
        filter.uid = geteuid();
    }
    if (state->demand.processes)
        add_busiest(state, ctx->snapshot, TARGET_PROCESS, &filter);
    filter_free(&filter);
}

static void choose_named(struct pmu_state *state, const struct sample_context *ctx)
{
    const struct filter *filter = ctx->collect->filter;
    path_vector paths = {0};
    vector_each(pid, &filter->pids)
        add_process(state, table_find_id(sample_latest(ctx, &process_spec), (uint64_t)*pid),
                    PRIORITY_NAMED);
    const struct row *subreaper =
        filter->ancestor
            ? table_find_id(sample_latest(ctx, &process_spec), (uint64_t)filter->ancestor)
            : NULL;
    if (subreaper) {
        struct target *job = add_target(state, TARGET_PROCESS, subreaper->key, PRIORITY_NAMED);
        text_assign(&job->label, "all");
        job->threads = 1;
        job->is_job = true;
    }
    vector_each(scope, &filter->scopes)
        cgroup_match(ctx->snapshot, scope, LATEST_READING, &paths);
    vector_each(path, &paths)
        add_cgroup(state, cgroup_at(ctx->snapshot, (*path)->bytes).now, PRIORITY_NAMED);
    vector_free(&paths);
}

/* A stable sort, so that the same targets stay within the budget. Frees the unwanted targets. */
static void sort_by_priority(struct pmu_state *state)
{
    struct target *all = state->targets.items;
    for (size_t i = 1; i < state->targets.count; i++)
        for (size_t at = i; at > 1 && all[at].priority > all[at - 1].priority; at--)
            vector_swap(&all[at], &all[at - 1]);
    while (all[state->targets.count - 1].priority == PRIORITY_NONE)
        target_free(state, &all[--state->targets.count]);
}

void choose_targets(struct pmu_state *state, const struct sample_context *ctx)
{
    const struct request *request = ctx->request;
    vector_each(target, &state->targets)
        target->priority = PRIORITY_NONE;
    text_assign(&add_target(state, TARGET_SYSTEM, (struct key){0}, PRIORITY_OPENED)->label, "all");

    choose_named(state, ctx);
    vector_each(pid, &request->focus)
        if (!vector_search(&ctx->collect->filter->pids, pid, compare_ints))
            add_process(state, table_find_id(sample_latest(ctx, &process_spec), (uint64_t)*pid),
                        PRIORITY_OPENED);
    const struct row *opened =
        request->cgroup ? table_find_id(sample_latest(ctx, &cgroup_spec), request->cgroup) : NULL;
    add_cgroup(state, opened, PRIORITY_OPENED);
    if (state->demand.processes || state->demand.cgroups)
        choose_busiest(state, ctx, opened);
    sort_by_priority(state);
}
