/*
 * A filter chooses the rows to keep, in any table. Its conditions on processes apply to every table
 * with a `pid` column. Its conditions on cgroups also apply to every table with a `cgroup` or
 * `path` column. Other tables keep all rows. An event or a finding is matched by its own columns,
 * because its process or container may be gone.
 */
#pragma once

#include "query/cgroup_match.h"
#include "query/expression.h"
#include "query/name_pattern.h"

/* A hidden kernel thread is still shown while it uses at least this percentage of one CPU. */
#define BUSY_KERNEL_THREAD_PERCENT 5

struct chosen_user {
    int64_t uid;
    /* if set, it replaces `uid`: a replay cannot look up the recorded host's users */
    const char *name;
};

/* Replaces the text of an expression that has already narrowed the samples. It keeps every row. */
#define WHERE_APPLIED "..."

/* The expression of --where. */
struct where {
    const char *text;       /* NULL if there is none */
    struct slot_set tables; /* the relations whose rows it tests */
    bool picks_processes;   /* `processes` is one of them, so it is also a condition on processes */
};

static inline bool where_narrows(const struct where *where, const struct relation *relation)
{
    return slots_have(&where->tables, relation->slot) ||
           (where->picks_processes && relation_find_field(relation, "pid"));
}

/* A zeroed filter keeps everything. */
struct filter {
    int_vector pids; /* sorted */
    int ancestor;    /* if not 0, only this process's descendants: a job */
    bool hide_kernel_threads;
    bool by_user;                     /* chosen on the screen: match `uid`, not `users` */
    VECTOR(struct chosen_user) users; /* from -u: a row must belong to one of these */
    int64_t uid;
    VECTOR(const char *) names; /* the values of --name: one must match */
    selector_vector scopes;     /* a row must be inside one of these cgroups */
    char *within;               /* a row must also be inside the cgroup with this path */
    char *words;                /* an expression, or else words that must be in searched columns */
    char *only_with;            /* a column that must have a value */
    const uint64_t *only_id;    /* if set, the id that a row's key must have */
    char *same_field;           /* selects one group: this process column must equal `same_text` */
    char *same_text;
    struct where where;
};

void filter_copy(struct filter *to, const struct filter *from);
void filter_free(struct filter *filter);
/* Replaces one of a filter's strings with a copy of `value`. An empty value becomes NULL. */
void filter_set(char **string, const char *value);

/*
 * Writes the filter as command-line options. Writes nothing if the filter keeps the whole machine.
 */
void filter_describe(const struct filter *filter, struct buffer *out);
/* filter_picks_processes(), for a filter of which only that description is known. */
bool description_picks_processes(const char *description);

static inline bool filter_picks_users(const struct filter *filter)
{
    return filter->by_user || filter->users.count;
}

/* Whether the filter chooses processes by pid, user, name, ancestor or expression. */
static inline bool filter_picks_processes(const struct filter *filter)
{
    return filter->pids.count || filter_picks_users(filter) || filter->names.count ||
           filter->ancestor || filter->where.picks_processes;
}

/* Whether the filter chooses some processes or cgroups, and not the whole machine. */
static inline bool filter_has_scope(const struct filter *filter)
{
    return filter_picks_processes(filter) || filter->scopes.count || filter->within;
}

/* Whether the relation's rows belong to processes or cgroups. */
bool filter_can_narrow(const struct relation *relation);

/* A filter whose columns and cgroups have been looked up for one relation of one snapshot. */
struct compiled_filter {
    const struct filter *filter;
    const struct snapshot *snapshot;
    const struct relation *relation, *processes;
    const struct field *pid, *uid, *user, *kernel_thread, *cpu, *same, *needed, *name, *title,
        *parent;
    const struct field *state, *container;        /* of a process */
    const struct field *own_name;                 /* the process name in a trace table's row */
    const struct field *own_path, *process_paths; /* the columns that hold a row's cgroups */
    bool keeps_all_programs; /* a shortcut: the rows are processes, and no owner is chosen */
    path_vector scope_paths;
    path_vector former_paths; /* what the scopes matched in the previous reading */
    field_vector searched;
    string_vector words;
    name_pattern_vector names;
    struct expression *typed;                 /* `words`, if they are an expression */
    struct expression *where, *process_where; /* for the row itself, and for its process */
};

void filter_compile(struct compiled_filter *compiled, const struct filter *filter,
                    const struct snapshot *snapshot, const struct relation *relation);
void compiled_filter_free(struct compiled_filter *compiled);
bool filter_match(const struct compiled_filter *compiled, struct row_pair pair);
/* Tests only the conditions on the row's process and cgroup. */
bool filter_keeps_owner(const struct compiled_filter *compiled, struct row_pair pair);
