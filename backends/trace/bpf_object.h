/*
 * One of the built-in BPF objects, loaded for one trace. Nothing is pinned. Only hwtop's file
 * descriptors keep it attached, so the kernel detaches it when hwtop ends, even by a crash.
 *
 * A build without BPF has without_bpf.c in place of this. There, no object can be opened.
 */
#pragma once

#include "backends/trace/bpf/shared.h"
#include "backends/trace/tracer.h"

/* libbpf.c. This may be called many times, from any thread. */
bool load_libbpf(void);

struct built_in_object {
    const char *name;
    const void *bytes;
    size_t size;
};

/* The last entry has a NULL name. */
extern const struct built_in_object built_in_objects[];
/* Returns NULL, and sets errno, on failure. */
struct bpf_object *open_built_in_object(const char *name);

typedef VECTOR(struct scope_key) scope_key_vector;

struct trace_bpf {
    struct bpf_object *object;
    struct trace_settings settings; /* the caller may change these before loading */
    volatile struct trace_state *state;
    VECTOR(struct bpf_link *) links;
    scope_key_vector cgroups, titles; /* those that are in the scope_keys map */
    name_pattern_vector names;
    bool globs_can_miss; /* see name_globs_add */
    uint64_t lost;       /* the total since loading */
};

/*
 * After a failure, the tracer's note has the cause. `programs` is a list that ends with NULL. It
 * names the programs of the object to load, or to attach.
 */
bool trace_bpf_open(struct tracer *tracer, const char *name, const char *const *programs);
bool trace_bpf_load(struct tracer *tracer, const struct trace_scope *scope);
/* Attaches the programs in the order of the list. */
bool trace_bpf_attach(struct tracer *tracer, const char *const *programs);
/* Takes what an attach call of libbpf has just returned. NULL fails the tracer with `errno`. */
bool trace_bpf_keep_link(struct tracer *tracer, struct bpf_link *link);
void trace_bpf_free(struct trace_bpf *bpf);

/*
 * Puts the keys `now` in place of `old`, both in the map and in `old`, and frees `now`. Returns
 * false if the map is full.
 */
bool trace_bpf_replace_keys(struct trace_bpf *bpf, scope_key_vector *old, scope_key_vector *now);

struct bpf_program *trace_bpf_program(const struct trace_bpf *bpf, const char *name);
int trace_bpf_program_fd(const struct trace_bpf *bpf, const char *name);
/* Returns a negative number if the object has no such map. */
int trace_bpf_map_fd(const struct trace_bpf *bpf, const char *name);
/* Makes the maps of statistics small, for a trace with one histogram. Call it before loading. */
void trace_bpf_shrink_stats(struct trace_bpf *bpf);

/* Makes the kernel fill the other map of statistics. False if the object has no such maps. */
bool trace_bpf_swap_stats(struct trace_bpf *bpf);
uint64_t trace_bpf_take_lost(struct trace_bpf *bpf);

/* scope_tasks.c. Puts the filter into the settings, before the object is loaded. */
void trace_bpf_configure_scope(struct trace_bpf *bpf, const struct filter *filter);
/* Fills the maps with the filter's pids, users and names. Returns 0 or -errno. */
int trace_bpf_add_tasks(const struct trace_bpf *bpf, const struct filter *filter);
/* Adds the names in the latest sample that the filter accepts but the compiled globs miss. */
void trace_bpf_update_names(struct tracer *tracer, const struct trace_scope *scope);

/* scope_cgroups.c. Updates the map with the cgroups that the scope selects now. */
void trace_bpf_update_cgroups(struct tracer *tracer, const struct trace_scope *scope);
