#include "backends/process/discovery.h"

#include "util/parse.h"

/*
 * /proc is still listed from time to time, because a process can appear without a new pid: for
 * example, when hidepid stops hiding it.
 */
#define LISTING_PERIOD_PER_PROCESS (10 * MILLISECOND)

void discovery_open(struct discovery *discovery)
{
    *discovery = (struct discovery){.loadavg = KEPT_FILE("proc/loadavg")};
}

void discovery_close(struct discovery *discovery)
{
    file_close(&discovery->loadavg.fd);
    buffer_free(&discovery->text);
}

static uint64_t read_last_pid(struct discovery *discovery, const struct sysroot *root)
{
    uint64_t pid = 0;
    sysroot_reread(root, &discovery->loadavg, &discovery->text);
    const char *field = strrchr(discovery->text.bytes, ' ');
    return field && scan_u64(&field, &pid) ? pid : 0;
}

static uint64_t forks_since_boot(const struct snapshot *snapshot)
{
    const struct field *forks = schema_field(snapshot->schema, "system", "forks_per_second");
    const struct row *system = table_find_id(snapshot->now[forks->slot], 0);
    return system ? row_counter(system, forks->index) : 0;
}

static int list_range(uint64_t after, uint64_t last, int_vector *pids)
{
    pids->count = 0;
    for (uint64_t pid = after + 1; pid <= last; pid++)
        vector_push(pids, (int)pid);
    return 0;
}

int discover(struct discovery *discovery, const struct sample_context *ctx, size_t known,
             int_vector *pids)
{
    if (!ctx->root->live || !ctx->root->own_pids)
        return directory_numbers(ctx->root->proc, ".", "", pids);

    if (ctx->collect->targets_only && !ctx->collect->job) {
        vector_copy(pids, &ctx->collect->filter->pids);
        pids->count = ctx->snapshot->sequence && !discovery->missed_some ? 0 : pids->count;
        return 0;
    }

    /* Try the previous range again: a pid is assigned before its process appears in /proc. */
    uint64_t from = discovery->last_pid_before, middle = discovery->last_pid;
    uint64_t to = read_last_pid(discovery, ctx->root), forks = forks_since_boot(ctx->snapshot);
    /* With more forks than new pids, the pids have wrapped, or a program has chosen its pid. */
    bool explained = !discovery->missed_some && from && from <= middle && middle <= to && forks &&
                     forks - discovery->forks <= to - from;
    discovery->last_pid_before = middle ? middle : to;
    discovery->last_pid = to;
    discovery->forks = forks;

    uint64_t subreaper = (uint64_t)ctx->collect->filter->ancestor;
    if (ctx->collect->targets_only) /* no process of the job is older than the subreaper */
        return !discovery->missed_some && (!from || (from <= middle && middle <= to))
                   ? list_range(from ? from : subreaper - 1, from ? to : subreaper, pids)
                   : directory_numbers(ctx->root->proc, ".", "", pids);

    int64_t period = MIN((int64_t)known * LISTING_PERIOD_PER_PROCESS, MAX_LISTING_PERIOD);
    if (sample_due(ctx, &discovery->listed_ns, explained && to - from < 2 * known ? period : 0))
        return directory_numbers(ctx->root->proc, ".", "", pids);
    return list_range(from, to, pids);
}
