/*
 * One of the built-in BPF objects, loaded for one trace. Nothing is pinned: all of it hangs on
 * descriptors, so the kernel detaches it however hwtop ends.
 */
#pragma once

#include "backends/trace/bpf/shared.h"
#include "backends/trace/libraries.h"
#include "backends/trace/tracer.h"

struct built_in_object {
    const char *name;
    const void *bytes;
    size_t size;
};

/* Ends with a NULL name. */
extern const struct built_in_object built_in_objects[];

struct trace_bpf {
    struct bpf_object *object;
    struct trace_settings settings; /* for the caller to add to, before loading */
    volatile struct trace_state *state;
    VECTOR(struct bpf_link *) links;
    VECTOR(struct scope_key) cgroups; /* that the kernel has been told of */
    name_pattern_vector names;
    bool globs_can_miss; /* see name_globs_add */
    uint64_t lost;       /* so far */
};

/*
 * Each that returns a bool leaves the cause of a failure in the tracer's note. `parts` are the
 * functions to load, and end with NULL.
 */
bool trace_bpf_open(struct tracer *tracer, const char *name, const char *const *programs);
bool trace_bpf_load(struct tracer *tracer, const struct trace_scope *scope);
/* In the order given. */
bool trace_bpf_attach(struct tracer *tracer, const char *const *programs);
void trace_bpf_free(struct trace_bpf *bpf);

struct bpf_program *trace_bpf_program(const struct trace_bpf *bpf, const char *name);
/* Its descriptor, or a negative number. */
int trace_bpf_map_fd(const struct trace_bpf *bpf, const char *name);
/* Before loading: for a trace that needs less than the map is declared with. */
void trace_bpf_shrink_stats(struct trace_bpf *bpf);

/* Has the kernel fill the other map of tallies. False if the program has none. */
bool trace_bpf_swap_stats(struct trace_bpf *bpf);
uint64_t trace_bpf_take_lost(struct trace_bpf *bpf);

/* scope_tasks.c. Puts the filter into the settings, before the object is loaded. */
void trace_bpf_configure_scope(struct trace_bpf *bpf, const struct filter *filter);
/* Fills the maps with the filter's pids, users and names. Returns 0 or -errno. */
int trace_bpf_add_tasks(const struct trace_bpf *bpf, const struct filter *filter);
/* Adds the names in the latest sample that the filter accepts but the compiled globs miss. */
void trace_bpf_update_names(struct tracer *tracer, const struct trace_scope *scope);

/* scope_cgroups.c. Tells the kernel which cgroups the scope means now. */
void trace_bpf_update_cgroups(struct tracer *tracer, const struct trace_scope *scope);
