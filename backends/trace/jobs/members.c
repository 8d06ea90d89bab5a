#include "backends/trace/jobs/members.h"

#include "backends/common/process_memory.h"
#include "query/cgroup_match.h"
#include "query/stack_groups.h"

#define MAX_DEPTH 16
#define THROTTLED_PERCENT 10

struct child {
    uint64_t parent;
    const struct row *process;
};

/* The main processes of one job have the same `job`. */
struct main_process {
    uint64_t job;
    const struct row *process;
    int rank;
};

struct grouping {
    const struct sample_context *ctx;
    const struct table *processes;
    const struct seen_roles *roles;
    VECTOR(struct child) children; /* by parent */
    VECTOR(struct main_process) mains;
    member_vector *members;
    size_t left_out;
};

// NOLINTBEGIN(bugprone-macro-parentheses): `name` is a name being declared
#define each_child(name, grouping, row)                                               \
    for (const struct child *name =                                                   \
             (grouping)->children.items +                                             \
             vector_lower_bound(&(grouping)->children, &(row)->key.id, compare_u64s); \
         name < (grouping)->children.items + (grouping)->children.count &&            \
         name->parent == (row)->key.id;                                               \
         name++)
// NOLINTEND(bugprone-macro-parentheses)

static int pid_of(const struct row *process)
{
    return (int)process->key.id;
}

static void index_children(struct grouping *grouping)
{
    vector_reserve(&grouping->children, grouping->processes->rows.count + 1);
    vector_each(process, &grouping->processes->rows)
        if (!process_has_ended(*process) && !row_number(*process, PROCESS_KERNEL_THREAD))
            vector_push(&grouping->children,
                        (struct child){row_counter(*process, PROCESS_PPID), *process});
    vector_sort(&grouping->children, compare_u64s);
}

/* Whether the launcher started this very process. Its descendants have the same rank. */
static bool is_rank_root(const struct grouping *grouping, const struct row *process)
{
    const struct row *launch = rank_row(grouping->ctx, process);
    return launch && row_number(launch, LAUNCH_LAUNCHER) == row_number(process, PROCESS_PPID);
}

// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it
static bool starts_ranks(const struct grouping *grouping, const struct row *process, int depth)
{
    each_child(child, grouping,
               process) if (is_rank_root(grouping, child->process) ||
                            (depth < MAX_DEPTH &&
                             starts_ranks(grouping, child->process, depth + 1))) return true;
    return false;
}

/* A wrapper is small and idle. A helper that a rank has started may be busy, but is smaller. */
static bool is_wrapper_of(const struct row *outer, const struct row *inner)
{
    if (runs_python(inner) && !runs_python(outer))
        return true;
    return row_number(inner, PROCESS_CPU) > row_number(outer, PROCESS_CPU) &&
           row_number(inner, PROCESS_RSS) > row_number(outer, PROCESS_RSS);
}

/* A rank can start with a wrapper, such as a shell or `conda run`. */
// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it
static const struct row *main_below(const struct grouping *grouping, const struct row *process,
                                    int depth)
{
    const struct row *found = process;
    each_child(child, grouping, process)
    {
        if (depth == MAX_DEPTH || is_worker_of(child->process, process))
            continue;
        const struct row *other = main_below(grouping, child->process, depth + 1);
        if (is_wrapper_of(found, other))
            found = other;
    }
    return found;
}

static bool is_main(const struct grouping *grouping, const struct row *process)
{
    vector_each(primary, &grouping->mains)
        if (primary->process == process)
            return true;
    return false;
}

static void add_main(struct grouping *grouping, struct main_process primary)
{
    if (!is_main(grouping, primary.process))
        vector_push(&grouping->mains, primary);
}

static bool has_rank_0(const struct grouping *grouping, uint64_t job)
{
    vector_each(primary, &grouping->mains)
        if (primary->job == job && primary->rank == 0)
            return true;
    return false;
}

/* Lightning's rank 0 has no variable: it starts the other ranks as copies of itself. */
static void add_launchers_that_are_rank_0(struct grouping *grouping)
{
    for (size_t i = 0, count = grouping->mains.count; i < count; i++) {
        struct main_process primary = grouping->mains.items[i];
        const struct row *parent =
            table_find_id(grouping->processes, row_counter(primary.process, PROCESS_PPID));
        if (primary.rank == 1 && parent && is_worker_of(primary.process, parent) &&
            !rank_row(grouping->ctx, parent) && !has_rank_0(grouping, primary.job))
            add_main(grouping, (struct main_process){primary.job, parent, 0});
    }
}

static void add_ranks(struct grouping *grouping)
{
    const struct table *launches = sample_latest(grouping->ctx, &process_launch_spec);
    for (size_t i = 0; i < table_size(launches); i++) {
        const struct row *launch = launches->rows.items[i];
        const struct row *root = table_find(grouping->processes, launch->key);
        if (!root || process_has_ended(root) || !is_rank_root(grouping, root) ||
            starts_ranks(grouping, root, 0))
            continue;
        uint64_t parts[] = {row_counter(launch, LAUNCH_LAUNCHER),
                            row_counter(launch, LAUNCH_WORLD_SIZE),
                            hash_string(row_string(launch, LAUNCH_ID))};
        add_main(grouping, (struct main_process){hash_bytes(parts, sizeof parts),
                                                 main_below(grouping, root, 0),
                                                 (int)row_number(launch, LAUNCH_RANK)});
    }
    add_launchers_that_are_rank_0(grouping);
}

static void add_suspect(struct grouping *grouping, const struct row *process)
{
    uint64_t job = process->key.id;
    bool is_launcher = ints_contain(&grouping->roles->launchers, pid_of(process));
    if (is_main(grouping, process) || rank_row(grouping->ctx, process) ||
        starts_ranks(grouping, process, 0))
        return;
    if (!is_launcher || ints_contain(&grouping->roles->peers, pid_of(process)))
        add_main(grouping, (struct main_process){job, process, NO_RANK});
    each_child(child, grouping, process) if (is_launcher && is_worker_of(child->process, process))
        add_main(grouping, (struct main_process){job, child->process, NO_RANK});
}

static struct value process_value(const struct snapshot *snapshot, const struct row *process,
                                  const char *name)
{
    const struct relation *processes = schema_relation(snapshot->schema, "processes");
    return field_value(snapshot, relation_field(processes, name),
                       row_pair_find_id(snapshot, processes->slot, process->key.id));
}

static bool is_throttled(const struct snapshot *snapshot, const struct row *process)
{
    const char *path = text_or(process_value(snapshot, process, "cgroup").text, NULL);
    const struct field *throttled = schema_field(snapshot->schema, "cgroups", "throttled_percent");
    return value_or(field_value(snapshot, throttled, cgroup_at(snapshot, path)), 0) >=
           THROTTLED_PERCENT;
}

static void add_member(struct grouping *grouping, const struct row *process, struct member member)
{
    const struct snapshot *snapshot = grouping->ctx->snapshot;
    if (grouping->members->count == MAX_MEMBERS) {
        grouping->left_out++;
        return;
    }
    member.key = process->key;
    member.holds_card = holds_card(grouping->ctx, process);
    member.is_throttled = is_throttled(snapshot, process);
    member.may_queue_for_gil = may_queue_for_gil(
        process, (value_or(process_value(snapshot, process, "cpu_percent"), 0) +
                  value_or(process_value(snapshot, process, "cpu_wait_percent"), 0)) /
                     100);
    vector_push(grouping->members, member);
}

/* Adds the workers below a process, and returns how long all its descendants wanted a CPU. */
// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it
static uint64_t add_workers(struct grouping *grouping, const struct row *process,
                            const struct member *model, int depth)
{
    uint64_t cpu_ns = row_counter(process, PROCESS_EXITED_CPU);
    each_child(child, grouping, process)
    {
        if (depth == MAX_DEPTH || is_main(grouping, child->process))
            continue;
        bool is_worker = model && is_worker_of(child->process, process);
        if (is_worker) {
            struct member worker = *model;
            worker.is_child_of_owner = depth == 0;
            add_member(grouping, child->process, worker);
        }
        cpu_ns += runnable_ns(child->process) +
                  add_workers(grouping, child->process, is_worker ? model : NULL, depth + 1);
    }
    return cpu_ns;
}

static void add_job(struct grouping *grouping, const struct main_process *mains, size_t count)
{
    member_vector *members = grouping->members;
    for (const struct main_process *primary = mains; primary < mains + count; primary++) {
        size_t first = members->count;
        struct member model = {.job_pid = pid_of(mains->process), .rank = primary->rank};
        add_member(grouping, primary->process, model);
        model.owner_pid = pid_of(primary->process);
        uint64_t descendants_ns = add_workers(grouping, primary->process, &model, 0);
        for (size_t i = first; i < members->count; i++) {
            members->items[i].workers = (int)(members->count - first - 1);
            members->items[i].descendants_ns = i == first ? descendants_ns : 0;
        }
    }
}

/* A job is watched whole if the filter keeps any of its main processes. */
static bool is_wanted(const struct grouping *grouping, const struct compiled_filter *filter,
                      const struct main_process *mains, size_t count)
{
    const struct sample_context *ctx = grouping->ctx;
    bool is_kept = false;
    for (const struct main_process *primary = mains; primary < mains + count; primary++) {
        if (process_is_outside_test(ctx->root, pid_of(primary->process)))
            return false;
        is_kept |= filter_match(filter, row_pair_find_id(ctx->snapshot, filter->relation->slot,
                                                         primary->process->key.id));
    }
    return is_kept;
}

static int compare_mains(const void *a, const void *b)
{
    const struct main_process *first = a, *second = b;
    return first->job != second->job ? COMPARE(first->job, second->job)
                                     : key_compare(first->process->key, second->process->key);
}

static void add_jobs(struct grouping *grouping)
{
    const struct sample_context *ctx = grouping->ctx;
    struct compiled_filter filter;
    filter_compile(&filter, ctx->collect->filter, ctx->snapshot,
                   schema_relation(ctx->snapshot->schema, "processes"));
    vector_sort(&grouping->mains, compare_mains);
    for (size_t first = 0, end = 0; first < grouping->mains.count; first = end) {
        const struct main_process *mains = &grouping->mains.items[first];
        while (end < grouping->mains.count && grouping->mains.items[end].job == mains->job)
            end++;
        if (is_wanted(grouping, &filter, mains, end - first))
            add_job(grouping, mains, end - first);
    }
    compiled_filter_free(&filter);
}

bool has_ranks(const struct sample_context *ctx)
{
    const struct table *launches = sample_latest(ctx, &process_launch_spec);
    for (size_t i = 0; i < table_size(launches); i++)
        if (row_has(launches->rows.items[i], LAUNCH_RANK))
            return true;
    return false;
}

size_t members_find(member_vector *members, const struct sample_context *ctx,
                    const struct suspects *suspects, const struct seen_roles *roles)
{
    struct grouping grouping = {ctx, sample_latest(ctx, &process_spec), roles, .members = members};
    members->count = 0;
    index_children(&grouping);
    add_ranks(&grouping);
    vector_each(key, &suspects->keys)
        add_suspect(&grouping, table_find(grouping.processes, *key));
    add_jobs(&grouping);
    vector_sort(members, compare_u64s);
    vector_free(&grouping.children);
    vector_free(&grouping.mains);
    return grouping.left_out;
}
