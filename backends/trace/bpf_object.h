/*
 * One of the built-in BPF objects, loaded for one trace. Nothing is pinned: all of it hangs on
 * descriptors, so the kernel detaches it however hwtop ends.
 */
#pragma once

#include "backends/trace/bpf/shared.h"
#include "backends/trace/libraries.h"
#include "backends/trace/tracer.h"

struct built_in_program {
    const char *name;
    const void *bytes;
    size_t size;
};

/* Ends with a NULL name. */
extern const struct built_in_program built_in_programs[];

struct program {
    struct bpf_object *object;
    struct trace_settings settings; /* for the caller to add to, before loading */
    volatile struct trace_state *state;
    VECTOR(struct bpf_link *) links;
    VECTOR(struct chosen) cgroups; /* that the kernel has been told of */
    uint64_t lost;                 /* so far */
    int error;                     /* errno, of the step that failed */
};

/*
 * Each that returns a bool leaves the cause of a failure in the tracer's note. `parts` are the
 * functions to load, and end with NULL.
 */
bool program_open(struct tracer *tracer, const char *name, const char *const *parts);
bool program_load(struct tracer *tracer, const struct quarry *quarry);
/* In the order given. */
bool program_attach(struct tracer *tracer, const char *const *parts);
void program_free(struct program *program);

struct bpf_program *program_part(const struct program *program, const char *name);
/* Its descriptor, or a negative number. */
int program_map(const struct program *program, const char *name);
/* Before loading: for a trace that needs less than the map is declared with. */
void program_shrink_tallies(struct program *program);

/* Has the kernel fill the other map of tallies. False if the program has none. */
bool program_turn(struct program *program);
uint64_t program_take_lost(struct program *program);

/* chosen.c: tells the kernel which cgroups the scope means now. */
void program_follow_cgroups(struct tracer *tracer, const struct quarry *quarry);
