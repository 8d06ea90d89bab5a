#include "output/metrics/series.h"

#include <limits.h>

#include "query/aggregate.h"
#include "query/view.h"

/* A row with its labels. */
struct labelled_row {
    struct row_pair pair;
    char *labels;
    size_t count; /* in the first row with these labels, how many rows have them; otherwise 0 */
};

struct series_writer {
    struct exposition *exposition;
    const struct metric_group *group;
    const struct snapshot *snapshot;
    const struct rate_totals *totals;
    VECTOR(struct labelled_row) rows;
    struct buffer labels;
};

static const char *text_of(const struct series_writer *writer, const char *table,
                           const char *column, struct row_pair pair)
{
    const struct field *field = schema_field(writer->snapshot->schema, table, column);
    return text_or(field_value(writer->snapshot, field, pair).text, NULL);
}

static const char *cgroup_path(const struct series_writer *writer, struct row_pair pair)
{
    const struct snapshot *snapshot = writer->snapshot;
    const struct relation *relation = writer->group->relation;
    if (relation_find_field(relation, "cgroup"))
        return text_of(writer, relation->spec->name, "cgroup", pair);
    struct value pid = field_value(snapshot, relation_find_field(relation, "pid"), pair);
    int slot = schema_slot(snapshot->schema, "processes");
    return pid.known ? text_of(writer, "processes", "container_path",
                               row_pair_find_id(snapshot, slot, (uint64_t)to_int(pid)))
                     : NULL;
}

/*
 * Adds the pod and namespace labels. Only a container's top cgroup has them, so this searches
 * upwards from the row's cgroup.
 */
static void add_pod(struct series_writer *writer, struct row_pair pair)
{
    const char *own = cgroup_path(writer, pair);
    char path[PATH_MAX];
    FORMAT(path, "%s", own ? own : "");
    for (char *end = path + strlen(path); end && end > path; end = strrchr(path, '/')) {
        *end = '\0';
        struct row_pair cgroup = cgroup_at(writer->snapshot, path);
        if (text_of(writer, "cgroups", "container", cgroup)) {
            label_add(&writer->labels, "pod", text_of(writer, "cgroups", "pod", cgroup));
            label_add(&writer->labels, "namespace",
                      text_of(writer, "cgroups", "namespace", cgroup));
            return;
        }
    }
}

static void add_labels(struct series_writer *writer, const label_vector *labels,
                       struct row_pair pair)
{
    vector_each(label, labels) {
        char number[NUMBER_SIZE];
        struct value value = field_value(writer->snapshot, label->field, pair);
        if (value.known)
            label_add(&writer->labels, label->name,
                      value.text ? value.text->bytes : format_fixed(number, value.number, 0));
    }
}

static int compare_labelled_rows(const void *left, const void *right)
{
    const struct labelled_row *a = left, *b = right;
    int order = strverscmp(a->labels, b->labels);
    return order ? order : key_compare(a->pair.now->key, b->pair.now->key);
}

/*
 * Sorts the rows by their labels, and counts those with equal labels: Prometheus accepts only one
 * value for each series.
 */
static void collect_rows(struct series_writer *writer, const struct filter *filter)
{
    struct view view = {0};
    view_build(&view, writer->snapshot, &(struct query){writer->group->relation, filter});
    vector_each(pair, &view.rows) {
        buffer_clear(&writer->labels);
        add_labels(writer, &writer->group->identity, *pair);
        if (writer->group->merges)
            add_pod(writer, *pair);
        vector_push(&writer->rows, (struct labelled_row){*pair, xstrdup(writer->labels.bytes)});
    }
    view_free(&view);
    vector_sort(&writer->rows, compare_labelled_rows);
    struct labelled_row *first = NULL;
    vector_each(item, &writer->rows) {
        if (!first || !equals(first->labels, item->labels))
            first = item;
        first->count++;
    }
}

static struct value read_metric(const struct series_writer *writer, const struct metric *metric,
                                struct row_pair pair)
{
    const struct field *field = metric->field;
    if (metric->source == FROM_RATE_TOTAL)
        return rate_total_value(writer->totals, field, pair.now->key);
    if (metric->source != FROM_COUNTER)
        return field_value(writer->snapshot, field, pair);
    const struct row *row = field->slot == field->relation->slot
                                ? pair.now
                                : table_find(writer->snapshot->now[field->slot], pair.now->key);
    if (!row || !row_has(row, field->index))
        return (struct value){0};
    return (struct value){.known = true, .number = (double)row_counter(row, field->index)};
}

static void restart_labels(struct series_writer *writer, const struct labelled_row *item)
{
    buffer_clear(&writer->labels);
    buffer_add_string(&writer->labels, item->labels);
}

static void expose_row(struct series_writer *writer, const struct metric *metric,
                       const struct labelled_row *item)
{
    struct value value = read_metric(writer, metric, item->pair);
    for (size_t i = 1; value.known && writer->group->merges && i < item->count; i++)
        aggregate_value(metric->field->column->aggregate, &value,
                        read_metric(writer, metric, item[i].pair));
    if (!value.known || value.partial)
        return;
    if (metric->source != FROM_STATE) {
        expose_sample(writer->exposition, item->labels, value.number * metric->factor);
        return;
    }
    restart_labels(writer, item);
    label_add(&writer->labels, metric->field->column->name, text_or(value.text, NULL));
    expose_sample(writer->exposition, writer->labels.bytes, 1);
}

static void expose_row_count(struct series_writer *writer)
{
    const struct metric_group *group = writer->group;
    if (!group->merges && !group->info_labels.count)
        return;
    expose_family(writer->exposition, group->count_name, "gauge", group->count_help);
    vector_each(item, &writer->rows) {
        restart_labels(writer, item);
        add_labels(writer, &group->info_labels, item->pair);
        if (item->count && (group->merges || writer->labels.length > strlen(item->labels)))
            expose_sample(writer->exposition, writer->labels.bytes,
                          group->merges ? (double)item->count : 1);
    }
}

void expose_group(struct exposition *exposition, const struct metric_group *group,
                  const struct snapshot *snapshot, const struct filter *filter,
                  const struct rate_totals *totals)
{
    struct series_writer writer = {exposition, group, snapshot, totals};
    collect_rows(&writer, filter);
    expose_row_count(&writer);
    vector_each(metric, &group->metrics) {
        bool counts = metric->source == FROM_COUNTER || metric->source == FROM_RATE_TOTAL;
        expose_family(exposition, metric->name, counts ? "counter" : "gauge", metric->help);
        vector_each(item, &writer.rows)
            if (item->count)
                expose_row(&writer, metric, item);
    }
    vector_each(item, &writer.rows)
        free(item->labels);
    vector_free(&writer.rows);
    buffer_free(&writer.labels);
}
