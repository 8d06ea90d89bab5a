/* What is counted: the machine, what is opened or named, and the busiest while a column shows. */
#include <errno.h>
#include <unistd.h>

#include "backends/cgroup/columns.h"
#include "backends/pmu/internal.h"
#include "backends/process/columns.h"
#include "query/view.h"

#define BUSIEST_FEW 8

void target_free(const struct counting *counting, struct target *target)
{
    for (size_t i = 0; i < group_count(counting); i++)
        meter_close(&target->meters[i]);
    free(target->meters);
    free(target->granted);
    text_unref(target->label);
    text_unref(target->name);
}

static struct target *find_target(const struct counting *counting, enum reach reach, struct key key)
{
    vector_each(target, &counting->targets)
        if (target->reach == reach && key_equal(target->key, key))
            return target;
    return NULL;
}

static struct target *stake(struct counting *counting, enum reach reach, struct key key,
                            enum claim claim)
{
    struct target *target = find_target(counting, reach, key);
    if (!target) {
        target = vector_push(&counting->targets, (struct target){reach, key});
        target->meters = xcalloc(group_count(counting), sizeof *target->meters);
        target->granted = xcalloc(group_count(counting), sizeof *target->granted);
    }
    target->claim = MAX(target->claim, claim);
    return target;
}

static void stake_process(struct counting *counting, const struct row *row, enum claim claim)
{
    char pid[NUMBER_SIZE];
    if (!row || process_is_gone(row) ||
        (process_has_ended(row) && row_number(row, PROCESS_THREADS) < 2))
        return;
    struct target *target = stake(counting, PROCESS, row->key, claim);
    text_assign(&target->label, FORMAT(pid, "%d", (int)row->key.id));
    text_assign(&target->name, row_string(row, PROCESS_NAME));
    target->threads = (size_t)MAX(row_number(row, PROCESS_THREADS), 1);
}

static void stake_cgroup(struct counting *counting, const struct row *row, enum claim claim)
{
    if (!row)
        return;
    struct target *target = stake(counting, CGROUP, row->key, claim);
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

/* Those already counted get a head start: each change of places costs an interval's figures. */
static void stake_busiest(struct counting *counting, const struct snapshot *snapshot,
                          enum reach reach, const struct filter *filter)
{
    const struct field *cpu =
        schema_field(snapshot->schema, reach == PROCESS ? "processes" : "cgroups", "cpu_percent");
    VECTOR(struct candidate) candidates = {0};
    struct view view = {0};
    view_build(&view, snapshot, &(struct query){cpu->relation, filter});
    vector_each(record, &view.records) {
        const struct row *row = record->now;
        const struct target *held = find_target(counting, reach, row->key);
        double percent = field_value(snapshot, cpu, *record).number;
        if (held ? held->claim == UNCLAIMED : percent > 0)
            vector_push(&candidates,
                        (struct candidate){row, reach == CGROUP && row_has(row, CGROUP_CONTAINER),
                                           held ? 2 * percent + 1 : percent});
    }
    vector_sort(&candidates, compare_candidates);
    for (size_t i = 0; i < MIN(candidates.count, BUSIEST_FEW); i++)
        (reach == PROCESS ? stake_process : stake_cgroup)(counting, candidates.items[i].row, BUSY);
    vector_free(&candidates);
    view_free(&view);
}

static void choose_busiest(struct counting *counting, const struct sample_context *ctx,
                           const struct row *opened)
{
    struct filter filter = {0};
    filter_copy(&filter, ctx->collect->filter);
    filter_set(&filter.within, opened ? row_string(opened, CGROUP_PATH) : NULL);
    if (counting->demand.cgroups)
        stake_busiest(counting, ctx->snapshot, CGROUP, &filter);

    /* Other users' processes would only take the places of those that can be counted. */
    bool denied = machine_meter(counting, GROUP_IPC)->error == EACCES ||
                  machine_meter(counting, GROUP_FAULTS)->error == EACCES;
    if (denied && !filter_picks_users(&filter)) {
        filter.by_user = true;
        filter.uid = geteuid();
    }
    if (counting->demand.processes)
        stake_busiest(counting, ctx->snapshot, PROCESS, &filter);
    filter_free(&filter);
}

static void choose_named(struct counting *counting, const struct sample_context *ctx)
{
    const struct filter *filter = ctx->collect->filter;
    path_vector paths = {0};
    vector_each(pid, &filter->pids)
        stake_process(counting, table_find_id(sample_latest(ctx, &process_spec), (uint64_t)*pid),
                      NAMED);
    const struct row *keeper = filter->ancestor ? table_find_id(sample_latest(ctx, &process_spec),
                                                                (uint64_t)filter->ancestor)
                                                : NULL;
    if (keeper) {
        struct target *job = stake(counting, PROCESS, keeper->key, NAMED);
        text_assign(&job->label, "all");
        job->threads = 1;
        job->is_job = true;
    }
    vector_each(scope, &filter->scopes)
        cgroup_match(ctx->snapshot, scope, NOW, &paths);
    vector_each(path, &paths)
        stake_cgroup(counting, cgroup_at(ctx->snapshot, (*path)->bytes).now, NAMED);
    vector_free(&paths);
}

/* Keeps the order within a claim, so that the same targets stay inside the budget. */
static void order_by_claim(struct counting *counting)
{
    struct target *all = counting->targets.items;
    for (size_t i = 1; i < counting->targets.count; i++)
        for (size_t at = i; at > 1 && all[at].claim > all[at - 1].claim; at--)
            vector_swap(&all[at], &all[at - 1]);
    while (all[counting->targets.count - 1].claim == UNCLAIMED)
        target_free(counting, &all[--counting->targets.count]);
}

void choose_targets(struct counting *counting, const struct sample_context *ctx)
{
    const struct request *request = ctx->request;
    vector_each(target, &counting->targets)
        target->claim = UNCLAIMED;
    text_assign(&stake(counting, MACHINE, (struct key){0}, OPENED)->label, "all");

    choose_named(counting, ctx);
    vector_each(pid, &request->focus)
        if (!vector_search(&ctx->collect->filter->pids, pid, compare_ints))
            stake_process(counting,
                          table_find_id(sample_latest(ctx, &process_spec), (uint64_t)*pid), OPENED);
    const struct row *opened =
        request->cgroup ? table_find_id(sample_latest(ctx, &cgroup_spec), request->cgroup) : NULL;
    stake_cgroup(counting, opened, OPENED);
    if (counting->demand.processes || counting->demand.cgroups)
        choose_busiest(counting, ctx, opened);
    order_by_claim(counting);
}
