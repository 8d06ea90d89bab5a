/* Fills the tables `remote_mounts` and `mount_waiters`. */
#include "backends/cgroup/columns.h"
#include "backends/process/columns.h"
#include "backends/remote/mounts.h"

/* mountstats takes about 3 KiB for each mount. A larger file than this is read less often. */
#define BYTES_PER_SECOND (256 << 10)
#define TARGET_PERIOD (30 * SECOND)
#define TROUBLED_TARGET_PERIOD (5 * SECOND)

struct state {
    remote_mount_vector mounts;
    struct discovery discovery;
    struct waiters waiters;
    int64_t read_ns, targets_read_ns, waiters_read_ns;
    int64_t least_period_ns;
};

static void open_mounts(void *memory, const struct sysroot *root)
{
    ((struct state *)memory)->discovery.mountinfo = -1;
}

static void close_mounts(void *memory)
{
    struct state *state = memory;
    vector_each(mount, &state->mounts)
        remote_mount_free(mount);
    vector_free(&state->mounts);
    vector_free(&state->discovery.host_devices);
    file_close(&state->discovery.mountinfo);
    waiters_free(&state->waiters);
}

/* FUSE answers statvfs itself, with a size of 0, for a user who may not use the mount. */
static void update_probe(struct remote_mount *mount, const struct sample_context *ctx)
{
    const struct schema *schema = ctx->snapshot->schema;
    const struct field *stale = schema_field(schema, "filesystems", "stale");
    const struct field *size = schema_field(schema, "filesystems", "size_bytes");
    const struct table *table = ctx->snapshot->now[stale->slot];
    const struct row *row = table_find_id(table, mount->device);
    struct probe *probe = &mount->probe;
    if (!row || !row_number(row, stale->index))
        *probe = (struct probe){row && row_has(row, size->index)};
    else if (probe->read_ns != table->time_ns)
        *probe = (struct probe){true, probe->late_readings + 1, table->time_ns};
}

/* Each FUSE mount has a program of its own. */
static void set_server_id(struct remote_mount *mount, const remote_mount_vector *mounts)
{
    const struct remote_mount *first = mount->kind == REMOTE_NFS ? mounts->items : mount;
    while (first->kind != mount->kind || !row_cell_equal(first->row, mount->row, REMOTE_SERVER))
        first++;
    row_set_counter(row_edit(&mount->row), REMOTE_SERVER_ID, first->device);
}

static void read_mounts(struct state *state, const struct sample_context *ctx, struct table *table)
{
    bool is_troubled = false;
    vector_each(mount, &state->mounts) {
        update_probe(mount, ctx);
        set_server_id(mount, &state->mounts);
        is_troubled |= mount->kind == REMOTE_LUSTRE && mount->asked_ns;
    }
    size_t bytes = read_nfs_mounts(&state->mounts, ctx, table);
    state->least_period_ns = (int64_t)bytes * SECOND / BYTES_PER_SECOND;
    bool checks_targets = sample_due(ctx, &state->targets_read_ns,
                                     is_troubled ? TROUBLED_TARGET_PERIOD : TARGET_PERIOD);
    vector_each(mount, &state->mounts) {
        if (mount->kind == REMOTE_FUSE)
            read_fuse_mount(mount, ctx, table);
        else if (mount->kind == REMOTE_LUSTRE)
            read_lustre_mount(mount, ctx, table, checks_targets);
    }
}

/* A request that was sent just before the reading is no silence yet. */
static void set_silence(struct row *row, const struct remote_mount *mount, int64_t now_ns)
{
    if (mount->asked_ns && mount->asked_ns < now_ns)
        row_set(row, REMOTE_SILENT, (now_ns - mount->asked_ns) / MILLISECOND);
    else
        row_unset(row, REMOTE_SILENT);
}

static void add_waiter(const struct sample_context *ctx, struct table *table,
                       const struct waiter *waiter, const struct remote_mount *mount)
{
    const struct row *process = table_find(sample_latest(ctx, &process_spec), waiter->process);
    const struct row *member = table_find(sample_latest(ctx, &member_spec), waiter->process);
    if (!process)
        return;
    struct row *row = row_new(&mount_waiter_spec, waiter->process);
    row_set_counter(row, WAITER_PID, waiter->process.id);
    row_set(row, WAITER_TID, waiter->tid);
    row_copy_cell(row, WAITER_USER, process, PROCESS_USER);
    row_copy_cell(row, WAITER_TITLE, process, PROCESS_TITLE);
    row_set_text(row, WAITER_CONTAINER, member ? row_text(member, MEMBER_CONTAINER) : NULL);
    row_set_string(row, WAITER_TYPE, remote_kind_name(mount->kind));
    row_set_text(row, WAITER_POINT, waiter->point);
    row_set_text(row, WAITER_FUNCTION, waiter->function);
    row_copy_cell(row, WAITER_SERVER, mount->row, REMOTE_SERVER);
    row_copy_cell(row, WAITER_SERVER_ID, mount->row, REMOTE_SERVER_ID);
    row_copy_cell(row, WAITER_SILENT, mount->row, REMOTE_SILENT);
    sample_take_row(ctx, table, row);
}

static void sample_mounts(void *memory, struct sample_context *ctx)
{
    struct state *state = memory;
    const struct table *latest = sample_latest(ctx, &remote_mount_spec);
    discover_mounts(&state->discovery, &state->mounts, ctx);
    if (latest && !latest->rows.count && !state->mounts.count)
        return;
    int64_t period_ns = sample_wants(ctx, &remote_mount_spec) ? 0 : SECOND;
    if (!sample_due(ctx, &state->read_ns, MAX(period_ns, state->least_period_ns)))
        return;

    struct table *table = sample_begin(ctx, &remote_mount_spec);
    struct table *waiters = sample_begin(ctx, &mount_waiter_spec);
    read_mounts(state, ctx, table);
    if (sample_due(ctx, &state->waiters_read_ns, SECOND))
        find_waiters(&state->waiters, &state->mounts, ctx);

    vector_each(mount, &state->mounts) {
        set_silence(row_edit(&mount->row), mount, table->time_ns);
        row_unset(mount->row, REMOTE_WAITERS);
    }
    vector_each(waiter, &state->waiters.all) {
        struct remote_mount *mount = find_mount(&state->mounts, waiter->device);
        if (!mount || !(row_has(mount->row, REMOTE_SILENT) || is_slow(mount, table->time_ns) ||
                        ctx->collect->requested_only))
            continue;
        row_add(mount->row, REMOTE_WAITERS, 1);
        add_waiter(ctx, waiters, waiter, mount);
    }
    vector_each(mount, &state->mounts)
        sample_take_row(ctx, table, row_ref(mount->row));
}

/* It runs before `filesystems`, so that a reply to that table's statvfs call is seen after it. */
const struct backend remote_mount_backend = {
    .tables = {&remote_mount_spec, &mount_waiter_spec},
    .min_period_ns = SECOND,
    .state_size = sizeof(struct state),
    .open = open_mounts,
    .sample = sample_mounts,
    .close = close_mounts,
};
