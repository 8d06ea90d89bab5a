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
    const char *subject; /* the placeholder after the colon, such as CALL; NULL if there is none */
    const char *help;
    const char *tables[3]; /* CSV prints the first */
    bool has_histogram;
    bool ignores_scope; /* it always covers the whole machine */
};

extern const struct trace_kind_spec trace_kinds[TRACE_KINDS];

/* The kind of a trace's name, such as "disk:1ms"; NULL if there is no such kind. */
const struct trace_kind_spec *trace_kind_of(const char *name);

#define PTHREAD_WARNING                                                                         \
    "each pthread call takes microseconds longer while it is traced; latency:futex shows lock " \
    "contention at much less cost"

struct trace {
    enum trace_kind kind;
    char name[TRACE_NAME_SIZE];    /* as typed: "latency:read:100us" */
    char subject[TRACE_NAME_SIZE]; /* a system call or a kernel function */
    uint64_t step;                 /* a linear histogram's bucket width, in ns or bytes; or 0 */
};

typedef VECTOR(struct trace) trace_vector;

/*
 * Parses a comma-separated list, and adds the traces that are new. It does not check that a system
 * call or kernel function exists.
 */
bool traces_parse(trace_vector *traces, const char *list, struct buffer *problem);
struct trace *traces_find(const trace_vector *traces, const char *name);
bool traces_have(const trace_vector *traces, enum trace_kind kind);

/* Every table that tracing fills. */
struct slot_set traced_slots(const struct schema *schema);
