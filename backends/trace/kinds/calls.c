/* syscalls, latency:CALL and size:CALL */
#include "backends/trace/stats.h"
#include "backends/trace/syscall_names.h"

static bool start_calls(struct tracer *tracer, const struct trace_scope *scope)
{
    /*
     * The entry program is attached last. Otherwise a call's return could be missed, and the call
     * would be timed until the next call returns.
     */
    static const char *const programs[] = {"forget_thread", "follow_exec", "leave_call",
                                           "enter_call", NULL};
    if (!trace_bpf_open(tracer, "calls", programs))
        return false;
    if (tracer->trace.kind != TRACE_SYSCALLS) {
        struct trace_settings *settings = &tracer->bpf->settings;
        settings->mode = tracer->trace.kind == TRACE_SIZE ? SIZE_ONE_CALL : TIME_ONE_CALL;
        settings->call = syscall_number(tracer->trace.subject);
        trace_bpf_shrink_stats(tracer->bpf);
    }
    return trace_bpf_load(tracer, scope) && trace_bpf_attach(tracer, programs);
}

static void collect_calls(struct tracer *tracer, struct trace_output *output)
{
    struct stats_batch batch = {0};
    stats_batch_take(&batch, tracer->bpf);
    tracer->events += add_histograms(output, &tracer->trace, &batch, NULL);
    for (size_t i = 0; tracer->trace.kind == TRACE_SYSCALLS && i < batch.keys.count; i++) {
        const struct stats_key *key = &batch.keys.items[i];
        char number[NUMBER_SIZE];
        const char *call = syscall_name(number, (uint32_t)key->subject);
        for (enum trace_table table = SYSCALLS; table <= SYSCALLS_BY_NAME; table++)
            add_calls(output->tables[table], &key->owner, call, &batch.values.items[i]);
        tracer->events += batch.values.items[i].count;
    }
    stats_batch_free(&batch);
}

const struct tracer_ops calls_ops = {.start = start_calls, .collect = collect_calls};
