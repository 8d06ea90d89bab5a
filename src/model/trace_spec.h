/* The kinds of trace, as they are named on the command line and on the screen. */
#pragma once

#include "model/schema.h"

#define TRACE_LIMIT 12
#define TRACE_NAME_SIZE 96

enum trace_kind {
    TRACE_SYSCALLS,
    TRACE_LATENCY,
    TRACE_SIZE,
    TRACE_OPENS,
    TRACE_EXECS,
    TRACE_PROFILE,
    TRACE_OFFCPU,
    TRACE_DISK,
    TRACE_PTHREAD,
    TRACE_FUNCTION,
    TRACE_KINDS
};

struct trace_kind_spec {
    const char *name;
    const char *subject; /* what follows a colon, as the help names it; NULL if nothing does */
    const char *help;
    const char *tables[3]; /* the first is the one for CSV */
    bool has_histogram;
    bool ignores_scope; /* it always covers the whole machine */
};

extern const struct trace_kind_spec trace_kinds[TRACE_KINDS];

/* The kind of a trace's name, such as "disk:1ms"; NULL if there is no such kind. */
const struct trace_kind_spec *trace_kind_of(const char *name);

#define PTHREAD_WARNING                                                                           \
    "each pthread call takes microseconds longer while it is traced; latency:futex is the cheap " \
    "view of contention"

struct trace {
    enum trace_kind kind;
    char name[TRACE_NAME_SIZE];    /* as typed: "latency:read:100us" */
    char subject[TRACE_NAME_SIZE]; /* a system call or a kernel function */
    uint64_t step;                 /* of a linear histogram, in nanoseconds or bytes; else 0 */
};

typedef VECTOR(struct trace) trace_vector;

/* Adds those of a comma-separated list that are new. Whether subjects exist is not looked at. */
bool traces_parse(trace_vector *traces, const char *list, struct buffer *problem);
struct trace *traces_find(const trace_vector *traces, const char *name);
bool traces_have(const trace_vector *traces, enum trace_kind kind);

/* Every table that tracing fills. */
struct slot_set traced_slots(const struct schema *schema);
