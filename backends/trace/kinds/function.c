/* function:NAME. fentry is cheaper and misses no return, so kprobes are the second choice. */
#include <unistd.h>

#include "backends/trace/stats.h"

static bool open_functions(struct tracer *tracer, const char *const *programs)
{
    if (!trace_bpf_open(tracer, "functions", programs))
        return false;
    tracer->bpf->settings.includes_idle = true; /* interrupts run in its time */
    return true;
}

/* Returns 0 or errno, as the next does. */
static int attach_fentry(struct tracer *tracer, const struct trace_scope *scope)
{
    static const char *const programs[] = {"fentry_leave", "fentry_enter", NULL};
    if (!open_functions(tracer, programs))
        return ENOEXEC;
    for (const char *const *program = programs; *program; program++)
        if (lib.bpf_program__set_attach_target(trace_bpf_program(tracer->bpf, *program), 0,
                                               tracer->trace.subject) < 0)
            return ESRCH;
    return trace_bpf_load(tracer, scope) && trace_bpf_attach(tracer, programs) ? 0
                                                                               : tracer->bpf->error;
}

static int attach_kprobes(struct tracer *tracer, const struct trace_scope *scope)
{
    static const char *const programs[] = {"kprobe_leave", "kprobe_enter", NULL};
    if (!open_functions(tracer, programs) || !trace_bpf_load(tracer, scope))
        return tracer->bpf->error;
    for (const char *const *program = programs; *program; program++) {
        struct bpf_link *link = lib.bpf_program__attach_kprobe(
            trace_bpf_program(tracer->bpf, *program), program == programs, tracer->trace.subject);
        if (!link)
            return errno;
        vector_push(&tracer->bpf->links, link);
    }
    return 0;
}

static bool start_function(struct tracer *tracer, const struct trace_scope *scope)
{
    char fentry[128];
    int error = attach_fentry(tracer, scope);
    if (!error)
        return true;
    FORMAT(fentry, "%s", error == ESRCH ? "its BTF does not describe it" : strerror(error));
    /* Without this PMU libbpf would use tracefs, where a probe outlives a crash. */
    if (access("/sys/bus/event_source/devices/kprobe", F_OK) < 0)
        return tracer_fail(tracer,
                           "the kernel refuses fentry on %s (%s) and has no kprobes; use a kernel "
                           "that allows fentry or has CONFIG_KPROBE_EVENTS, or try latency:CALL",
                           tracer->trace.subject, fentry);
    error = attach_kprobes(tracer, scope);
    if (error)
        return tracer_fail(tracer,
                           "the kernel refuses both fentry (%s) and a kprobe (%s) on %s; try a "
                           "function that calls it",
                           fentry, strerror(error), tracer->trace.subject);
    tracer_note(tracer, "by kprobes, which miss returns when many calls are in it at once");
    return true;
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
