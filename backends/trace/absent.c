/* In a build without tracing, every trace says so. */
#include "backends/trace/tracer.h"

const char *tracing_obstacle(const struct sysroot *root, const char **fix)
{
    *fix = "build it with clang, libbpf, libelf and libdw at hand, and -Dtracing=enabled";
    return "this hwtop was built without tracing";
}

bool trace_is_possible(const struct sysroot *root, const struct trace *trace,
                       struct buffer *problem)
{
    const char *fix, *cause = tracing_obstacle(root, &fix);
    buffer_printf(problem, "%s; %s", cause, fix);
    return false;
}

bool trace_subject_exists(const struct trace *trace, struct buffer *problem)
{
    return true;
}

void visit_syscalls(subject_visitor *visit, void *context)
{
}

void visit_kernel_functions(subject_visitor *visit, void *context)
{
}

void tracer_start(struct tracer *tracer, const struct trace_scope *scope)
{
    trace_is_possible(scope->root, &tracer->trace, &tracer->note);
}

void tracer_stop(struct tracer *tracer)
{
}

void tracers_collect(struct tracer *tracers, size_t count, struct trace_output *output)
{
}

void tracer_follow(struct tracer *tracer, const struct trace_scope *scope)
{
}
