/* Replaces the tracer in a build without tracing. Every trace fails, and says why. */
#include "backends/trace/tracer.h"

#include "packaging/parts/left_out.h"

bool bpf_is_possible(const struct sysroot *root, struct reason *reason)
{
    reason_set(reason, REASON_UNSUPPORTED, "%s", WITHOUT_TRACING);
    return false;
}

bool profile_is_possible(const struct sysroot *root, struct reason *reason)
{
    return bpf_is_possible(root, reason);
}

bool trace_is_possible(const struct sysroot *root, const struct trace *trace,
                       struct buffer *problem)
{
    buffer_add_string(problem, WITHOUT_TRACING);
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
    bpf_is_possible(scope->root, &tracer->note);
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
