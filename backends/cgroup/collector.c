/*
 * The cgroup back end: it decides which cgroups to read in each sample.
 *
 * A cgroup is read if one of its processes ran, or if its counters had changed at the last read. An
 * idle cgroup is read once in each idle period. While cgroups are shown or printed, the CPU, I/O
 * and task counts of idle cgroups are also checked in every sample. That catches processes that are
 * hidden, or too short-lived for hwtop to see.
 */
#include <unistd.h>

#include "backends/cgroup/controllers.h"
#include "backends/cgroup/hierarchy_status.h"
#include "backends/cgroup/oom.h"
#include "backends/cgroup/restarts.h"
#include "backends/cgroup/runtimes/containers.h"
#include "backends/cgroup/shm.h"
#include "backends/cgroup/traffic.h"
#include "backends/common/round_robin.h"
#include "backends/disk/columns.h"
#include "backends/process/columns.h"
#include "model/value.h"

#define IDLE_PERIOD_WHILE_SHOWN (10 * SECOND)
#define IDLE_PERIOD (50 * SECOND)
#define SCAN_PERIOD_WHILE_SHOWN (2 * SECOND)
#define SCAN_PERIOD_PER_CGROUP (20 * MILLISECOND)
#define LIMITS_PERIOD (3 * SECOND)
/*
 * In a cgroup with at most this many processes, a process that was moved in is found as soon as the
 * cgroup's counters change.
 */
#define SMALL_CGROUP 64
#define MANY_TASKS 512
#define FREEZER_CHECKS_PER_SAMPLE 8

struct state {
    struct tree tree;
    struct membership membership;
    struct containers containers;
    struct traffic traffic;
    struct restarts restarts;
    size_t next_freezer_check; /* an index in tree.all */
    struct round_robin idle_schedule;
    int64_t scanned_ns;
    double oom_kills;
    bool shm_denied;
};

static void open_cgroups(void *memory, const struct sysroot *root)
{
    tree_open(&((struct state *)memory)->tree, root);
}

static void close_cgroups(void *memory)
{
    struct state *state = memory;
    restarts_free(&state->restarts);
    traffic_free(&state->traffic);
    containers_free(&state->containers, &state->tree);
    membership_free(&state->membership);
    tree_free(&state->tree);
}

struct read_context {
    struct state *state;
    const struct sample_context *ctx;
    bool shown;
    bool after_oom_kill; /* the machine had an OOM kill, and any cgroup may have counted it */
    int64_t cpu_count, deadline_ns;
};

static const int activity_columns[] = {CGROUP_CPU, CGROUP_READ, CGROUP_WRITE, CGROUP_READS,
                                       CGROUP_WRITES};

/*
 * Whether to list the processes of a cgroup whose counters have changed. Listing a large cgroup is
 * costly, so that needs a change that no known process explains, and waits for a full read.
 */
static bool may_have_new_member(const struct cgroup *cgroup, bool full_read)
{
    bool is_small = cgroup->processes <= SMALL_CGROUP;
    bool unexplained = !cgroup->had_activity; /* no known process ran */
    return unexplained ? is_small || full_read : is_small && full_read;
}

/*
 * To list a cgroup's processes, version 1 visits and sorts all their threads, in each hierarchy. So
 * with many threads, only a change that no known process explains is looked into at once.
 */
static bool must_postpone_listing(const struct cgroup *cgroup, bool moved, int64_t now_ns)
{
    return MAX(row_number(cgroup->row, CGROUP_TASKS), cgroup->processes) > MANY_TASKS &&
           (!moved || cgroup->had_activity) &&
           now_ns - cgroup->members_listed_ns < IDLE_PERIOD - IDLE_PERIOD_WHILE_SHOWN;
}

/* Few cgroups have I/O limits, and they take four files in version 1. So I/O must come first. */
static void read_io_limits_if_used(const struct read_context *reader, struct cgroup *cgroup,
                                   bool full_read)
{
    uint64_t io = (uint64_t)cgroup->io[0] + (uint64_t)cgroup->io[1] + cgroup->process_io[0] +
                  cgroup->process_io[1] + row_counter(cgroup->row, CGROUP_IO_PRESSURE);
    bool is_used = cgroup->read_ns && io != cgroup->io_at_limits;
    bool is_due = full_read || !cgroup->has_read_io_limits;
    if (!is_due && reader->ctx->root->live)
        return;
    cgroup->io_at_limits = io;
    if (is_used || !reader->ctx->root->live) {
        read_io_limits(&reader->state->tree, cgroup);
        cgroup->has_read_io_limits = true;
    }
}

static bool is_frozen(const struct cgroup *cgroup)
{
    return row_number(cgroup->row, CGROUP_FROZEN) != 0;
}

static void read_cgroup(const struct read_context *reader, struct cgroup *cgroup, bool scheduled)
{
    struct tree *tree = &reader->state->tree;
    const struct snapshot *snapshot = reader->ctx->snapshot;
    bool full_read = scheduled || !cgroup->read_ns ||
                     snapshot->time_ns - cgroup->limits_read_ns >= LIMITS_PERIOD;
    if (full_read || cgroup->members_may_differ || !reader->ctx->root->live)
        tree_check(tree, cgroup);

    bool first = !cgroup->read_ns, moved = read_activity(tree, cgroup);
    read_usage(tree, cgroup);
    if (full_read || first || !reader->ctx->root->live) {
        read_limits(tree, cgroup, reader->cpu_count);
        cgroup->limits_read_ns = snapshot->time_ns;
    }
    read_io_limits_if_used(reader, cgroup, full_read);
    if (full_read || !moved || is_frozen(cgroup))
        read_frozen(tree, cgroup, false);
    bool may_have_gained =
        first ? cgroup->created_while_running : moved && may_have_new_member(cgroup, full_read);
    bool lists = reader->ctx->root->own_pids && !reader->ctx->collect->targets_only &&
                 (may_have_gained || scheduled) &&
                 (first || !must_postpone_listing(cgroup, moved, snapshot->time_ns));
    if (lists)
        membership_queue_moved(&reader->state->membership, tree, cgroup);
    if (lists || (first && reader->shown))
        cgroup->members_listed_ns = snapshot->time_ns;

    set_activity(tree, cgroup);
    /*
     * The counters changed at an unknown time since the last check. A rate over one interval would
     * be too high.
     */
    if (moved && !first && !cgroup->had_activity &&
        cgroup->checked_in_sample + 1 < snapshot->sequence)
        array_each(column, activity_columns)
            cgroup_set(cgroup, *column, NO_VALUE);
    cgroup->idle_at_last_read =
        !first && !moved && !cgroup->had_activity && !cgroup->counters_moved;
    cgroup->counters_moved = moved && !first;
    cgroup->read_this_sample = true;
    cgroup->read_ns = snapshot->time_ns;
    cgroup->checked_in_sample = snapshot->sequence;
}

/* Works on a copy, so that read_cgroup still sees the change afterwards. */
static bool counters_have_moved(const struct tree *tree, struct cgroup *cgroup, uint64_t sequence)
{
    struct cgroup copy = *cgroup;
    if (read_activity(tree, &copy))
        return true;
    cgroup->checked_in_sample = sequence;
    return false;
}

static bool is_due(const struct read_context *reader, struct cgroup *cgroup)
{
    const struct sample_context *ctx = reader->ctx;
    if (cgroup->had_activity || cgroup->counters_moved || reader->after_oom_kill ||
        !ctx->root->real_procfs)
        return true;
    return reader->shown &&
           counters_have_moved(&reader->state->tree, cgroup, ctx->snapshot->sequence);
}

/*
 * Since Linux 6.1, version 1's freezer stops and resumes a sleeping task without running it. So no
 * activity shows that, and idle cgroups take turns to be checked.
 */
static void check_idle_freezers(struct state *state)
{
    struct tree *tree = &state->tree;
    if (tree->hierarchies.of[FREEZER] == tree->hierarchies.of[UNIFIED])
        return;
    for (size_t step = 0, checks = 0; step < tree->all.count && checks < FREEZER_CHECKS_PER_SAMPLE;
         step++) {
        struct cgroup *cgroup = tree->all.items[state->next_freezer_check++ % tree->all.count];
        if (cgroup->read_this_sample || !cgroup->processes || !cgroup->parent ||
            !cgroup_directory(tree, cgroup, tree->hierarchies.of[FREEZER]))
            continue;
        read_frozen(tree, cgroup, true);
        checks++;
    }
}

static void read_due(const struct read_context *reader)
{
    struct state *state = reader->state;
    round_robin_advance(&state->idle_schedule, reader->ctx->snapshot->interval_ns,
                        reader->shown ? IDLE_PERIOD_WHILE_SHOWN : IDLE_PERIOD);
    vector_each(each, &state->tree.all) {
        struct cgroup *cgroup = *each;
        bool scheduled = round_robin_due(&state->idle_schedule, (uint32_t)cgroup->id);
        cgroup->read_this_sample = false;
        if (cgroup->read_ns ? scheduled || is_due(reader, cgroup)
                            : monotonic_ns() < reader->deadline_ns)
            read_cgroup(reader, cgroup, scheduled);
        else if (is_frozen(cgroup))
            read_frozen(&state->tree, cgroup, false);
        cgroup->had_activity = cgroup->members_may_differ = false;
    }
    check_idle_freezers(state);
}

static void update_placements(const struct read_context *reader)
{
    struct state *state = reader->state;
    membership_read_queue(&state->membership, &state->tree, reader->ctx->root, reader->deadline_ns);
    if (state->membership.changed)
        membership_count(&state->membership, &state->tree);
}

/* A figure that the kernel is too old to give for the machine is missing for each cgroup too. */
static void copy_old_kernel_reason(struct table *table, int first, int last,
                                   const struct snapshot *snapshot, const char *system_column)
{
    const struct missing_reason *reason =
        field_missing_reason(snapshot, schema_field(snapshot->schema, "system", system_column));
    if (reason && reason->code == REASON_OLD_KERNEL)
        table_copy_reason(table, first, last, reason);
}

static void set_old_kernel_reasons(const struct hierarchies *hierarchies,
                                   const struct sample_context *ctx, struct table *table)
{
    copy_old_kernel_reason(table, CGROUP_CPU_PRESSURE, CGROUP_IO_PRESSURE, ctx->snapshot,
                           "cpu_pressure_percent");
    copy_old_kernel_reason(table, CGROUP_OOM_KILLS, CGROUP_OOM_KILLS, ctx->snapshot, "oom_kills");
    if (hierarchies->of[PIDS] < 0 && ctx->root->kernel.rhel < 7)
        table_set_old_kernel(table, CGROUP_TASKS, &ctx->root->kernel, LINUX(4, 3),
                             "the pids controller");
}

static void set_missing_reasons(const struct state *state, const struct sample_context *ctx,
                                struct table *table)
{
    const struct hierarchies *hierarchies = &state->tree.hierarchies;
    const struct kernel_release *kernel = &ctx->root->kernel;
    struct reason reason;
    if (explain_no_cgroups(hierarchies, kernel, &reason))
        table_set_reason(table, WHOLE_TABLE, WHOLE_TABLE, &reason);
    else if (kernel_is_before(kernel, LINUX(4, 20)))
        set_old_kernel_reasons(hierarchies, ctx, table);
    if (hierarchies->count && explain_no_pressure(hierarchies, kernel, &reason))
        table_set_reason(table, CGROUP_CPU_PRESSURE, CGROUP_IO_PRESSURE, &reason);
    table_set_reason(table, CGROUP_CONTAINER, CGROUP_CONTAINER, state->containers.reason);
    if (state->shm_denied)
        table_set_reason(table, CGROUP_SHM, CGROUP_SHM_SIZE, process_denied_reason());
    table_copy_reason(table, CGROUP_READ, CGROUP_WRITE,
                      table_reason(sample_latest(ctx, &process_spec), PROCESS_READ));
}

/* A container's first process is often an init that runs as root, and starts the user's program. */
static void set_owner(struct cgroup *cgroup, const struct table *processes)
{
    int pid =
        cgroup->oldest_unprivileged.pid ? cgroup->oldest_unprivileged.pid : cgroup->oldest.pid;
    const struct row *process =
        pid && is_container(cgroup) ? table_find_id(processes, (uint64_t)pid) : NULL;
    struct text *owner = process ? row_text(process, PROCESS_USER) : NULL;
    if (!text_equal(owner, row_text(cgroup->row, CGROUP_OWNER)))
        row_set_text(row_edit(&cgroup->row), CGROUP_OWNER, owner);
}

/* Returns whether every cgroup has been read. */
static bool fill_cgroups(struct state *state, struct table *table)
{
    bool complete = !state->membership.queue.count;
    vector_each(each, &state->tree.by_id) {
        struct cgroup *cgroup = *each;
        complete &= cgroup->read_ns != 0;
        cgroup_set(cgroup, CGROUP_PROCESSES,
                   state->membership.queue.count && !state->containers.initial_scan_done
                       ? NO_VALUE
                       : cgroup->processes);
        cgroup_set(cgroup, CGROUP_START, cgroup->oldest.pid ? cgroup->oldest.start_ns : NO_VALUE);
        if (cgroup->read_this_sample || !row_has(cgroup->row, CGROUP_OWNER))
            set_owner(cgroup, state->membership.processes);
        table_share_next(table, cgroup->row);
    }
    return complete;
}

static void fill_peaks(const struct tree *tree, struct sample_context *ctx)
{
    if (!sample_wants(ctx, &cgroup_peak_spec)) {
        sample_drop(ctx, &cgroup_peak_spec);
        return;
    }
    struct table *table = sample_begin(ctx, &cgroup_peak_spec);
    const struct table *earlier = sample_earlier(ctx, &cgroup_peak_spec);
    vector_each(each, &tree->by_id) {
        const struct cgroup *cgroup = *each;
        struct row *row = table_find(earlier, cgroup->row->key);
        int64_t peak = cgroup->read_this_sample || (!earlier && cgroup->read_ns)
                           ? read_memory_peak(tree, cgroup)
                           : NO_VALUE;
        if (peak != NO_VALUE && !(row && row_number(row, PEAK_CHARGED) == peak))
            row_set(table_add(table, cgroup->row->key), PEAK_CHARGED, peak);
        else if (row)
            table_share(table, row);
    }
}

static void fill_members(struct state *state, struct sample_context *ctx)
{
    if (!state->membership.changed && !state->containers.names_changed &&
        sample_latest(ctx, &member_spec))
        return;
    struct table *table = sample_begin(ctx, &member_spec);
    membership_fill(&state->membership, ctx->root, table);
    table_set_reason(table, MEMBER_CONTAINER, MEMBER_CONTAINER, state->containers.reason);
    table_set_old_kernel(table, MEMBER_INNER_PID, &ctx->root->kernel, LINUX(4, 1),
                         "finding a process's pid inside its container");
    state->containers.names_changed = false;
}

/*
 * Finds the container that hwtop runs in. Inside a cgroup namespace, that container is the top of
 * the tree and has no name.
 */
static const struct cgroup *own_container(const struct state *state, const struct sysroot *root)
{
    const struct member *self = root->live ? membership_find(&state->membership, getpid()) : NULL;
    const struct cgroup *cgroup = self && self->placement ? self->placement->main : NULL;
    const struct cgroup *named = enclosing_container(cgroup);
    return named ? named : state->tree.top_is_container ? cgroup : NULL;
}

static void fill_system(const struct state *state, struct sample_context *ctx)
{
    static const int copied[][2] = {{OWN_CGROUP, CGROUP_PATH},
                                    {OWN_CPU, CGROUP_CPU},
                                    {OWN_CPU_LIMIT, CGROUP_CPU_LIMIT},
                                    {OWN_MEMORY, CGROUP_MEMORY},
                                    {OWN_MEMORY_LIMIT, CGROUP_MEMORY_LIMIT}};
    struct table *table = sample_begin(ctx, &own_container_spec);
    struct row *row = table_add(table, (struct key){0});
    const struct cgroup *own = own_container(state, ctx->root);
    table->time_ns = sample_latest(ctx, &cgroup_spec)->time_ns;
    if (state->containers.initial_scan_done)
        row_set(row, CONTAINER_COUNT, state->containers.running);
    for (size_t i = 0; own && i < COUNT_OF(copied); i++)
        row_copy_cell(row, copied[i][0], own->row, copied[i][1]);
}

static void sample_cgroups(void *memory, struct sample_context *ctx)
{
    struct state *state = memory;
    struct tree *tree = &state->tree;
    struct read_context reader = {
        state,
        ctx,
        sample_wants(ctx, &cgroup_spec),
        .cpu_count = (int64_t)system_value(ctx->snapshot, "cpu_count").number,
        .deadline_ns = monotonic_ns() + ctx->budget_ns,
    };
    double oom_kills = system_value(ctx->snapshot, "oom_kills").number;
    reader.after_oom_kill = oom_kills > state->oom_kills;
    state->oom_kills = oom_kills;
    tree->disks = sample_latest(ctx, &disk_spec);
    tree->initial_scan_done = state->containers.initial_scan_done;

    int64_t scan_period_ns =
        MAX(SCAN_PERIOD_WHILE_SHOWN, (int64_t)tree->all.count * SCAN_PERIOD_PER_CGROUP);
    if (sample_due(ctx, &state->scanned_ns,
                   !ctx->root->real_procfs || reader.after_oom_kill ? 0
                   : reader.shown ? MIN(scan_period_ns, IDLE_PERIOD)
                                  : IDLE_PERIOD))
        tree_scan(tree);
    membership_update(&state->membership, sample_latest(ctx, &process_spec), !ctx->root->own_pids);
    if (ctx->in_parents_cgroups)
        membership_note_with_parents(&state->membership, ctx->in_parents_cgroups);
    update_placements(&reader);

    struct table *table = sample_begin(ctx, &cgroup_spec);
    read_due(&reader);
    if (state->membership.queue.count)
        update_placements(&reader);
    propagate_in_tree(tree);
    containers_update(&state->containers, tree, ctx, reader.deadline_ns);
    state->shm_denied = measure_containers_shm(tree, ctx);
    report_oom_kills(tree, &state->membership, ctx);
    restarts_update(&state->restarts, tree, state->containers.names_changed, ctx);
    containers_release_gone(tree);
    tree_prune(tree);

    state->containers.initial_scan_done |= fill_cgroups(state, table);
    set_missing_reasons(state, ctx, table);
    fill_peaks(tree, ctx);
    fill_members(state, ctx);
    fill_system(state, ctx);
    traffic_update(&state->traffic, tree, &state->membership, ctx);
}

const struct backend cgroup_backend = {
    .tables = {&cgroup_spec, &member_spec, &traffic_spec, &cgroup_peak_spec, &own_container_spec,
               &restart_spec},
    .min_period_ns = SECOND,
    .state_size = sizeof(struct state),
    .open = open_cgroups,
    .sample = sample_cgroups,
    .close = close_cgroups,
};
