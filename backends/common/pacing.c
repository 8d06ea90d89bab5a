#include "backends/common/pacing.h"

#define CHEAP_READ (20 * MILLISECOND)
#define PERIOD_FACTOR 80
#define MAX_PERIOD (30 * SECOND)

bool pacing_begin(struct pacing *pacing, const struct sample_context *ctx)
{
    if (!sample_due(ctx, &pacing->read_ns, pacing->period_ns))
        return false;
    pacing->began_cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    return true;
}

void pacing_end(struct pacing *pacing, bool is_baseline)
{
    int64_t spent_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - pacing->began_cpu_ns;
    bool is_costly = spent_ns >= CHEAP_READ;
    pacing->period_ns = is_costly && pacing->was_costly && !is_baseline
                            ? MIN(spent_ns * PERIOD_FACTOR, MAX_PERIOD)
                            : 0;
    pacing->was_costly = is_costly;
}

bool pacing_follow_focus(struct pacing *pacing, const struct sample_context *ctx)
{
    uint64_t hash = ctx->request->all_threads ? 2 : 1;
    vector_each(pid, &ctx->request->focus)
        hash += hash_bytes(pid, sizeof *pid);
    bool is_new = hash != pacing->focus_hash;
    pacing->focus_hash = hash;
    if (is_new || !ctx->collect->has_screen)
        pacing->period_ns = 0;
    return is_new;
}

void pacing_explain(const struct pacing *pacing, const struct sample_context *ctx,
                    struct table *table)
{
    int64_t interval_ns = ctx->request->interval_ns;
    int64_t samples = (pacing->period_ns + interval_ns / 2) / interval_ns;
    if (!ctx->collect->has_screen || samples <= 1)
        return;
    char note[SENTENCE_SIZE];
    FORMAT(note, "read every %.0f s, to save CPU time", to_seconds(samples * interval_ns));
    table_prepend_reason(table, REASON_LIMIT, note);
}
