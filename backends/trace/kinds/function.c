/* function:NAME. fentry is cheaper and misses no return, so kprobes are the second choice. */
#include <unistd.h>

#include "backends/trace/stats.h"

static bool open_functions(struct tracer *tracer, const char *const *parts)
{
    if (!program_open(tracer, "functions", parts))
        return false;
    tracer->program->settings.takes_idle = true; /* interrupts run in its time */
    return true;
}

/* Returns 0 or errno, as the next does. */
static int attach_trampolines(struct tracer *tracer, const struct quarry *quarry)
{
    static const char *const parts[] = {"fentry_leave", "fentry_enter", NULL};
    if (!open_functions(tracer, parts))
        return ENOEXEC;
    for (const char *const *part = parts; *part; part++)
        if (lib.bpf_program__set_attach_target(program_part(tracer->program, *part), 0,
                                               tracer->trace.subject) < 0)
            return ESRCH;
    return program_load(tracer, quarry) && program_attach(tracer, parts) ? 0
                                                                         : tracer->program->error;
}

static int attach_kprobes(struct tracer *tracer, const struct quarry *quarry)
{
    static const char *const parts[] = {"kprobe_leave", "kprobe_enter", NULL};
    if (!open_functions(tracer, parts) || !program_load(tracer, quarry))
        return tracer->program->error;
    for (const char *const *part = parts; *part; part++) {
        struct bpf_link *link = lib.bpf_program__attach_kprobe(
            program_part(tracer->program, *part), part == parts, tracer->trace.subject);
        if (!link)
            return errno;
        vector_push(&tracer->program->links, link);
    }
    return 0;
}

static bool start_function(struct tracer *tracer, const struct quarry *quarry)
{
    char fentry[128];
    int error = attach_trampolines(tracer, quarry);
    if (!error)
        return true;
    FORMAT(fentry, "%s", error == ESRCH ? "its BTF does not describe it" : strerror(error));
    /* Without this PMU libbpf would use tracefs, where a probe outlives a crash. */
    if (access("/sys/bus/event_source/devices/kprobe", F_OK) < 0)
        return tracer_fail(tracer,
                           "the kernel refuses fentry on %s (%s) and has no kprobes; use a kernel "
                           "that allows fentry or has CONFIG_KPROBE_EVENTS, or try latency:CALL",
                           tracer->trace.subject, fentry);
    error = attach_kprobes(tracer, quarry);
    if (error)
        return tracer_fail(tracer,
                           "the kernel refuses both fentry (%s) and a kprobe (%s) on %s; try a "
                           "function that calls it",
                           fentry, strerror(error), tracer->trace.subject);
    tracer_note(tracer, "by kprobes, which miss returns when many calls are in it at once");
    return true;
}

static void collect_function(struct tracer *tracer, struct harvest *harvest)
{
    struct tallies tallies = {0};
    tallies_take(&tallies, tracer->program);
    tracer->events += add_histograms(harvest, &tracer->trace, &tallies, NULL);
    for (size_t i = 0; i < tallies.keys.count; i++)
        if (!tallies.keys.items[i].bucket)
            add_calls(harvest->tables[KERNEL_FUNCTIONS], &tallies.keys.items[i].who,
                      tracer->trace.subject, &tallies.sums.items[i]);
    tallies_free(&tallies);
}

const struct method function_method = {.start = start_function, .collect = collect_function};
