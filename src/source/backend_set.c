#include "source/backend_set.h"

/* How long a sample waits for any one read that can hang. */
#define CALL_TIMEOUT (100 * MILLISECOND)

struct entry {
    const struct backend *backend;
    struct slot_set slots;
    bool on_request;
    void *state; /* NULL while the back end is closed */
    int64_t ran_ns;
};

struct backend_set {
    const struct sysroot *root;
    const struct schema *schema;
    const struct collect_config *collect;
    struct timed_calls *timed_calls;
    VECTOR(struct entry) entries;
    int64_t mid_interval_ns;
    struct request request; /* the caller's, plus the tables that its tables need */
};

struct backend_set *backend_set_new(const struct sysroot *root, const struct schema *schema,
                                    const struct collect_config *collect)
{
    struct backend_set *set = xcalloc(1, sizeof *set);
    *set = (struct backend_set){root, schema, collect, timed_calls_new(CALL_TIMEOUT)};
    for (size_t i = 0; i < backend_count; i++) {
        struct entry entry = {backends[i], .on_request = backends[i]->tables[0] != NULL};
        array_each(spec, backends[i]->tables) {
            if (!*spec)
                continue;
            slots_add(&entry.slots, schema_slot(schema, (*spec)->name));
            entry.on_request &= (*spec)->on_request;
        }
        vector_push(&set->entries, entry);
    }
    return set;
}

static void close_backend(struct entry *entry)
{
    if (entry->state && entry->backend->close)
        entry->backend->close(entry->state);
    free(entry->state);
    entry->state = NULL;
}

void backend_set_free(struct backend_set *set)
{
    if (!set)
        return;
    vector_each(entry, &set->entries)
        close_backend(entry);
    vector_free(&set->entries);
    timed_calls_free(set->timed_calls);
    request_free(&set->request);
    free(set);
}

static void run_backend(struct entry *entry, struct sample_context *ctx)
{
    const struct backend *backend = entry->backend;
    bool wanted = !entry->on_request || backend->runs_unasked ||
                  slots_overlap(&entry->slots, &ctx->request->slots);
    if (wanted && !entry->state) {
        entry->state = xcalloc(1, MAX(backend->state_size, 1));
        if (backend->open)
            backend->open(entry->state, ctx->root);
    }
    if (wanted)
        backend->sample(entry->state, ctx);
    else
        close_backend(entry);

    slots_each(slot, &entry->slots) {
        if (!wanted)
            snapshot_drop(ctx->snapshot, slot);
        else if (ctx->snapshot->now[slot])
            table_seal(ctx->snapshot->now[slot]);
    }
}

static struct sample_context new_context(struct backend_set *set, const struct snapshot *earlier,
                                         const struct request *request)
{
    request_copy(&set->request, request);
    slots_add_all(&set->request.slots, set->collect->slots);
    slots_each(slot, &set->request.slots) {
        const char *needed = set->schema->specs.items[slot]->needs;
        if (needed)
            slots_add(&set->request.slots, schema_slot(set->schema, needed));
    }
    timed_calls_set_budget(set->timed_calls, MAX(request->interval_ns / 4, CALL_TIMEOUT));
    struct snapshot *snapshot = earlier ? snapshot_copy(earlier) : snapshot_new(set->schema);
    snapshot->asked = set->request.slots;
    return (struct sample_context){
        .root = set->root,
        .timed_calls = set->timed_calls,
        .collect = set->collect,
        .request = &set->request,
        .snapshot = snapshot,
        .uptime_ns = sysroot_uptime_ns(set->root),
    };
}

static bool is_left_out(const struct backend_set *set, const struct entry *entry)
{
    return set->collect->requested_only && entry->backend->min_period_ns &&
           !slots_overlap(&entry->slots, &set->request.slots);
}

struct snapshot *backend_set_sample(struct backend_set *set, const struct snapshot *earlier,
                                    const struct request *request, int64_t budget_ns)
{
    struct sample_context ctx = new_context(set, earlier, request);
    struct snapshot *snapshot = ctx.snapshot;
    char boot_id[64];
    ctx.budget_ns = budget_ns;
    if (!earlier) /* the first sample has no interval to limit its waits */
        timed_calls_set_budget(set->timed_calls, MAX(budget_ns, CALL_TIMEOUT));
    snapshot->wall_ns = clock_ns(CLOCK_REALTIME);
    snapshot->time_ns = monotonic_ns();
    if (earlier) {
        snapshot->sequence++;
        snapshot->interval_ns = snapshot->time_ns - earlier->time_ns;
    } else if (file_read_first_line(ctx.root->proc, "sys/kernel/random/boot_id", boot_id,
                                    sizeof boot_id) == 0) {
        snapshot->boot_id = text_from(boot_id);
    }
    bool all_run = !set->collect->targets_only || snapshot->sequence < 2 ||
                   job_is_over(set->collect->job, snapshot);
    vector_each(entry, &set->entries)
        if (!is_left_out(set, entry) &&
            (all_run || sample_due(&ctx, &entry->ran_ns, entry->backend->min_period_ns)))
            run_backend(entry, &ctx);
    set->mid_interval_ns = ctx.wants_mid_interval ? monotonic_ns() + request->interval_ns / 2 : 0;
    return snapshot;
}

int64_t backend_set_mid_interval_ns(const struct backend_set *set)
{
    return set->mid_interval_ns;
}

void backend_set_mid_interval(struct backend_set *set)
{
    vector_each(entry, &set->entries)
        if (entry->state && entry->backend->mid_interval)
            entry->backend->mid_interval(entry->state);
    set->mid_interval_ns = 0;
}

struct snapshot *backend_set_add_detail(struct backend_set *set, const struct snapshot *sample,
                                        const struct request *request)
{
    struct sample_context ctx = new_context(set, sample, request);
    vector_each(entry, &set->entries)
        if (entry->on_request && (!entry->state || entry->backend->follows_focus))
            run_backend(entry, &ctx);
        else if (entry->state && entry->backend->prepare)
            entry->backend->prepare(entry->state, &ctx);
    return ctx.snapshot;
}
