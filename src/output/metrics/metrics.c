#include "output/metrics/metrics.h"

#include "findings/rule_api.h"
#include "output/metrics/by_program.h"
#include "output/metrics/health.h"
#include "output/metrics/series.h"

struct series_count {
    char *labels;
    uint64_t rows;
};

/* Counts all rows of a momentary table since hwtop started, by kind and severity. */
struct event_counter {
    const struct relation *relation;
    char *name;
    VECTOR(struct series_count) counts;
};

static struct series_count *count_for(struct event_counter *counter, const char *kind,
                                      const char *severity)
{
    struct buffer labels = {0};
    struct series_count *found = NULL;
    label_add(&labels, "kind", kind);
    label_add(&labels, "severity", severity);
    vector_each(count, &counter->counts)
        if (equals(count->labels, labels.bytes))
            found = count;
    if (!found)
        found = vector_push(&counter->counts, (struct series_count){xstrdup(labels.bytes)});
    buffer_free(&labels);
    return found;
}

/* Prometheus's increase() misses the first rise of a series unless it has seen the series at 0. */
static void add_zero_series(struct event_counter *counter, struct event_kind kind)
{
    for (enum severity severity = kind.least; severity <= kind.most; severity++)
        count_for(counter, kind.name, severity_name(severity));
}

static struct event_counter event_counter_new(const struct relation *relation)
{
    const struct table_spec *spec = relation->spec;
    struct event_counter counter = {relation, metric_name(spec, spec->metrics.count_name)};
    if (spec->kind == TABLE_FINDING_CHANGES)
        for (size_t i = 0; i < rule_count; i++)
            add_zero_series(&counter,
                            (struct event_kind){rules[i].kind, SEVERITY_NOTICE, SEVERITY_CRITICAL});
    else
        for (size_t i = 0; i < event_kind_count; i++)
            add_zero_series(&counter, event_kinds[i]);
    return counter;
}

struct metrics {
    const struct filter *filter;
    VECTOR(struct metric_group) groups;
    VECTOR(struct event_counter) event_counters;
    struct rate_totals totals;
    struct programs *programs; /* NULL if processes are not served */
    struct metric_group program_group;
    size_t max_programs;
};

struct metrics *metrics_new(const struct schema *schema, const struct printer *printer,
                            const struct metric_options *options, size_t max_programs)
{
    struct metrics *metrics = xcalloc(1, sizeof *metrics);
    metrics->filter = printer->filter;
    metrics->max_programs = max_programs;
    vector_each(section, &printer->sections) {
        const struct relation *relation = section->relation;
        struct metric_group group;
        if (equals(relation->spec->name, "processes")) {
            metrics->programs = programs_new(schema);
            metric_group_init(&metrics->program_group, programs_relation(metrics->programs),
                              options);
        } else if (metric_group_init(&group, relation, options)) {
            vector_push(&metrics->groups, group);
        }
        if (spec_is_momentary(relation->spec) && relation->spec->metrics.count_name)
            vector_push(&metrics->event_counters, event_counter_new(relation));
    }
    vector_each(group, &metrics->groups)
        vector_each(metric, &group->metrics)
            if (metric->source == FROM_RATE_TOTAL)
                rate_totals_follow(&metrics->totals, metric->field);
    return metrics;
}

void metrics_free(struct metrics *metrics)
{
    if (!metrics)
        return;
    vector_each(group, &metrics->groups)
        metric_group_free(group);
    vector_free(&metrics->groups);
    vector_each(counter, &metrics->event_counters) {
        vector_each(count, &counter->counts)
            free(count->labels);
        vector_free(&counter->counts);
        free(counter->name);
    }
    vector_free(&metrics->event_counters);
    rate_totals_free(&metrics->totals);
    metric_group_free(&metrics->program_group);
    programs_free(metrics->programs);
    free(metrics);
}

static void count_rows(struct event_counter *counter, const struct snapshot *snapshot,
                       const struct filter *filter)
{
    const struct field *kind = relation_field(counter->relation, "kind");
    const struct field *severity = relation_field(counter->relation, "severity");
    /* A finding has one row when it begins and another when it ends. Only the first counts. */
    bool of_findings = spec_has_findings(counter->relation->spec);
    const struct field *ended = of_findings ? relation_field(counter->relation, "ended") : NULL;
    struct view view = {0};
    view_build(&view, snapshot, &(struct query){counter->relation, filter});
    vector_each(pair, &view.rows)
        if (!field_value(snapshot, ended, *pair).known)
            count_for(counter, text_or(field_value(snapshot, kind, *pair).text, NULL),
                      text_or(field_value(snapshot, severity, *pair).text, NULL))
                ->rows++;
    view_free(&view);
}

void metrics_add(struct metrics *metrics, const struct snapshot *snapshot)
{
    rate_totals_add(&metrics->totals, snapshot);
    vector_each(counter, &metrics->event_counters)
        count_rows(counter, snapshot, metrics->filter);
    if (metrics->programs)
        programs_add(metrics->programs, snapshot, metrics->filter);
}

void expose_metrics(struct exposition *exposition, const struct metrics *metrics,
                    const struct snapshot *snapshot)
{
    expose_health(exposition, snapshot);
    vector_each(group, &metrics->groups)
        expose_group(exposition, group, snapshot, metrics->filter, &metrics->totals);
    if (metrics->programs) {
        struct snapshot *chosen = programs_choose(metrics->programs, metrics->max_programs);
        expose_group(exposition, &metrics->program_group, chosen, NULL, &metrics->totals);
        snapshot_unref(chosen);
    }
    vector_each(counter, &metrics->event_counters) {
        expose_family(exposition, counter->name, "counter",
                      counter->relation->spec->metrics.count_help);
        vector_each(count, &counter->counts)
            expose_sample(exposition, count->labels, (double)count->rows);
    }
}
