/* One running trace, and the operations that each kind of trace implements. */
#pragma once

#include "backends/backend.h"
#include "backends/trace/tables.h"
#include "backends/trace/tracing.h"

/* Which processes to trace. */
struct trace_scope {
    const struct sysroot *root;
    const struct snapshot *snapshot; /* for its processes and cgroups; valid only while sampling */
    struct filter filter;
};

/* Samples or waits in Python code, and those of them that lack some or all of their frames. */
struct python_counts {
    uint64_t stacks, partial, dropped;
};

struct tracer {
    struct trace trace;
    const struct tracer_ops *ops; /* NULL if the trace could not start */
    void *state;
    struct trace_bpf *bpf; /* NULL if the trace uses no BPF program */
    struct reason note;    /* REASON_NONE with a sentence is a caveat: no rows are missing */
    int64_t since_ns;
    uint64_t events, lost;       /* counted from since_ns */
    struct python_counts python; /* likewise */
    struct reason python_note;   /* why a Python process has only native frames */
};

/* The tables that are being filled. Rows with the same key are added up afterwards. */
struct trace_output {
    struct table *tables[TRACE_TABLES];
    bool is_last; /* the job is over, so no later sample can take what is late */
};

struct tracer_ops {
    size_t state_size;
    /* After a failure, the tracer's note has the cause, and `stop` is still called. */
    bool (*start)(struct tracer *tracer, const struct trace_scope *scope);
    /* Optional. Called before each sample, to attach to processes that have entered the scope. */
    void (*follow)(struct tracer *tracer, const struct trace_scope *scope);
    void (*collect)(struct tracer *tracer, struct trace_output *output);
    /* Optional. If another thread will free the state, this sets the tracer's state to NULL. */
    void (*stop)(struct tracer *tracer);
};

/* These four are in tracer.c, or in absent.c in a build without tracing. */
void tracer_start(struct tracer *tracer, const struct trace_scope *scope);
void tracer_stop(struct tracer *tracer);
/* Ends the interval of all tracers at the same moment, and fills the tables. */
void tracers_collect(struct tracer *tracers, size_t count, struct trace_output *output);
void tracer_follow(struct tracer *tracer, const struct trace_scope *scope);

/* Each replaces the note. A caveat is a cost or a known limit of a trace that runs as it should. */
#define tracer_caveat(tracer, ...) reason_set(&(tracer)->note, REASON_NONE, __VA_ARGS__)
/* With a code and a sentence: the trace runs, but leaves out something that is in its scope. */
#define tracer_omit(tracer, ...) reason_set(&(tracer)->note, __VA_ARGS__)
/* The same for a trace that cannot start. The value is false. */
#define tracer_fail(tracer, ...) (reason_set(&(tracer)->note, __VA_ARGS__), false)

/* Sets the note to "ACTION: what the -errno means", with the code for that error. Returns false. */
bool tracer_fail_errno(struct tracer *tracer, const char *action, int error);

/* Lists the living processes in the scope. hwtop itself is listed only if -p names it. */
typedef VECTOR(const struct row *) process_vector;
void scope_processes(const struct trace_scope *scope, process_vector *processes);

static inline bool scope_is_whole_machine(const struct trace_scope *scope)
{
    return !filter_picks_processes(&scope->filter) && !scope->filter.scopes.count &&
           !scope->filter.within;
}

extern const struct tracer_ops calls_ops, files_ops, disk_ops, pthread_ops, function_ops,
    profile_ops, offcpu_ops;
