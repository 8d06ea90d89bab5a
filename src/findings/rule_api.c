/* What rules call to read the sample and to build their sentences. */

#include "findings/internal.h"
#include "query/cgroup_match.h"
#include "util/parse.h"
#include "util/path.h"

/* A column of the relation, or a table if `relation` is NULL. */
static const void *search(const struct evaluation *evaluation, const struct relation *relation,
                          const char *name)
{
    return relation ? (const void *)relation_field(relation, name)
                    : (const void *)schema_relation(evaluation->snapshot->schema, name);
}

/* Caches search() by the address of the name, so that rules can use names for every row. */
static const void *lookup(struct evaluation *evaluation, const struct relation *relation,
                          const char *name)
{
    uint64_t hash = ((uintptr_t)name ^ (uintptr_t)relation) * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    for (size_t probe = 0; probe < LOOKUP_CACHE_SIZE; probe++) {
        struct cached_lookup *entry = &evaluation->lookups[(hash + probe) % LOOKUP_CACHE_SIZE];
        if (!entry->name)
            *entry = (struct cached_lookup){relation, name, search(evaluation, relation, name)};
        if (entry->name == name && entry->relation == relation)
            return entry->found;
    }
    return search(evaluation, relation, name);
}

const struct relation *cached_relation(struct evaluation *evaluation, const char *table)
{
    return lookup(evaluation, NULL, table);
}

static struct value value_of(struct rule_row row, const char *name)
{
    return row.pair.now ? field_value(row.evaluation->snapshot,
                                      lookup(row.evaluation, row.relation, name), row.pair)
                        : (struct value){0};
}

double rule_number(struct rule_row row, const char *name)
{
    return value_or(value_of(row, name), NAN);
}

double rule_previous_number(struct rule_row row, const char *name)
{
    row.pair = (struct row_pair){row.pair.before};
    return rule_number(row, name);
}

const char *rule_text(struct rule_row row, const char *name)
{
    return text_or(value_of(row, name).text, NULL);
}

bool rule_has_missing_reason(struct rule_row row, const char *name)
{
    const struct field *field = lookup(row.evaluation, row.relation, name);
    return field && row.evaluation->snapshot->now[field->slot] &&
           field_missing_sentence(row.evaluation->snapshot, field);
}

struct rule_row rule_find(struct rule_row any, const char *table, uint64_t id)
{
    struct rule_row row = {any.evaluation, cached_relation(any.evaluation, table)};
    if (row.relation)
        row.pair = row_pair_find_id(any.evaluation->snapshot, row.relation->slot, id);
    return row;
}

static struct rule_row find_by_cell(struct rule_row row, const char *name, const char *table)
{
    const struct field *field = row.pair.now ? lookup(row.evaluation, row.relation, name) : NULL;
    return field && row_has(row.pair.now, field->index)
               ? rule_find(row, table, row_counter(row.pair.now, field->index))
               : (struct rule_row){row.evaluation};
}

struct rule_row parent_of(struct rule_row row)
{
    const struct table_spec *spec = row.relation->spec;
    struct rule_row parent = find_by_cell(row, spec->parent, spec->name);
    return parent.pair.now == row.pair.now ? (struct rule_row){row.evaluation} : parent;
}

struct rule_row process_of(struct rule_row row)
{
    return find_by_cell(row, "pid", "processes");
}

struct rule_row cgroup_named(struct rule_row any, const char *path)
{
    return (struct rule_row){any.evaluation, cached_relation(any.evaluation, "cgroups"),
                             cgroup_at(any.evaluation->snapshot, path)};
}

bool is_member(struct rule_row process, struct rule_row cgroup)
{
    const char *path = rule_text(cgroup, "path");
    for (const char *own = rule_text(process, "cgroup_paths"); path && own; own = next_line(own))
        if (path_within(own, path))
            return true;
    return false;
}

struct rule_row cgroup_of(struct rule_row process)
{
    return cgroup_named(process, rule_text(process, "cgroup"));
}

struct rule_row container_of(struct rule_row process)
{
    return cgroup_named(process, rule_text(process, "container_path"));
}

struct row_collector {
    struct rule_row like;
    rule_row_vector *items;
};

static void list_row(void *context, const struct row *before, const struct row *now)
{
    struct row_collector *collector = context;
    if (now)
        vector_push(collector->items, collector->like)->pair = (struct row_pair){now, before};
}

static const rule_row_vector *list_rows(struct evaluation *evaluation, const char *table, bool all)
{
    static const rule_row_vector none;
    const struct relation *relation = cached_relation(evaluation, table);
    if (!relation)
        return &none;
    struct row_cache *cache = &evaluation->row_caches[relation->slot];
    struct row_collector collector = {{evaluation, relation}, all ? &cache->all : &cache->changed};
    uint64_t *cached_in = all ? &cache->all_in : &cache->changed_in;
    const struct table *now = evaluation->snapshot->now[relation->slot];
    const struct table *before = evaluation->snapshot->before[relation->slot];
    if (*cached_in == evaluation->number)
        return collector.items;
    *cached_in = evaluation->number;
    collector.items->count = 0;
    if (!all)
        table_diff(before, now, list_row, &collector);
    for (size_t i = 0; all && i < table_size(now); i++)
        list_row(&collector, table_find(before, now->rows.items[i]->key), now->rows.items[i]);
    return collector.items;
}

const rule_row_vector *rule_all_rows(struct rule_row any, const char *table)
{
    return list_rows(any.evaluation, table, true);
}

const rule_row_vector *rule_changed_rows(struct rule_row any, const char *table)
{
    return list_rows(any.evaluation, table, false);
}

struct short_string short_format(const char *format, ...)
{
    struct short_string string;
    FORMAT_ARGUMENTS(string.text, format);
    return string;
}

bool rule_is_in(struct rule_row row, const char *table)
{
    return row.relation && equals(row.relation->spec->name, table);
}

/* For code that serves the rows of every table. NULL if this row's table has no such column. */
static const char *text_if_any(struct rule_row row, const char *name)
{
    return relation_find_field(row.relation, name) ? rule_text(row, name) : NULL;
}

static const char *subject_of(struct rule_row row)
{
    const char *const names[] = {
        rule_is_in(row, "processes") ? NULL : text_if_any(row, "container"),
        rule_is_in(row, "accelerators") ? text_if_any(row, "bus_id") : text_if_any(row, "path"),
        rule_is_in(row, "accelerators") ? text_if_any(row, "uuid") : NULL,
        text_if_any(row, "name"),
        text_if_any(row, "mount_point"),
        text_if_any(row, "bus_id")};
    array_each(name, names)
        if (*name)
            return *name;
    return "system";
}

/* A pod's own cgroup has the pod's limits, but only its containers know the pod's name. */
static const char *pod_of_children(struct rule_row cgroup)
{
    const char *path = rule_text(cgroup, "path"), *pod = NULL;
    if (!path || !strstr(path_leaf(path), "pod"))
        return NULL;
    vector_each(child, rule_all_rows(cgroup, "cgroups")) {
        const char *child_pod = rule_text(*child, "pod");
        if (!rule_text(*child, "container") || parent_of(*child).pair.now != cgroup.pair.now)
            continue;
        if (!child_pod || (pod && !equals(pod, child_pod)))
            return NULL;
        pod = child_pod;
    }
    return pod;
}

static struct short_string cgroup_label(struct rule_row cgroup)
{
    const char *container = rule_text(cgroup, "container");
    const char *pod = container ? rule_text(cgroup, "pod") : pod_of_children(cgroup);
    if (!pod)
        return short_format("%s", subject_of(cgroup));
    return container ? short_format("%s in pod %s", container, pod) : short_format("pod %s", pod);
}

struct short_string rule_label(struct rule_row row)
{
    const char *container = text_if_any(row, "container");
    if (rule_is_in(row, "cgroups"))
        return cgroup_label(row);
    if (rule_is_in(row, "accelerators"))
        return short_format("GPU %.0f", rule_number(row, "index"));
    if (rule_is_in(row, "processes"))
        return short_format("%s (pid %.0f)%s%s",
                            rule_text(row, "title") ? rule_text(row, "title") : subject_of(row),
                            rule_number(row, "pid"), container ? " in " : "",
                            container ? container : "");
    return short_format("%s", rule_is_in(row, "system") ? "the machine" : subject_of(row));
}

void describe_subject(struct row *finding, struct rule_row row)
{
    bool has_pid = relation_find_field(row.relation, "pid");
    struct rule_row process = has_pid ? process_of(row) : (struct rule_row){row.evaluation};
    struct rule_row located = process.pair.now ? process : row;
    const char *path = rule_is_in(row, "cgroups") ? rule_text(row, "path") : NULL;
    row_set_string(finding, FINDING_SUBJECT, subject_of(row));
    row_set_string(finding, FINDING_CONTAINER, text_if_any(located, "container"));
    row_set_string(finding, FINDING_CGROUP, path ? path : text_if_any(located, "cgroup"));
    row_set_string(finding, FINDING_PATHS, path ? path : text_if_any(located, "cgroup_paths"));
    if (!row_has(finding, FINDING_PATHS))
        row_copy_cell(finding, FINDING_PATHS, finding, FINDING_CGROUP);
    row_set_string(finding, FINDING_USER, rule_text(process, "user"));
    if (process.pair.now)
        row_set_counter(finding, FINDING_PID, process.pair.now->key.id);
    if (rule_number(process, "uid") >= 0)
        row_set(finding, FINDING_UID, (int64_t)fmin(rule_number(process, "uid"), UINT32_MAX));

    struct rule_row card = rule_find(row, "accelerators", row.pair.now->key.id);
    describe_evidence(finding,
                      rule_is_in(row, "accelerator_clients") && card.pair.now ? card : row);
}

void describe_evidence(struct row *finding, struct rule_row evidence)
{
    row_set_string(finding, FINDING_EVIDENCE, evidence.relation->spec->name);
    row_set_counter(finding, FINDING_EVIDENCE_ID, evidence.pair.now->key.id);
    row_set_counter(finding, FINDING_EVIDENCE_GENERATION, evidence.pair.now->key.generation);
}

struct short_string bytes_text(double bytes)
{
    char brief[NUMBER_SIZE];
    if (!isfinite(bytes))
        return short_format("(size unknown)");
    int digits = (int)strspn(format_bytes(brief, bytes), "-.0123456789");
    return brief[digits] ? short_format("%.*s %ciB", digits, brief, brief[digits])
                         : count_text(bytes, "byte");
}

struct short_string count_text(double count, const char *noun)
{
    char digits[NUMBER_SIZE];
    format_grouped(digits, count);
    return short_format("%s %s%s", digits, noun, equals(digits, "1") ? "" : "s");
}

struct short_string duration_text(double seconds)
{
    if (seconds < 99.5)
        return count_text(fmax(seconds, 1), "second");
    return seconds < 99.5 * 60 ? count_text(seconds / 60, "minute")
                               : count_text(seconds / 3600, "hour");
}

struct short_string cpus_text(double percent)
{
    char count[NUMBER_SIZE];
    format_exact(count, percent / 100, percent < 995 ? 2 : 1);
    return short_format("%s CPU%s", count, equals(count, "1") ? "" : "s");
}
