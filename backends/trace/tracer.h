/* One running trace, and the way that each kind starts, is read and stops. */
#pragma once

#include "backends/backend.h"
#include "backends/trace/tables.h"
#include "backends/trace/tracing.h"

/* Whom to trace. */
struct trace_scope {
    const struct sysroot *root;
    const struct snapshot *snapshot; /* its processes and cgroups, only during a pass */
    struct filter filter;
};

struct tracer {
    struct trace trace;
    const struct tracer_ops *ops; /* NULL if it could not start */
    void *state;
    struct trace_bpf *bpf; /* if it has one in the kernel */
    struct buffer note;
    int64_t since_ns;
    uint64_t events, lost; /* since then */
};

/* The readings being filled. Rows with the same key are added up afterwards. */
struct trace_output {
    struct table *tables[TRACE_TABLES];
};

struct tracer_ops {
    size_t state_size;
    /* On failure the note says why, and `stop` is still called. */
    bool (*start)(struct tracer *tracer, const struct trace_scope *scope);
    /* In each pass, for processes that have come into the scope. May be NULL. */
    void (*follow)(struct tracer *tracer, const struct trace_scope *scope);
    void (*collect)(struct tracer *tracer, struct trace_output *output);
    /* May be NULL. If it leaves the state for a thread to free, it sets the state to NULL. */
    void (*stop)(struct tracer *tracer);
};

/* These four are in tracer.c, or in absent.c in a build without tracing. */
void tracer_start(struct tracer *tracer, const struct trace_scope *scope);
void tracer_stop(struct tracer *tracer);
/* Ends the interval of all at one moment, and fills the tables. */
void tracers_collect(struct tracer *tracers, size_t count, struct trace_output *output);
void tracer_follow(struct tracer *tracer, const struct trace_scope *scope);

/* Replaces the note. */
void tracer_note(struct tracer *tracer, const char *format, ...) PRINTF_LIKE(2);
#define tracer_fail(...) (tracer_note(__VA_ARGS__), false)

/* The rows of the living processes that are in the scope, leaving out hwtop unless it is named. */
typedef VECTOR(const struct row *) process_vector;
void scope_processes(const struct trace_scope *scope, process_vector *processes);

static inline bool scope_is_whole_machine(const struct trace_scope *scope)
{
    return !filter_picks_processes(&scope->filter) && !scope->filter.scopes.count &&
           !scope->filter.within;
}

extern const struct tracer_ops calls_ops, files_ops, disk_ops, pthread_ops, function_ops,
    profile_ops, offcpu_ops;
