/* disk. Kernel threads issue most requests, so this trace always covers the whole machine. */
#include "backends/trace/stats.h"

static bool start_disk(struct tracer *tracer, const struct trace_scope *scope)
{
    static const char *const programs[] = {"complete_request", "issue_request", NULL};
    return trace_bpf_open(tracer, "disk", programs) &&
           trace_bpf_load(tracer, &(struct trace_scope){scope->root}) &&
           trace_bpf_attach(tracer, programs);
}

static const char *name_requests(char out[TRACE_NAME_SIZE], const struct trace *trace,
                                 const struct stats_key *key)
{
    static const char *const operations[] = {"read", "write", "flush", "discard"};
    return format_into(out, TRACE_NAME_SIZE, "%s %s", key->owner.name.bytes,
                       key->subject < COUNT_OF(operations) ? operations[key->subject] : "other");
}

static void collect_disk(struct tracer *tracer, struct trace_output *output)
{
    struct stats_batch batch = {0};
    stats_batch_take(&batch, tracer->bpf);
    tracer->events += add_histograms(output, &tracer->trace, &batch, name_requests);
    stats_batch_free(&batch);
}

const struct tracer_ops disk_ops = {.start = start_disk, .collect = collect_disk};
