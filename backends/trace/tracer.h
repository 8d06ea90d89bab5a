/* One running trace, and the way that each kind starts, is read and stops. */
#pragma once

#include "backends/backend.h"
#include "backends/trace/tables.h"
#include "backends/trace/tracing.h"

/* Whom to trace. */
struct quarry {
    const struct sysroot *root;
    const struct snapshot *snapshot; /* its processes and cgroups, only during a pass */
    struct filter filter;
};

struct tracer {
    struct trace trace;
    const struct method *method; /* NULL if it could not start */
    void *state;
    struct program *program; /* if it has one in the kernel */
    struct buffer note;
    int64_t since_ns;
    uint64_t events, lost; /* since then */
};

/* The readings being filled. Rows with the same key are added up afterwards. */
struct harvest {
    struct table *tables[TRACE_TABLES];
};

struct method {
    size_t state_size;
    /* On failure the note says why, and `stop` is still called. */
    bool (*start)(struct tracer *tracer, const struct quarry *quarry);
    /* In each pass, for processes that have come into the scope. May be NULL. */
    void (*follow)(struct tracer *tracer, const struct quarry *quarry);
    void (*collect)(struct tracer *tracer, struct harvest *harvest);
    /* May be NULL. If it leaves the state for a thread to free, it sets the state to NULL. */
    void (*stop)(struct tracer *tracer);
};

/* These four are in tracer.c, or in absent.c in a build without tracing. */
void tracer_start(struct tracer *tracer, const struct quarry *quarry);
void tracer_stop(struct tracer *tracer);
/* Ends the interval of all at one moment, and fills the tables. */
void tracers_collect(struct tracer *tracers, size_t count, struct harvest *harvest);
void tracer_follow(struct tracer *tracer, const struct quarry *quarry);

/* Replaces the note. */
void tracer_note(struct tracer *tracer, const char *format, ...) PRINTF_LIKE(2);
#define tracer_fail(...) (tracer_note(__VA_ARGS__), false)

/* The rows of the living processes that are in the scope, leaving out hwtop unless it is named. */
typedef VECTOR(const struct row *) process_vector;
void quarry_processes(const struct quarry *quarry, process_vector *processes);

static inline bool quarry_is_everything(const struct quarry *quarry)
{
    return !filter_picks_processes(&quarry->filter) && !quarry->filter.scopes.count &&
           !quarry->filter.within;
}

extern const struct method calls_method, files_method, disk_method, pthread_method, function_method,
    profile_method, offcpu_method;
