#include "query/filter.h"

#include <limits.h>

#include "util/parse.h"
#include "util/path.h"

#define DEEPEST_FAMILY 4096 /* a recording could hold a cycle */

/* Its process or container may be gone, so it has to be judged by its own columns. */
static bool describes_itself(const struct relation *relation)
{
    return relation->spec->momentary || relation->spec->concerns_others;
}

void filter_set(char **string, const char *value)
{
    char *copy = value && *value ? xstrdup(value) : NULL;
    free(*string);
    *string = copy;
}

void filter_copy(struct filter *to, const struct filter *from)
{
    vector_copy(&to->pids, &from->pids);
    vector_copy(&to->scopes, &from->scopes);
    filter_set(&to->within, from->within);
    to->by_user = from->by_user;
    to->uid = from->uid;
    vector_copy(&to->users, &from->users);
    vector_copy(&to->names, &from->names);
    to->ancestor = from->ancestor;
    to->only_id = from->only_id;
    to->hide_kernel_threads = from->hide_kernel_threads;
    filter_set(&to->words, from->words);
    filter_set(&to->only_with, from->only_with);
    filter_set(&to->same_field, from->same_field);
    filter_set(&to->same_text, from->same_text);
}

void filter_free(struct filter *filter)
{
    vector_free(&filter->pids);
    vector_free(&filter->scopes);
    vector_free(&filter->users);
    vector_free(&filter->names);
    free(filter->within);
    free(filter->words);
    free(filter->only_with);
    free(filter->same_field);
    free(filter->same_text);
    *filter = (struct filter){0};
}

void filter_describe(const struct filter *filter, struct buffer *out)
{
    struct buffer all = {0};
    vector_each(pid, &filter->pids)
        buffer_printf(&all, "%s%d", pid == filter->pids.items ? " -p " : ",", *pid);
    vector_each(user, &filter->users) {
        buffer_add_string(&all, user == filter->users.items ? " -u " : ",");
        if (user->name)
            buffer_add_string(&all, user->name);
        else
            buffer_printf(&all, "%lld", (long long)user->uid);
    }
    vector_each(name, &filter->names)
        buffer_printf(&all, " --name %s", *name);
    if (filter->ancestor)
        buffer_printf(&all, " -- COMMAND");
    vector_each(scope, &filter->scopes)
        buffer_printf(&all, " --%s %s", scope->kind == BY_CGROUP ? "cgroup" : "container",
                      scope->pattern);
    buffer_add_string(out, all.length ? all.bytes + 1 : "");
    buffer_free(&all);
}

bool filter_can_be_traced(const struct filter *filter)
{
    return filter->users.count <= 1 && filter->names.count <= 1 &&
           (!filter->names.count || is_single_name(filter->names.items[0]));
}

static void find_user_fields(struct sieve *sieve, const struct relation *relation)
{
    sieve->uid = relation_field(relation, "uid");
    sieve->user = relation_field(relation, "user");
}

static void split_words(struct sieve *sieve, const char *words)
{
    char *copy = xstrdup(words), *rest = copy;
    for (char *word; (word = strsep(&rest, " "));)
        if (*word)
            vector_push(&sieve->words, xstrdup(word));
    free(copy);
    vector_each(field, &sieve->relation->fields)
        if (field->column->flags & COLUMN_SEARCHED)
            vector_push(&sieve->searched, field);
}

static const struct field *cgroup_field(const struct relation *relation)
{
    const struct field *several = relation_field(relation, "cgroup_paths");
    const char *own = relation->spec->path;
    return several ? several : relation_field(relation, own ? own : "cgroup");
}

bool filter_can_narrow(const struct relation *relation)
{
    return relation_field(relation, "pid") || cgroup_field(relation);
}

static void resolve_scopes(struct sieve *sieve)
{
    const struct relation *relation = sieve->relation;
    sieve->process_paths = relation_field(sieve->processes, "cgroup_paths");
    sieve->container = relation_field(sieve->processes, "container");
    sieve->own_path = sieve->pid && !describes_itself(relation) ? NULL : cgroup_field(relation);
    vector_each(scope, &sieve->filter->scopes) {
        scope_match(sieve->snapshot, scope, NOW, &sieve->scope_paths);
        if (relation->spec->momentary) /* the news that a container stopped comes when it is gone */
            scope_match(sieve->snapshot, scope, A_SAMPLE_AGO, &sieve->scope_paths);
        else if (sieve->pid)
            scope_match(sieve->snapshot, scope, A_SAMPLE_AGO, &sieve->former_paths);
    }
}

void sieve_init(struct sieve *sieve, const struct filter *filter, const struct snapshot *snapshot,
                const struct relation *relation)
{
    const struct relation *processes = schema_relation(snapshot->schema, "processes");
    *sieve = (struct sieve){
        .filter = filter,
        .snapshot = snapshot,
        .relation = relation,
        .processes = processes,
        .pid = processes ? relation_field(relation, "pid") : NULL,
        .needed = relation_field(relation, filter->only_with),
        .name = filter->names.count ? relation_field(processes, "name") : NULL,
        .parent = filter->ancestor ? relation_field(processes, "ppid") : NULL,
        .same = relation_field(processes, filter->same_field),
    };
    if (relation->spec->traced && filter->names.count)
        sieve->own_name = relation_field(relation, "name");
    if (relation->spec->traced || filter->scopes.count)
        sieve->state = relation_field(processes, "state");
    if (filter_picks_users(filter))
        find_user_fields(sieve, describes_itself(relation) ? relation : processes);
    vector_each(name, &filter->names)
        name_patterns_add(&sieve->names, *name);
    if (filter->hide_kernel_threads) {
        sieve->kernel_thread = relation_field(processes, "kernel_thread");
        sieve->cpu = relation_field(processes, "cpu_percent");
    }
    if (filter->scopes.count || filter->within)
        resolve_scopes(sieve);
    if (filter->words)
        split_words(sieve, filter->words);
}

void sieve_free(struct sieve *sieve)
{
    vector_free(&sieve->searched);
    vector_free(&sieve->scope_paths);
    vector_free(&sieve->former_paths);
    strings_free(&sieve->words);
    name_patterns_free(&sieve->names);
}

static bool has_word(const struct sieve *sieve, struct record record, const char *word)
{
    vector_each(field, &sieve->searched) {
        struct value value = field_value(sieve->snapshot, *field, record);
        char number[NUMBER_SIZE];
        /* A number must match from its start, or "1" would keep a third of all pids. */
        if (value.text ? strcasestr(value.text->bytes, word) != NULL
                       : value.known && starts_with(format_fixed(number, value.number, 0), word))
            return true;
    }
    return false;
}

static bool any_within(const struct text *paths, const char *directory)
{
    for (const char *path = text_or(paths, NULL); path; path = next_line(path))
        if (path_within(path, directory))
            return true;
    return false;
}

/* `field` has a row's cgroups, one on each line. */
static bool keeps_cgroup(const struct sieve *sieve, const struct field *field, struct record record)
{
    if (!field)
        return true;
    const struct text *paths = field_value(sieve->snapshot, field, record).text;
    if (sieve->filter->within && !any_within(paths, sieve->filter->within))
        return false;
    vector_each(scope, &sieve->scope_paths)
        if (any_within(paths, (*scope)->bytes))
            return true;
    return !sieve->filter->scopes.count;
}

/* A table that lacks the column cannot be narrowed by it. */
static bool belongs_to(const struct sieve *sieve, struct record record, struct chosen_user user)
{
    const struct field *field = user.name ? sieve->user : sieve->uid;
    if (!field)
        return true;
    struct value owner = field_value(sieve->snapshot, field, record);
    return user.name ? equals(text_or(owner.text, ""), user.name)
                     : value_or(owner, -1) == (double)user.uid;
}

static bool keeps_user(const struct sieve *sieve, struct record record)
{
    const struct filter *filter = sieve->filter;
    if (filter->by_user)
        return belongs_to(sieve, record, (struct chosen_user){filter->uid});
    vector_each(user, &filter->users)
        if (belongs_to(sieve, record, *user))
            return true;
    return !filter->users.count;
}

static bool keeps_pid(const struct filter *filter, int pid)
{
    return !filter->pids.count || vector_search(&filter->pids, &pid, compare_ints);
}

static struct record find_process(const struct sieve *sieve, struct value pid)
{
    int slot = sieve->processes->slot;
    const struct row *row = table_find_id(sieve->snapshot->now[slot], (uint64_t)to_int(pid));
    if (!row) /* it ended in this interval, and nobody told us how */
        row = table_find_id(sieve->snapshot->before[slot], (uint64_t)to_int(pid));
    return (struct record){pid.known ? row : NULL};
}

static bool descends(const struct sieve *sieve, struct record process)
{
    for (int depth = 0; process.now && depth < DEEPEST_FAMILY; depth++) {
        struct value parent = field_value(sieve->snapshot, sieve->parent, process);
        if (to_int(parent) == sieve->filter->ancestor)
            return true;
        process = to_int(parent) > 1 ? find_process(sieve, parent) : (struct record){0};
    }
    return false;
}

static bool keeps_kin(const struct sieve *sieve, struct record process)
{
    const struct text *name = field_value(sieve->snapshot, sieve->name, process).text;
    return (!sieve->name || name_patterns_match(&sieve->names, text_or(name, ""))) &&
           (!sieve->parent || descends(sieve, process));
}

/* Long after, the name or path that it carries is all that is left to match. */
static bool names_scope(const struct sieve *sieve, struct record record)
{
    const struct field *container = relation_field(sieve->relation, "container");
    const struct text *name = field_value(sieve->snapshot, container, record).text;
    const struct text *path = field_value(sieve->snapshot, sieve->own_path, record).text;
    if (sieve->filter->within && !any_within(path, sieve->filter->within))
        return false;
    vector_each(scope, &sieve->filter->scopes)
        if (scope_covers(scope, text_or(path, ""), text_or(name, "")))
            return true;
    return false;
}

static bool keeps_momentary(const struct sieve *sieve, struct record record)
{
    struct value pid = field_value(sieve->snapshot, sieve->pid, record);
    return (keeps_cgroup(sieve, sieve->own_path, record) || names_scope(sieve, record)) &&
           (!pid.known ||
            (keeps_pid(sieve->filter, to_int(pid)) && keeps_user(sieve, record) &&
             ((!sieve->name && !sieve->parent) || keeps_kin(sieve, find_process(sieve, pid)))));
}

/* A limit on a cgroup above the chosen one is its trouble too. */
static bool lies_above_scope(const struct sieve *sieve, const char *path)
{
    if (sieve->filter->within)
        return path_within(sieve->filter->within, path);
    vector_each(scope, &sieve->scope_paths)
        if (path_within((*scope)->bytes, path))
            return true;
    return false;
}

static bool has_chosen_process(const struct sieve *sieve, const struct text *paths)
{
    const struct filter *filter = sieve->filter;
    const struct table *processes = sieve->snapshot->now[sieve->processes->slot];
    const struct field *places = relation_field(sieve->processes, "cgroup_paths");
    struct sieve owners = *sieve;
    bool found = false;
    find_user_fields(&owners, sieve->processes);
    for (size_t i = 0; !found && i < table_size(processes); i++) {
        struct record process = {processes->rows.items[i]};
        if (!keeps_pid(filter, (int)process.now->key.id) || !keeps_user(&owners, process) ||
            !keeps_kin(sieve, process))
            continue;
        const struct text *own = field_value(sieve->snapshot, places, process).text;
        char path[PATH_MAX];
        for (const char *line = paths->bytes; !found && line; line = next_line(line))
            found = any_within(own, FORMAT(path, "%.*s", (int)strcspn(line, "\n"), line));
    }
    return found;
}

/* What is wrong with the whole machine concerns everybody. */
static bool keeps_concern(const struct sieve *sieve, struct record record)
{
    const struct filter *filter = sieve->filter;
    const struct snapshot *snapshot = sieve->snapshot;
    if (field_value(snapshot, sieve->pid, record).known)
        return keeps_momentary(sieve, record);
    const struct text *paths = field_value(snapshot, cgroup_field(sieve->relation), record).text;
    const struct text *own =
        field_value(snapshot, relation_field(sieve->relation, "cgroup"), record).text;
    return !paths ||
           ((keeps_momentary(sieve, record) || (own && lies_above_scope(sieve, own->bytes))) &&
            (!filter_picks_processes(filter) || has_chosen_process(sieve, paths)));
}

/* A container can be gone by the sample that has the exit row of its last process. */
static bool ended_in_scope(const struct sieve *sieve, struct record process)
{
    const struct snapshot *snapshot = sieve->snapshot;
    const struct text *state = field_value(snapshot, sieve->state, process).text;
    if (!state || (state->bytes[0] != 'X' && state->bytes[0] != 'Z'))
        return false;
    const struct text *paths = field_value(snapshot, sieve->process_paths, process).text;
    const struct text *container = field_value(snapshot, sieve->container, process).text;
    if (sieve->filter->within && !any_within(paths, sieve->filter->within))
        return false;
    vector_each(path, &sieve->former_paths)
        if (any_within(paths, (*path)->bytes))
            return true;
    vector_each(scope, &sieve->filter->scopes)
        if (scope->kind == BY_CONTAINER && scope_covers(scope, "", text_or(container, "")))
            return true;
    return false;
}

static bool keeps_process(const struct sieve *sieve, struct record process)
{
    const struct filter *filter = sieve->filter;
    const struct snapshot *snapshot = sieve->snapshot;
    if (!keeps_cgroup(sieve, sieve->process_paths, process) && !ended_in_scope(sieve, process))
        return false;
    if (!process.now)
        return !filter_picks_processes(filter) && !sieve->same;

    if (!keeps_pid(filter, (int)process.now->key.id) || !keeps_user(sieve, process) ||
        !keeps_kin(sieve, process))
        return false;
    if (sieve->same && !equals(text_or(field_value(snapshot, sieve->same, process).text, ""),
                               filter->same_text ? filter->same_text : ""))
        return false;
    if (filter->pids.count || filter->names.count || sieve->words.count)
        return true;
    return field_value(snapshot, sieve->kernel_thread, process).number == 0 ||
           field_value(snapshot, sieve->cpu, process).number >= BUSY_KERNEL_THREAD_PERCENT;
}

static struct record process_of(const struct sieve *sieve, struct record record)
{
    if (sieve->relation == sieve->processes)
        return record;
    struct value pid = field_value(sieve->snapshot, sieve->pid, record);
    if (!pid.known)
        return (struct record){0};
    return record_find_id(sieve->snapshot, sieve->processes->slot, (uint64_t)to_int(pid));
}

/*
 * What was traced is within the filter already, but a replay or a screen can narrow further. The
 * row of a process that has ended is kept unless its own columns rule it out.
 */
static bool keeps_traced(const struct sieve *sieve, struct record record)
{
    const struct snapshot *snapshot = sieve->snapshot;
    struct value pid = field_value(snapshot, sieve->pid, record);
    const struct text *name = field_value(snapshot, sieve->own_name, record).text;
    if ((pid.known && !keeps_pid(sieve->filter, to_int(pid))) ||
        (name && !name_patterns_match(&sieve->names, name->bytes)))
        return false;
    if (!pid.known || (!filter_picks_users(sieve->filter) && !sieve->process_paths))
        return true;
    struct record process = process_of(sieve, record);
    const struct text *state = field_value(snapshot, sieve->state, process).text;
    return !state || strchr("XZ", state->bytes[0]) ||
           (keeps_user(sieve, process) && keeps_cgroup(sieve, sieve->process_paths, process));
}

static bool keeps_owner(const struct sieve *sieve, struct record record)
{
    if (sieve->relation->spec->traced)
        return keeps_traced(sieve, record);
    if (sieve->relation->spec->concerns_others)
        return keeps_concern(sieve, record);
    if (sieve->relation->spec->momentary)
        return keeps_momentary(sieve, record);
    return keeps_cgroup(sieve, sieve->own_path, record) &&
           (!sieve->pid || keeps_process(sieve, process_of(sieve, record)));
}

bool sieve_keeps(const struct sieve *sieve, struct record record)
{
    if (sieve->filter->only_id && record.now->key.id != *sieve->filter->only_id)
        return false;
    if (sieve->needed && !field_value(sieve->snapshot, sieve->needed, record).known)
        return false;
    if (!keeps_owner(sieve, record))
        return false;
    vector_each(word, &sieve->words)
        if (!has_word(sieve, record, *word))
            return false;
    return true;
}
