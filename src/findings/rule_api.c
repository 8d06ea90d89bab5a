/* Reading the sample under review, and putting it into words. */

#include "findings/internal.h"
#include "query/cgroup_match.h"
#include "util/path.h"

/* By the address of the name, so that rules can use names and not pay for a search. */
static const void *look_up(struct review *review, const struct relation *relation, const char *name)
{
    uint64_t mixed = ((uintptr_t)name ^ (uintptr_t)relation) * UINT64_C(0x9e3779b97f4a7c15);
    for (size_t at = mixed >> 32;; at++) {
        struct known_field *known = &review->known[at % KNOWN_FIELDS];
        if (!known->name)
            *known = (struct known_field){
                relation, name,
                relation ? (const void *)relation_field(relation, name)
                         : (const void *)schema_relation(review->snapshot->schema, name)};
        if (known->name == name && known->relation == relation)
            return known->found;
    }
}

const struct relation *known_relation(struct review *review, const char *table)
{
    return look_up(review, NULL, table);
}

static struct value value_of(struct item item, const char *name)
{
    return item.pair.now ? field_value(item.review->snapshot,
                                       look_up(item.review, item.relation, name), item.pair)
                         : (struct value){0};
}

double figure(struct item item, const char *name)
{
    return value_or(value_of(item, name), NAN);
}

double figure_before(struct item item, const char *name)
{
    item.pair = (struct row_pair){item.pair.before};
    return figure(item, name);
}

const char *word(struct item item, const char *name)
{
    return text_or(value_of(item, name).text, NULL);
}

bool is_excused(struct item item, const char *name)
{
    const struct field *field = look_up(item.review, item.relation, name);
    return field && item.review->snapshot->now[field->slot] &&
           field_missing_sentence(item.review->snapshot, field);
}

struct item item_find(struct item any, const char *table, uint64_t id)
{
    struct item item = {any.review, known_relation(any.review, table)};
    if (item.relation)
        item.pair = row_pair_find_id(any.review->snapshot, item.relation->slot, id);
    return item;
}

static struct item item_by_cell(struct item item, const char *name, const char *table)
{
    const struct field *field = item.pair.now ? look_up(item.review, item.relation, name) : NULL;
    return field && row_has(item.pair.now, field->index)
               ? item_find(item, table, row_counter(item.pair.now, field->index))
               : (struct item){item.review};
}

struct item parent_of(struct item item)
{
    const struct table_spec *spec = item.relation->spec;
    struct item parent = item_by_cell(item, spec->parent, spec->name);
    return parent.pair.now == item.pair.now ? (struct item){item.review} : parent;
}

struct item process_of(struct item item)
{
    return item_by_cell(item, "pid", "processes");
}

static struct item cgroup_named(struct item any, const char *path)
{
    return (struct item){any.review, known_relation(any.review, "cgroups"),
                         cgroup_at(any.review->snapshot, path)};
}

struct item cgroup_of(struct item process)
{
    return cgroup_named(process, word(process, "cgroup"));
}

struct item container_of(struct item process)
{
    return cgroup_named(process, word(process, "container_path"));
}

struct lister {
    struct item like;
    item_vector *items;
};

static void list_row(void *context, const struct row *before, const struct row *now)
{
    struct lister *lister = context;
    if (now)
        vector_push(lister->items, lister->like)->pair = (struct row_pair){now, before};
}

static const item_vector *list_items(struct review *review, const char *table, bool all)
{
    static const item_vector none;
    const struct relation *relation = known_relation(review, table);
    if (!relation)
        return &none;
    struct listing *listing = &review->listings[relation->slot];
    struct lister lister = {{review, relation}, all ? &listing->all : &listing->changed};
    uint64_t *made_in = all ? &listing->all_in : &listing->changed_in;
    const struct table *now = review->snapshot->now[relation->slot];
    const struct table *before = review->snapshot->before[relation->slot];
    if (*made_in == review->number)
        return lister.items;
    *made_in = review->number;
    lister.items->count = 0;
    if (!all)
        table_diff(before, now, list_row, &lister);
    for (size_t i = 0; all && i < table_size(now); i++)
        list_row(&lister, table_find(before, now->rows.items[i]->key), now->rows.items[i]);
    return lister.items;
}

const item_vector *all_items(struct item any, const char *table)
{
    return list_items(any.review, table, true);
}

const item_vector *changed_items(struct item any, const char *table)
{
    return list_items(any.review, table, false);
}

struct phrase phrase(const char *format, ...)
{
    struct phrase made;
    FORMAT_ARGUMENTS(made.text, format);
    return made;
}

static bool is_in(struct item item, const char *table)
{
    return item.relation && equals(item.relation->spec->name, table);
}

static const char *subject_of(struct item item)
{
    const char *const names[] = {
        is_in(item, "processes") ? NULL : word(item, "container"),
        is_in(item, "accelerators") ? word(item, "bus_id") : word(item, "path"), word(item, "name"),
        word(item, "mount_point"), word(item, "bus_id")};
    array_each(name, names)
        if (*name)
            return *name;
    return "system";
}

/* A pod's own cgroup has the pod's limits, but only its containers know the pod's name. */
static const char *pod_held_by(struct item cgroup)
{
    const char *path = word(cgroup, "path"), *pod = NULL;
    if (!path || !strstr(path_leaf(path), "pod"))
        return NULL;
    vector_each(child, all_items(cgroup, "cgroups")) {
        const char *its = word(*child, "pod");
        if (!word(*child, "container") || parent_of(*child).pair.now != cgroup.pair.now)
            continue;
        if (!its || (pod && !equals(pod, its)))
            return NULL;
        pod = its;
    }
    return pod;
}

static struct phrase cgroup_label(struct item cgroup)
{
    const char *container = word(cgroup, "container");
    const char *pod = container ? word(cgroup, "pod") : pod_held_by(cgroup);
    if (!pod)
        return phrase("%s", subject_of(cgroup));
    return container ? phrase("%s in pod %s", container, pod) : phrase("pod %s", pod);
}

struct phrase label(struct item item)
{
    const char *container = word(item, "container");
    if (is_in(item, "cgroups"))
        return cgroup_label(item);
    if (is_in(item, "accelerators"))
        return phrase("GPU %.0f", figure(item, "index"));
    if (is_in(item, "processes"))
        return phrase("%s (%.0f)%s%s", subject_of(item), figure(item, "pid"),
                      container ? " in " : "", container ? container : "");
    return phrase("%s", is_in(item, "system") ? "the machine" : subject_of(item));
}

void describe_subject(struct row *finding, struct item item)
{
    struct item process = process_of(item), evidence = item;
    struct item placed = process.pair.now ? process : item;
    const char *path = is_in(item, "cgroups") ? word(item, "path") : NULL;
    row_set_string(finding, FINDING_SUBJECT, subject_of(item));
    row_set_string(finding, FINDING_CONTAINER, word(placed, "container"));
    row_set_string(finding, FINDING_CGROUP, path ? path : word(placed, "cgroup"));
    row_set_string(finding, FINDING_PATHS, path ? path : word(placed, "cgroup_paths"));
    row_set_string(finding, FINDING_USER, word(process, "user"));
    if (process.pair.now)
        row_set_counter(finding, FINDING_PID, process.pair.now->key.id);
    if (figure(process, "uid") >= 0)
        row_set(finding, FINDING_UID, (int64_t)fmin(figure(process, "uid"), UINT32_MAX));

    struct item card = item_find(item, "accelerators", item.pair.now->key.id);
    if (is_in(item, "accelerator_clients") && card.pair.now)
        evidence = card;
    row_set_string(finding, FINDING_EVIDENCE, evidence.relation->spec->name);
    row_set_counter(finding, FINDING_EVIDENCE_ID, evidence.pair.now->key.id);
    row_set_counter(finding, FINDING_EVIDENCE_GENERATION, evidence.pair.now->key.generation);
}

struct phrase in_bytes(double bytes)
{
    struct phrase made;
    format_bytes(made.text, bytes);
    return made;
}

struct phrase in_time(double seconds)
{
    double unit = seconds < 99.5 ? 1 : seconds < 99.5 * 60 ? 60 : 3600;
    double count = fmax(round(seconds / unit), 1);
    return phrase("%.0f %s%s", count,
                  unit == 1    ? "second"
                  : unit == 60 ? "minute"
                               : "hour",
                  count == 1 ? "" : "s");
}

struct phrase in_cpus(double percent)
{
    char count[NUMBER_SIZE];
    format_exact(count, percent / 100, percent < 995 ? 2 : 1);
    return phrase("%s CPU%s", count, equals(count, "1") ? "" : "s");
}
