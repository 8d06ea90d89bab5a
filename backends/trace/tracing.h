/* What the rest of hwtop can ask about tracing, apart from its tables. */
#pragma once

#include "backends/sysroot.h"
#include "model/reason.h"
#include "model/trace_spec.h"
#include "query/filter.h"

/* Whether BPF programs can trace here; if not, `reason` says why. The check attaches nothing. */
bool bpf_is_possible(const struct sysroot *root, struct reason *reason);
/* The same for the profile, which needs no BPF. */
bool profile_is_possible(const struct sysroot *root, struct reason *reason);

/* If the trace could not start here, returns false and adds the cause and what would help. */
bool trace_is_possible(const struct sysroot *root, const struct trace *trace,
                       struct buffer *problem);
/*
 * Returns false, and suggests a similar name, if the system call or kernel function does not exist.
 */
bool trace_subject_exists(const struct trace *trace, struct buffer *problem);

/*
 * These visit the names that can follow "latency:" and "size:", and those that can follow
 * "function:".
 */
typedef void subject_visitor(void *context, const char *name);
void visit_syscalls(subject_visitor *visit, void *context);
void visit_kernel_functions(subject_visitor *visit, void *context);

/* False if --name has more globs than a BPF program can hold. */
bool filter_can_be_traced(const struct filter *filter);
#define TOO_MANY_GLOBS                                                                         \
    "a trace takes at most 16 globs in --name; use a wider glob, such as 'worker*', or exact " \
    "names"

#define NEEDS_PROCESS \
    "this trace needs particular processes: select one, or use -p, --name or a command"
