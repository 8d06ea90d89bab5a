#include "query/filter.h"

#include <limits.h>

#include "query/placement.h"
#include "util/parse.h"
#include "util/path.h"

#define MAX_ANCESTORS 4096 /* a damaged recording could hold a cycle of parents */

/*
 * An event's or finding's process or container may be gone, so only the row's own columns can be
 * matched.
 */
static bool matches_own_columns(const struct relation *relation)
{
    return spec_is_momentary(relation->spec) || spec_has_findings(relation->spec);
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
    to->where = from->where;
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
    if (filter->where.text)
        buffer_printf(&all, " --where '%s'", filter->where.text);
    buffer_add_string(out, all.length ? all.bytes + 1 : "");
    buffer_free(&all);
}

bool description_picks_processes(const char *description)
{
    static const char *const options[] = {" -p ", " -u ", " --name ", " -- ", " --where "};
    array_each(option, options)
        if (starts_with(description, *option + 1) || strstr(description, *option))
            return true;
    return false;
}

static void find_user_fields(struct compiled_filter *compiled, const struct relation *relation)
{
    compiled->uid = relation_find_field(relation, "uid");
    compiled->user = relation_find_field(relation, "user");
}

static void split_words(struct compiled_filter *compiled, const char *words)
{
    char *copy = xstrdup(words), *rest = copy;
    for (char *word; (word = strsep(&rest, " "));)
        if (*word)
            vector_push(&compiled->words, xstrdup(word));
    free(copy);
    vector_each(field, &compiled->relation->fields)
        if (field->column->flags & COLUMN_SEARCHED)
            vector_push(&compiled->searched, field);
}

static const struct field *cgroup_field(const struct relation *relation)
{
    const struct field *several = relation_find_field(relation, "cgroup_paths");
    const char *own = relation->spec->path;
    return several ? several : relation_find_field(relation, own ? own : "cgroup");
}

bool filter_can_narrow(const struct relation *relation)
{
    return !relation->spec->of_period &&
           (relation_find_field(relation, "pid") || cgroup_field(relation));
}

static void resolve_scopes(struct compiled_filter *compiled)
{
    const struct relation *relation = compiled->relation;
    compiled->process_paths = relation_field(compiled->processes, "cgroup_paths");
    compiled->container = relation_field(compiled->processes, "container");
    compiled->own_path =
        compiled->pid && !matches_own_columns(relation) ? NULL : cgroup_field(relation);
    vector_each(scope, &compiled->filter->scopes) {
        cgroup_match(compiled->snapshot, scope, LATEST_READING, &compiled->scope_paths);
        /* The event that a container stopped arrives after its cgroup is gone. */
        if (spec_is_momentary(relation->spec))
            cgroup_match(compiled->snapshot, scope, PREVIOUS_READING, &compiled->scope_paths);
        else if (compiled->pid)
            cgroup_match(compiled->snapshot, scope, PREVIOUS_READING, &compiled->former_paths);
    }
}

static void compile_expressions(struct compiled_filter *compiled)
{
    const struct filter *filter = compiled->filter;
    const struct relation *relation = compiled->relation;
    struct mistake ignored;
    if (filter->words)
        compiled->typed = expression_new(filter->words, relation, &ignored);
    if (filter->where.picks_processes)
        compiled->process_where = expression_new(filter->where.text, compiled->processes, &ignored);
    if (relation != compiled->processes && slots_have(&filter->where.tables, relation->slot))
        compiled->where = expression_new(filter->where.text, relation, &ignored);
}

void filter_compile(struct compiled_filter *compiled, const struct filter *filter,
                    const struct snapshot *snapshot, const struct relation *relation)
{
    const struct relation *processes = schema_find_relation(snapshot->schema, "processes");
    *compiled = (struct compiled_filter){
        .filter = filter,
        .snapshot = snapshot,
        .relation = relation,
        .processes = processes,
        .pid = processes ? relation_find_field(relation, "pid") : NULL,
        .needed = relation_find_field(relation, filter->only_with),
        .name = filter->names.count ? relation_field(processes, "name") : NULL,
        .title = filter->names.count ? relation_find_field(processes, "title") : NULL,
        .parent = filter->ancestor || filter->scopes.count || filter->within
                      ? relation_field(processes, "ppid")
                      : NULL,
        .same = relation_field(processes, filter->same_field),
        .keeps_all_programs =
            processes && relation == processes && !filter_has_scope(filter) && !filter->same_field,
    };
    if (spec_is_trace(relation->spec) && filter->names.count)
        compiled->own_name = relation_find_field(relation, "name");
    if (spec_is_trace(relation->spec) || filter->scopes.count)
        compiled->state = relation_field(processes, "state");
    if (filter_picks_users(filter))
        find_user_fields(compiled, matches_own_columns(relation) ? relation : processes);
    vector_each(name, &filter->names)
        name_patterns_add(&compiled->names, *name);
    if (filter->hide_kernel_threads) {
        compiled->kernel_thread = relation_field(processes, "kernel_thread");
        compiled->cpu = relation_field(processes, "cpu_percent");
    }
    if (filter->scopes.count || filter->within)
        resolve_scopes(compiled);
    compile_expressions(compiled);
    if (filter->words && !compiled->typed)
        split_words(compiled, filter->words);
}

void compiled_filter_free(struct compiled_filter *compiled)
{
    vector_free(&compiled->searched);
    vector_free(&compiled->scope_paths);
    vector_free(&compiled->former_paths);
    strings_free(&compiled->words);
    name_patterns_free(&compiled->names);
    expression_free(compiled->typed);
    expression_free(compiled->where);
    expression_free(compiled->process_where);
}

/* True if there is no expression. Not every caller has looked up the base for the row's rates. */
static bool satisfies(const struct compiled_filter *compiled, const struct expression *expression,
                      const struct relation *relation, struct row_pair pair)
{
    if (expression && pair.now && !pair.before)
        pair.before = table_find(compiled->snapshot->before[relation->slot], pair.now->key);
    return !expression || expression_match(expression, compiled->snapshot, pair);
}

static bool has_word(const struct compiled_filter *compiled, struct row_pair pair, const char *word)
{
    vector_each(field, &compiled->searched) {
        struct value value = field_value(compiled->snapshot, *field, pair);
        char number[NUMBER_SIZE];
        /*
         * A number must match from its first digit. Otherwise "1" would match a third of all pids.
         */
        if (value.text ? strcasestr(value.text->bytes, word) != NULL
                       : value.known && starts_with(format_fixed(number, value.number, 0), word))
            return true;
    }
    return false;
}

/* As in htop, "a|b" matches either. */
static bool has_any_of(const struct compiled_filter *compiled, struct row_pair pair,
                       const char *word)
{
    char choice[256];
    if (!strchr(word, '|') || !word[strspn(word, "|")])
        return has_word(compiled, pair, word);
    for (const char *at = word; *(at += strspn(at, "|")); at += strcspn(at, "|"))
        if (has_word(compiled, pair, FORMAT(choice, "%.*s", (int)strcspn(at, "|"), at)))
            return true;
    return false;
}

static bool any_within(const struct text *paths, const char *directory)
{
    for (const char *path = text_or(paths, NULL); path; path = next_line(path))
        if (path_within(path, directory))
            return true;
    return false;
}

/* `field` holds the paths of a row's cgroups, one on each line. */
static bool keeps_cgroup(const struct compiled_filter *compiled, const struct field *field,
                         struct row_pair pair)
{
    if (!field)
        return true;
    const struct text *paths = field_value(compiled->snapshot, field, pair).text;
    if (compiled->filter->within && !any_within(paths, compiled->filter->within))
        return false;
    vector_each(scope, &compiled->scope_paths)
        if (any_within(paths, (*scope)->bytes))
            return true;
    return !compiled->filter->scopes.count;
}

/* A table without the user column keeps all of its rows. */
static bool belongs_to(const struct compiled_filter *compiled, struct row_pair pair,
                       struct chosen_user user)
{
    const struct field *field = user.name ? compiled->user : compiled->uid;
    if (!field)
        return true;
    struct value owner = field_value(compiled->snapshot, field, pair);
    return user.name ? equals(text_or(owner.text, ""), user.name)
                     : value_or(owner, -1) == (double)user.uid;
}

static bool keeps_user(const struct compiled_filter *compiled, struct row_pair pair)
{
    const struct filter *filter = compiled->filter;
    if (filter->by_user)
        return belongs_to(compiled, pair, (struct chosen_user){filter->uid});
    vector_each(user, &filter->users)
        if (belongs_to(compiled, pair, *user))
            return true;
    return !filter->users.count;
}

static bool keeps_pid(const struct filter *filter, int pid)
{
    return !filter->pids.count || vector_search(&filter->pids, &pid, compare_ints);
}

static struct row_pair find_process(const struct compiled_filter *compiled, struct value pid)
{
    int slot = compiled->processes->slot;
    const struct row *row = table_find_id(compiled->snapshot->now[slot], (uint64_t)to_int(pid));
    if (!row) /* the process ended in this interval and has no exit row */
        row = table_find_id(compiled->snapshot->before[slot], (uint64_t)to_int(pid));
    return (struct row_pair){pid.known ? row : NULL};
}

static bool descends(const struct compiled_filter *compiled, struct row_pair process)
{
    for (int depth = 0; process.now && depth < MAX_ANCESTORS; depth++) {
        struct value parent = field_value(compiled->snapshot, compiled->parent, process);
        if (to_int(parent) == compiled->filter->ancestor)
            return true;
        process = to_int(parent) > 1 ? find_process(compiled, parent) : (struct row_pair){0};
    }
    return false;
}

static bool title_matches(const struct compiled_filter *compiled, struct row_pair process)
{
    return name_patterns_match_title(
        &compiled->names, field_value(compiled->snapshot, compiled->name, process).text,
        field_value(compiled->snapshot, compiled->title, process).text);
}

/* The conditions that only the process's own row can answer. */
static bool keeps_own_facts(const struct compiled_filter *compiled, struct row_pair process)
{
    const struct text *name = field_value(compiled->snapshot, compiled->name, process).text;
    return (!compiled->name || name_patterns_match(&compiled->names, text_or(name, "")) ||
            title_matches(compiled, process)) &&
           (!compiled->filter->ancestor || descends(compiled, process)) &&
           satisfies(compiled, compiled->process_where, compiled->processes, process);
}

/* Matches a row whose cgroup is gone, by the container name or path that the row stores. */
static bool recorded_names_match(const struct compiled_filter *compiled, struct row_pair pair)
{
    const struct field *container = relation_find_field(compiled->relation, "container");
    const struct text *name = field_value(compiled->snapshot, container, pair).text;
    const struct text *path = field_value(compiled->snapshot, compiled->own_path, pair).text;
    if (compiled->filter->within && !any_within(path, compiled->filter->within))
        return false;
    vector_each(scope, &compiled->filter->scopes)
        if (selector_covers(scope, text_or(path, ""), text_or(name, "")))
            return true;
    return false;
}

static bool keeps_momentary(const struct compiled_filter *compiled, struct row_pair pair)
{
    struct value pid = field_value(compiled->snapshot, compiled->pid, pair);
    return (keeps_cgroup(compiled, compiled->own_path, pair) ||
            recorded_names_match(compiled, pair)) &&
           (!pid.known ||
            (keeps_pid(compiled->filter, to_int(pid)) && keeps_user(compiled, pair) &&
             ((!compiled->name && !compiled->filter->ancestor && !compiled->process_where) ||
              keeps_own_facts(compiled, find_process(compiled, pid)))));
}

/*
 * A finding about an ancestor cgroup matters too, because that cgroup's limits apply to the chosen
 * one.
 */
static bool is_ancestor_of_scope(const struct compiled_filter *compiled, const char *path)
{
    if (compiled->filter->within)
        return path_within(compiled->filter->within, path);
    vector_each(scope, &compiled->scope_paths)
        if (path_within((*scope)->bytes, path))
            return true;
    return false;
}

static bool has_chosen_process(const struct compiled_filter *compiled, const struct text *paths)
{
    const struct filter *filter = compiled->filter;
    const struct table *processes = compiled->snapshot->now[compiled->processes->slot];
    const struct field *cgroup_paths = relation_field(compiled->processes, "cgroup_paths");
    struct compiled_filter owners = *compiled;
    bool found = false;
    find_user_fields(&owners, compiled->processes);
    for (size_t i = 0; !found && i < table_size(processes); i++) {
        struct row_pair process = {processes->rows.items[i]};
        if (!keeps_pid(filter, (int)process.now->key.id) || !keeps_user(&owners, process) ||
            !keeps_own_facts(compiled, process))
            continue;
        const struct text *own = field_value(compiled->snapshot, cgroup_paths, process).text;
        char path[PATH_MAX];
        for (const char *line = paths->bytes; !found && line; line = next_line(line))
            found = any_within(own, FORMAT(path, "%.*s", (int)strcspn(line, "\n"), line));
    }
    return found;
}

/* The cgroup of a process that no sample saw alive is unknown, so it can be any kill's victim. */
static bool has_unplaced_victim(const struct compiled_filter *compiled)
{
    const struct table *processes = compiled->snapshot->now[compiled->processes->slot];
    const struct field *signal = relation_field(compiled->processes, "exit_signal");
    const struct field *cgroup = relation_field(compiled->processes, "cgroup");
    struct compiled_filter owners = *compiled;
    find_user_fields(&owners, compiled->processes);
    for (size_t i = 0; i < table_size(processes); i++) {
        struct row_pair process = {processes->rows.items[i]};
        if (equals(row_string(process.now, signal->index), "SIGKILL") &&
            !field_value(compiled->snapshot, cgroup, process).known &&
            keeps_pid(compiled->filter, (int)process.now->key.id) && keeps_user(&owners, process) &&
            keeps_own_facts(compiled, process))
            return true;
    }
    return false;
}

/* An event can have ended the chosen processes, so the previous reading counts too. */
static bool had_chosen_process(const struct compiled_filter *compiled, const struct text *paths)
{
    struct table **before = compiled->snapshot->before;
    struct snapshot view = {.schema = compiled->snapshot->schema, .now = before, .before = before};
    struct compiled_filter earlier = *compiled;
    earlier.snapshot = &view;
    return has_chosen_process(compiled, paths) || has_chosen_process(&earlier, paths);
}

/*
 * An OOM kill, a kernel's line, or a container's start or stop that names no process matters where
 * a chosen process runs.
 */
static bool keeps_event(const struct compiled_filter *compiled, struct row_pair pair)
{
    const struct snapshot *snapshot = compiled->snapshot;
    const struct relation *events = compiled->relation;
    if (!keeps_momentary(compiled, pair))
        return false;
    if (!filter_picks_processes(compiled->filter) ||
        field_value(snapshot, compiled->pid, pair).known)
        return true;
    const char *kind =
        text_or(field_value(snapshot, relation_find_field(events, "kind"), pair).text, "");
    const struct text *paths = field_value(snapshot, cgroup_field(events), pair).text;
    if (equals(kind, "oom_kill"))
        return !paths || had_chosen_process(compiled, paths) || has_unplaced_victim(compiled);
    if (equals(kind, "kernel") || starts_with(kind, "container_"))
        return paths && had_chosen_process(compiled, paths);
    return true;
}

/* A finding about the whole machine passes every filter. */
static bool keeps_finding(const struct compiled_filter *compiled, struct row_pair pair)
{
    const struct filter *filter = compiled->filter;
    const struct snapshot *snapshot = compiled->snapshot;
    if (field_value(snapshot, compiled->pid, pair).known)
        return keeps_momentary(compiled, pair);
    const struct text *paths = field_value(snapshot, cgroup_field(compiled->relation), pair).text;
    const struct text *own =
        field_value(snapshot, relation_find_field(compiled->relation, "cgroup"), pair).text;
    return !paths || ((keeps_momentary(compiled, pair) ||
                       (own && is_ancestor_of_scope(compiled, own->bytes))) &&
                      (!filter_picks_processes(filter) || has_chosen_process(compiled, paths)));
}

/*
 * Matches an exited process whose container is gone. The container can be removed before the sample
 * that has the exit row of its last process.
 */
static bool ended_in_scope(const struct compiled_filter *compiled, struct row_pair process)
{
    const struct snapshot *snapshot = compiled->snapshot;
    const struct text *state = field_value(snapshot, compiled->state, process).text;
    if (!state || (state->bytes[0] != 'X' && state->bytes[0] != 'Z'))
        return false;
    const struct text *paths = field_value(snapshot, compiled->process_paths, process).text;
    const struct text *container = field_value(snapshot, compiled->container, process).text;
    if (compiled->filter->within && !any_within(paths, compiled->filter->within))
        return false;
    vector_each(path, &compiled->former_paths)
        if (any_within(paths, (*path)->bytes))
            return true;
    vector_each(scope, &compiled->filter->scopes)
        if (scope->kind == BY_CONTAINER && selector_covers(scope, "", text_or(container, "")))
            return true;
    return false;
}

static bool is_in_scope(const struct compiled_filter *compiled, struct row_pair process)
{
    const struct field *paths = compiled->process_paths;
    return !paths || keeps_cgroup(compiled, paths,
                                  (struct row_pair){placed_process(compiled->snapshot, paths,
                                                                   compiled->parent, process.now)});
}

static bool keeps_process(const struct compiled_filter *compiled, struct row_pair process)
{
    const struct filter *filter = compiled->filter;
    const struct snapshot *snapshot = compiled->snapshot;
    if (!is_in_scope(compiled, process) && !ended_in_scope(compiled, process))
        return false;
    if (!process.now)
        return !filter_picks_processes(filter) && !compiled->same;

    if (!keeps_pid(filter, (int)process.now->key.id) || !keeps_user(compiled, process) ||
        !keeps_own_facts(compiled, process))
        return false;
    if (compiled->same && !equals(text_or(field_value(snapshot, compiled->same, process).text, ""),
                                  filter->same_text ? filter->same_text : ""))
        return false;
    if (filter->pids.count || filter->names.count || filter->words || compiled->process_where)
        return true;
    return field_value(snapshot, compiled->kernel_thread, process).number == 0 ||
           field_value(snapshot, compiled->cpu, process).number >= BUSY_KERNEL_THREAD_PERCENT;
}

static struct row_pair process_of(const struct compiled_filter *compiled, struct row_pair pair)
{
    if (compiled->relation == compiled->processes)
        return pair;
    struct value pid = field_value(compiled->snapshot, compiled->pid, pair);
    if (!pid.known)
        return (struct row_pair){0};
    return row_pair_find_id(compiled->snapshot, compiled->processes->slot, (uint64_t)to_int(pid));
}

/*
 * The tracer has already applied the command line's filter, but a replay or the screen can add
 * conditions. The row of a process that has ended is kept, unless the row's own columns fail the
 * filter. The command line's users and cgroups are not tested again: the tracer saw them at the
 * time of the event, and the process can have had others when its row was read.
 */
static bool keeps_trace_row(const struct compiled_filter *compiled, struct row_pair pair)
{
    const struct snapshot *snapshot = compiled->snapshot;
    struct value pid = field_value(snapshot, compiled->pid, pair);
    const struct text *name = field_value(snapshot, compiled->own_name, pair).text;
    if ((pid.known && !keeps_pid(compiled->filter, to_int(pid))) ||
        (name && !name_patterns_match(&compiled->names, name->bytes) &&
         !(pid.known && title_matches(compiled, process_of(compiled, pair)))))
        return false;
    if (!pid.known || (!compiled->filter->by_user && !compiled->filter->within))
        return true;
    struct row_pair process = process_of(compiled, pair);
    const struct text *state = field_value(snapshot, compiled->state, process).text;
    return !state || strchr("XZ", state->bytes[0]) ||
           (keeps_user(compiled, process) &&
            keeps_cgroup(compiled, compiled->process_paths, process));
}

bool filter_keeps_owner(const struct compiled_filter *compiled, struct row_pair pair)
{
    if (compiled->relation->spec->of_period)
        return true;
    if (compiled->keeps_all_programs &&
        field_value(compiled->snapshot, compiled->kernel_thread, pair).number == 0)
        return true;
    if (spec_is_trace(compiled->relation->spec))
        return keeps_trace_row(compiled, pair);
    if (spec_has_findings(compiled->relation->spec))
        return keeps_finding(compiled, pair);
    if (spec_is_momentary(compiled->relation->spec))
        return keeps_event(compiled, pair);
    return keeps_cgroup(compiled, compiled->own_path, pair) &&
           (!compiled->pid || keeps_process(compiled, process_of(compiled, pair)));
}

bool filter_match(const struct compiled_filter *compiled, struct row_pair pair)
{
    if (compiled->filter->only_id && pair.now->key.id != *compiled->filter->only_id)
        return false;
    if (compiled->needed && !field_value(compiled->snapshot, compiled->needed, pair).known)
        return false;
    if (!filter_keeps_owner(compiled, pair) ||
        !satisfies(compiled, compiled->where, compiled->relation, pair) ||
        !satisfies(compiled, compiled->typed, compiled->relation, pair))
        return false;
    vector_each(word, &compiled->words)
        if (!has_any_of(compiled, pair, *word))
            return false;
    return true;
}
