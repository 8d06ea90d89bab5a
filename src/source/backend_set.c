#include "source/backend_set.h"

/* How long a sample waits for any one read that can hang. */
#define CALL_TIMEOUT (100 * MILLISECOND)

struct source {
    const struct backend *backend;
    struct slot_set slots;
    bool on_request;
    void *state; /* NULL while it is closed */
    int64_t ran_ns;
};

struct backend_set {
    const struct sysroot *root;
    const struct schema *schema;
    const struct collect_config *collect;
    struct timed_calls *timed_calls;
    VECTOR(struct source) all;
    int64_t halfway_ns;
    struct request request; /* with the tables that those asked for need */
};

struct backend_set *backend_set_new(const struct sysroot *root, const struct schema *schema,
                                    const struct collect_config *collect)
{
    struct backend_set *sources = xcalloc(1, sizeof *sources);
    *sources = (struct backend_set){root, schema, collect, timed_calls_new(CALL_TIMEOUT)};
    for (size_t i = 0; i < backend_count; i++) {
        struct source source = {backends[i], .on_request = backends[i]->tables[0] != NULL};
        array_each(spec, backends[i]->tables) {
            if (!*spec)
                continue;
            slots_add(&source.slots, schema_slot(schema, (*spec)->name));
            source.on_request &= (*spec)->on_request;
        }
        vector_push(&sources->all, source);
    }
    return sources;
}

static void close_source(struct source *source)
{
    if (source->state && source->backend->close)
        source->backend->close(source->state);
    free(source->state);
    source->state = NULL;
}

void backend_set_free(struct backend_set *sources)
{
    if (!sources)
        return;
    vector_each(source, &sources->all)
        close_source(source);
    vector_free(&sources->all);
    timed_calls_free(sources->timed_calls);
    request_free(&sources->request);
    free(sources);
}

static void run_source(struct source *source, struct sample_context *ctx)
{
    const struct backend *backend = source->backend;
    bool wanted = !source->on_request || slots_overlap(&source->slots, &ctx->request->slots);
    if (wanted && !source->state) {
        source->state = xcalloc(1, MAX(backend->state_size, 1));
        if (backend->open)
            backend->open(source->state, ctx->root);
    }
    if (wanted)
        backend->sample(source->state, ctx);
    else
        close_source(source);

    slots_each(slot, &source->slots) {
        if (!wanted)
            snapshot_drop(ctx->snapshot, slot);
        else if (ctx->snapshot->now[slot])
            table_seal(ctx->snapshot->now[slot]);
    }
}

static struct sample_context new_pass(struct backend_set *sources, const struct snapshot *earlier,
                                      const struct request *request)
{
    request_copy(&sources->request, request);
    slots_add_all(&sources->request.slots, sources->collect->slots);
    slots_each(slot, &sources->request.slots) {
        const char *needed = sources->schema->specs.items[slot]->needs;
        if (needed)
            slots_add(&sources->request.slots, schema_slot(sources->schema, needed));
    }
    timed_calls_set_budget(sources->timed_calls, MAX(request->interval_ns / 4, CALL_TIMEOUT));
    struct snapshot *snapshot = earlier ? snapshot_copy(earlier) : snapshot_new(sources->schema);
    snapshot->asked = sources->request.slots;
    return (struct sample_context){
        .root = sources->root,
        .timed_calls = sources->timed_calls,
        .collect = sources->collect,
        .request = &sources->request,
        .snapshot = snapshot,
        .uptime_ns = sysroot_uptime_ns(sources->root),
    };
}

struct snapshot *backend_set_sample(struct backend_set *sources, const struct snapshot *earlier,
                                    const struct request *request, int64_t budget_ns)
{
    struct sample_context ctx = new_pass(sources, earlier, request);
    struct snapshot *snapshot = ctx.snapshot;
    char boot_id[64];
    ctx.budget_ns = budget_ns;
    if (!earlier) /* no interval has begun */
        timed_calls_set_budget(sources->timed_calls, MAX(budget_ns, CALL_TIMEOUT));
    snapshot->wall_ns = clock_ns(CLOCK_REALTIME);
    snapshot->time_ns = monotonic_ns();
    if (earlier) {
        snapshot->sequence++;
        snapshot->interval_ns = snapshot->time_ns - earlier->time_ns;
    } else if (file_read_line(ctx.root->proc, "sys/kernel/random/boot_id", boot_id,
                              sizeof boot_id)) {
        snapshot->boot_id = text_from(boot_id);
    }
    bool all_run = !sources->collect->targets_only || snapshot->sequence < 2 ||
                   job_is_over(sources->collect->job, snapshot);
    vector_each(source, &sources->all)
        if (all_run || sample_due(&ctx, &source->ran_ns, source->backend->min_period_ns))
            run_source(source, &ctx);
    sources->halfway_ns = ctx.wants_mid_interval ? monotonic_ns() + request->interval_ns / 2 : 0;
    return snapshot;
}

int64_t backend_set_mid_interval_ns(const struct backend_set *sources)
{
    return sources->halfway_ns;
}

void backend_set_mid_interval(struct backend_set *sources)
{
    vector_each(source, &sources->all)
        if (source->state && source->backend->mid_interval)
            source->backend->mid_interval(source->state);
    sources->halfway_ns = 0;
}

struct snapshot *backend_set_add_detail(struct backend_set *sources, const struct snapshot *sample,
                                        const struct request *request)
{
    struct sample_context ctx = new_pass(sources, sample, request);
    vector_each(source, &sources->all)
        if (source->on_request && (!source->state || source->backend->follows_focus))
            run_source(source, &ctx);
        else if (source->state && source->backend->prepare)
            source->backend->prepare(source->state, &ctx);
    return ctx.snapshot;
}
