/* function:NAME. fentry is tried before kprobes, because it is cheaper and misses no return. */
#include <unistd.h>

#include "backends/trace/libbpf.h"
#include "backends/trace/stats.h"

static bool open_functions(struct tracer *tracer, const char *const *programs)
{
    if (!trace_bpf_open(tracer, "functions", programs))
        return false;
    tracer->bpf->settings.includes_idle = true; /* interrupts often run in the idle task */
    return true;
}

static bool attach_fentry(struct tracer *tracer, const struct trace_scope *scope)
{
    static const char *const programs[] = {"fentry_leave", "fentry_enter", NULL};
    if (!open_functions(tracer, programs))
        return false;
    for (const char *const *program = programs; *program; program++)
        if (libbpf.bpf_program__set_attach_target(trace_bpf_program(tracer->bpf, *program), 0,
                                                  tracer->trace.subject) < 0)
            return tracer_fail(tracer, REASON_UNSUPPORTED, "BTF does not describe the function");
    return trace_bpf_load(tracer, scope) && trace_bpf_attach(tracer, programs);
}

static bool attach_kprobes(struct tracer *tracer, const struct trace_scope *scope)
{
    static const char *const programs[] = {"kprobe_leave", "kprobe_enter", NULL};
    if (!open_functions(tracer, programs) || !trace_bpf_load(tracer, scope))
        return false;
    for (const char *const *program = programs; *program; program++) {
        struct bpf_link *link = libbpf.bpf_program__attach_kprobe(
            trace_bpf_program(tracer->bpf, *program), program == programs, tracer->trace.subject);
        if (!trace_bpf_keep_link(tracer, link))
            return false;
    }
    return true;
}

static bool start_function(struct tracer *tracer, const struct trace_scope *scope)
{
    if (attach_fentry(tracer, scope))
        return true;
    struct reason fentry = tracer->note;
    /* Without this PMU, libbpf would use tracefs, where a probe stays after a crash. */
    if (access("/sys/bus/event_source/devices/kprobe", F_OK) < 0)
        return tracer_fail(tracer, REASON_UNSUPPORTED,
                           "the kernel refuses fentry on %s (%s) and has no kprobes; use a kernel "
                           "that allows fentry or has CONFIG_KPROBE_EVENTS, or try latency:CALL",
                           tracer->trace.subject, fentry.sentence);
    tracer_caveat(
        tracer,
        "traced by kprobes, which miss returns when many threads are in the function at once");
    if (attach_kprobes(tracer, scope))
        return true;
    struct reason kprobe = tracer->note;
    FORMAT(
        tracer->note.sentence,
        "the kernel refuses both fentry (%s) and a kprobe (%s) on %s; try a function that calls it",
        fentry.sentence, kprobe.sentence, tracer->trace.subject);
    return false;
}

static void collect_function(struct tracer *tracer, struct trace_output *output)
{
    struct stats_batch batch = {0};
    stats_batch_take(&batch, tracer->bpf);
    tracer->events += add_histograms(output, &tracer->trace, &batch, NULL);
    for (size_t i = 0; i < batch.keys.count; i++)
        if (!batch.keys.items[i].bucket)
            add_calls(output->tables[KERNEL_FUNCTIONS], &batch.keys.items[i].owner,
                      tracer->trace.subject, &batch.values.items[i]);
    stats_batch_free(&batch);
}

const struct tracer_ops function_ops = {.start = start_function, .collect = collect_function};
