/*
 * Which rows to keep. A filter applies to any table: what it says about processes narrows every
 * table that has a `pid` column, what it says about cgroups also every table that has a
 * `cgroup` or `path` column, and it leaves the others alone. A momentary row is judged by its own
 * columns, since its process or container may be gone.
 */
#pragma once

#include "query/cgroup_match.h"
#include "query/name_pattern.h"

/* A hidden kernel thread still shows while it uses this much of a CPU. */
#define BUSY_KERNEL_THREAD_PERCENT 5

struct chosen_user {
    int64_t uid;
    const char *name; /* stands in for the uid, which only the recorded machine could give */
};

/* A zeroed filter keeps everything. */
struct filter {
    int_vector pids; /* sorted */
    int ancestor;    /* if not 0, only this process's descendants: a job */
    bool hide_kernel_threads;
    VECTOR(struct chosen_user) users; /* any of these, from -u */
    bool by_user;                     /* only `uid`, in place of `users`: the screen's choice */
    int64_t uid;
    VECTOR(const char *) names; /* any of these values of --name, as typed */
    selector_vector scopes;     /* in any of these */
    char *within;               /* and in the cgroup with this path */
    char *words;                /* each must appear in some searched column, in any case */
    char *only_with;            /* a column that must have a value */
    const uint64_t *only_id;    /* that a row's key must have */
    char *same_field; /* the rows of one group: this column of a process has the text below */
    char *same_text;
};

void filter_copy(struct filter *to, const struct filter *from);
void filter_free(struct filter *filter);
/* Replaces one of a filter's strings with a copy of `value`; an empty one becomes NULL. */
void filter_set(char **string, const char *value);

/* Adds what the command line asked for, as options; nothing for the whole machine. */
void filter_describe(const struct filter *filter, struct buffer *out);

static inline bool filter_picks_users(const struct filter *filter)
{
    return filter->by_user || filter->users.count;
}

/* Whether it says anything about processes, other than where they are. */
static inline bool filter_picks_processes(const struct filter *filter)
{
    return filter->pids.count || filter_picks_users(filter) || filter->names.count ||
           filter->ancestor;
}

/* Whether the relation's rows belong to processes or cgroups. */
bool filter_can_narrow(const struct relation *relation);

/* A filter made ready for one relation of one snapshot. */
struct compiled_filter {
    const struct filter *filter;
    const struct snapshot *snapshot;
    const struct relation *relation, *processes;
    const struct field *pid, *uid, *user, *kernel_thread, *cpu, *same, *needed, *name, *parent;
    const struct field *state, *container;        /* of a process */
    const struct field *own_name;                 /* for traced rows */
    const struct field *own_path, *process_paths; /* where a row says which cgroup it is in */
    path_vector scope_paths;
    path_vector former_paths; /* what the scopes matched a sample ago */
    field_vector searched;
    string_vector words;
    name_pattern_vector names;
};

void filter_compile(struct compiled_filter *compiled, const struct filter *filter,
                    const struct snapshot *snapshot, const struct relation *relation);
void compiled_filter_free(struct compiled_filter *compiled);
bool filter_match(const struct compiled_filter *compiled, struct row_pair pair);
