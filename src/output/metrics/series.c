#include "output/metrics/series.h"

#include <limits.h>

#include "query/aggregate.h"
#include "query/view.h"

/* A row with its labels. */
struct member {
    struct row_pair pair;
    char *labels;
    size_t count; /* of the rows from here on that have the same; 0 in all but the first */
};

struct roll {
    struct exposition *exposition;
    const struct subject *subject;
    const struct snapshot *snapshot;
    const struct integrals *integrals;
    VECTOR(struct member) members;
    struct buffer labels;
};

static const char *text_of(const struct roll *roll, const char *table, const char *column,
                           struct row_pair pair)
{
    const struct field *field = schema_field(roll->snapshot->schema, table, column);
    return text_or(field_value(roll->snapshot, field, pair).text, NULL);
}

static const char *cgroup_path(const struct roll *roll, struct row_pair pair)
{
    const struct snapshot *snapshot = roll->snapshot;
    const struct relation *relation = roll->subject->relation;
    if (relation_field(relation, "cgroup"))
        return text_of(roll, relation->spec->name, "cgroup", pair);
    struct value pid = field_value(snapshot, relation_field(relation, "pid"), pair);
    int slot = schema_slot(snapshot->schema, "processes");
    return pid.known ? text_of(roll, "processes", "container_path",
                               row_pair_find_id(snapshot, slot, (uint64_t)to_int(pid)))
                     : NULL;
}

/* Only a container's own cgroup carries its names, and not those nested in it. */
static void add_pod(struct roll *roll, struct row_pair pair)
{
    const char *own = cgroup_path(roll, pair);
    char path[PATH_MAX];
    FORMAT(path, "%s", own ? own : "");
    for (char *end = path + strlen(path); end && end > path; end = strrchr(path, '/')) {
        *end = '\0';
        struct row_pair cgroup = cgroup_at(roll->snapshot, path);
        if (text_of(roll, "cgroups", "container", cgroup)) {
            label_add(&roll->labels, "pod", text_of(roll, "cgroups", "pod", cgroup));
            label_add(&roll->labels, "namespace", text_of(roll, "cgroups", "namespace", cgroup));
            return;
        }
    }
}

static void add_labels(struct roll *roll, const label_vector *labels, struct row_pair pair)
{
    vector_each(label, labels) {
        char number[NUMBER_SIZE];
        struct value value = field_value(roll->snapshot, label->field, pair);
        if (value.known)
            label_add(&roll->labels, label->name,
                      value.text ? value.text->bytes : format_fixed(number, value.number, 0));
    }
}

static int compare_members(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    int order = strverscmp(a->labels, b->labels);
    return order ? order : key_compare(a->pair.now->key, b->pair.now->key);
}

/* Prometheus takes only one sample of a series, so rows with the same labels are brought together.
 */
static void call_roll(struct roll *roll, const struct filter *filter)
{
    struct view view = {0};
    view_build(&view, roll->snapshot, &(struct query){roll->subject->relation, filter});
    vector_each(pair, &view.records) {
        buffer_clear(&roll->labels);
        add_labels(roll, &roll->subject->identity, *pair);
        if (roll->subject->merges)
            add_pod(roll, *pair);
        vector_push(&roll->members, (struct member){*pair, xstrdup(roll->labels.bytes)});
    }
    view_free(&view);
    vector_sort(&roll->members, compare_members);
    struct member *first = NULL;
    vector_each(member, &roll->members) {
        if (!first || !equals(first->labels, member->labels))
            first = member;
        first->count++;
    }
}

static struct value read_metric(const struct roll *roll, const struct metric *metric,
                                struct row_pair pair)
{
    const struct field *field = metric->field;
    if (metric->reading == READ_INTEGRAL)
        return integral_value(roll->integrals, field, pair.now->key);
    if (metric->reading != READ_COUNTER)
        return field_value(roll->snapshot, field, pair);
    const struct row *row = field->slot == field->relation->slot
                                ? pair.now
                                : table_find(roll->snapshot->now[field->slot], pair.now->key);
    if (!row || !row_has(row, field->index))
        return (struct value){0};
    return (struct value){.known = true, .number = (double)row_counter(row, field->index)};
}

static void restart_labels(struct roll *roll, const struct member *member)
{
    buffer_clear(&roll->labels);
    buffer_add_string(&roll->labels, member->labels);
}

static void expose_member(struct roll *roll, const struct metric *metric,
                          const struct member *member)
{
    struct value value = read_metric(roll, metric, member->pair);
    for (size_t i = 1; value.known && roll->subject->merges && i < member->count; i++)
        aggregate_value(metric->field->column->aggregate, &value,
                        read_metric(roll, metric, member[i].pair));
    if (!value.known || value.partial)
        return;
    if (metric->reading != READ_STATE) {
        expose_sample(roll->exposition, member->labels, value.number * metric->factor);
        return;
    }
    restart_labels(roll, member);
    label_add(&roll->labels, metric->field->column->name, text_or(value.text, NULL));
    expose_sample(roll->exposition, roll->labels.bytes, 1);
}

static void expose_summary(struct roll *roll)
{
    const struct subject *subject = roll->subject;
    if (!subject->merges && !subject->facts.count)
        return;
    expose_family(roll->exposition, subject->summary, "gauge", subject->summary_help);
    vector_each(member, &roll->members) {
        restart_labels(roll, member);
        add_labels(roll, &subject->facts, member->pair);
        if (member->count && (subject->merges || roll->labels.length > strlen(member->labels)))
            expose_sample(roll->exposition, roll->labels.bytes,
                          subject->merges ? (double)member->count : 1);
    }
}

void expose_subject(struct exposition *exposition, const struct subject *subject,
                    const struct snapshot *snapshot, const struct filter *filter,
                    const struct integrals *integrals)
{
    struct roll roll = {exposition, subject, snapshot, integrals};
    call_roll(&roll, filter);
    expose_summary(&roll);
    vector_each(metric, &subject->metrics) {
        bool counts = metric->reading == READ_COUNTER || metric->reading == READ_INTEGRAL;
        expose_family(exposition, metric->name, counts ? "counter" : "gauge", metric->help);
        vector_each(member, &roll.members)
            if (member->count)
                expose_member(&roll, metric, member);
    }
    vector_each(member, &roll.members)
        free(member->labels);
    vector_free(&roll.members);
    buffer_free(&roll.labels);
}
