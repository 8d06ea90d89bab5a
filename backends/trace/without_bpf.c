/*
 * Replaces all that calls libbpf in a build without BPF. bpf_is_possible is false there, so no
 * tracer gets a BPF object: the profile works without one, and no other kind starts.
 */
#include "backends/trace/bpf_object.h"

const struct tracer_ops calls_ops, files_ops, disk_ops, pthread_ops, function_ops, offcpu_ops;

bool load_libbpf(void)
{
    return false;
}

void visit_kernel_functions(subject_visitor *visit, void *context)
{
}

bool trace_bpf_open(struct tracer *tracer, const char *name, const char *const *programs)
{
    return false;
}

bool trace_bpf_load(struct tracer *tracer, const struct trace_scope *scope)
{
    return false;
}

void trace_bpf_free(struct trace_bpf *bpf)
{
}

int trace_bpf_program_fd(const struct trace_bpf *bpf, const char *name)
{
    return -1;
}

bool trace_bpf_swap_stats(struct trace_bpf *bpf)
{
    return false;
}

uint64_t trace_bpf_take_lost(struct trace_bpf *bpf)
{
    return 0;
}

void trace_bpf_update_names(struct tracer *tracer, const struct trace_scope *scope)
{
}

void trace_bpf_update_cgroups(struct tracer *tracer, const struct trace_scope *scope)
{
}
