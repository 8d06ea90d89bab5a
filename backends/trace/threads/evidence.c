#include "backends/trace/threads/evidence.h"

#include "backends/process/columns.h"
#include "backends/trace/threads/columns.h"
#include "findings/findings.h"

/* Evidence earns a 500th of the time that passes, which is 0.2% of a CPU, and saves up to this. */
#define TIME_SHARE 500
#define MOST_SAVED (1500 * MILLISECOND)
/* This part is left for jobs and for memory limits. */
#define RESERVE SECOND
#define MAX_KEPT_PROCESSES 64
#define MAX_KEPT_BYTES ((size_t)2 << 20)
#define SHORTEST_LIFETIME (300 * SECOND)

int64_t evidence_choose(struct evidence *evidence, const struct sample_context *ctx,
                        suspect_vector *suspects)
{
    int64_t saved_ns = MOST_SAVED - MAX(evidence->repaid_ns - monotonic_ns(), 0) / TIME_SHARE;
    if (saved_ns > 0)
        triggers_check(&evidence->triggers, ctx, saved_ns < RESERVE, suspects);
    return saved_ns;
}

static void forget(struct evidence *evidence, size_t index)
{
    table_unref(evidence->kept.items[index].threads);
    vector_remove(&evidence->kept, index);
}

/* Makes room by dropping the oldest stacks. */
static void add_kept(struct evidence *evidence, struct kept_process added)
{
    size_t bytes = added.bytes, count = 1;
    for (size_t i = evidence->kept.count; i--;) {
        const struct kept_process *kept = &evidence->kept.items[i];
        bool is_replaced = key_equal(kept->suspect.process, added.suspect.process);
        if (is_replaced && !added.suspect.finding.id)
            added.suspect.finding = kept->suspect.finding;
        if (is_replaced || ++count > MAX_KEPT_PROCESSES || (bytes += kept->bytes) > MAX_KEPT_BYTES)
            forget(evidence, i);
    }
    vector_push(&evidence->kept, added);
}

void evidence_keep(struct evidence *evidence, const struct sample_context *ctx,
                   struct suspect suspect, const struct process_stacks *stacks, int64_t read_ns)
{
    int64_t uptime_ns = ctx->uptime_ns - MAX(ctx->snapshot->time_ns - read_ns, 0);
    struct kept_process kept = {suspect, table_new(&thread_stack_spec, read_ns, uptime_ns)};
    evidence->repaid_ns = MAX(evidence->repaid_ns, monotonic_ns()) + stacks->cpu_ns * TIME_SHARE;
    vector_each(thread, &stacks->threads) {
        size_t bytes = thread->stack ? strlen(thread->stack) : 0;
        if (kept.bytes + bytes > MAX_KEPT_BYTES)
            continue;
        struct row *row = thread_stack_row(ctx, suspect.process, stacks, thread);
        row_set(row, THREAD_STACK_KEPT, uptime_ns);
        table_take(kept.threads, row);
        kept.bytes += bytes;
    }
    if (kept.bytes)
        add_kept(evidence, kept);
    else
        table_unref(kept.threads);
}

bool evidence_expire(struct evidence *evidence, const struct sample_context *ctx)
{
    size_t count = evidence->kept.count;
    for (size_t i = count; i--;) {
        const struct kept_process *kept = &evidence->kept.items[i];
        if (!table_find(sample_latest(ctx, &process_spec), kept->suspect.process) ||
            (ctx->snapshot->time_ns - kept->threads->time_ns > SHORTEST_LIFETIME &&
             !table_find(sample_latest(ctx, &finding_spec), kept->suspect.finding)))
            forget(evidence, i);
    }
    return evidence->kept.count < count;
}

void evidence_free(struct evidence *evidence)
{
    while (evidence->kept.count)
        forget(evidence, evidence->kept.count - 1);
    vector_free(&evidence->kept);
    triggers_free(&evidence->triggers);
}
