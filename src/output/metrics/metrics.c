#include "output/metrics/metrics.h"

#include "findings/rule_api.h"
#include "output/metrics/by_program.h"
#include "output/metrics/health.h"
#include "output/metrics/series.h"

struct count {
    char *labels;
    uint64_t rows;
};

struct tally {
    const struct relation *relation;
    char *name;
    VECTOR(struct count) counts;
};

static struct count *count_for(struct tally *tally, const char *kind, const char *severity)
{
    struct buffer labels = {0};
    struct count *found = NULL;
    label_add(&labels, "kind", kind);
    label_add(&labels, "severity", severity);
    vector_each(count, &tally->counts)
        if (equals(count->labels, labels.bytes))
            found = count;
    if (!found)
        found = vector_push(&tally->counts, (struct count){xstrdup(labels.bytes)});
    buffer_free(&labels);
    return found;
}

/* Prometheus's increase() misses the first rise of a series unless it has seen the series at 0. */
static void start_at_zero(struct tally *tally, struct event_kind kind)
{
    for (enum severity severity = kind.least; severity <= kind.most; severity++)
        count_for(tally, kind.name, severity_name(severity));
}

static struct tally tally_new(const struct relation *relation)
{
    const struct table_spec *spec = relation->spec;
    struct tally tally = {relation, metric_name(spec, spec->metrics.count_name)};
    if (spec->kind == TABLE_FINDING_CHANGES)
        for (size_t i = 0; i < rule_count; i++)
            start_at_zero(&tally,
                          (struct event_kind){rules[i].kind, SEVERITY_NOTICE, SEVERITY_CRITICAL});
    else
        for (size_t i = 0; i < event_kind_count; i++)
            start_at_zero(&tally, event_kinds[i]);
    return tally;
}

struct metrics {
    const struct filter *filter;
    VECTOR(struct subject) subjects;
    VECTOR(struct tally) tallies;
    struct integrals integrals;
    struct programs *programs; /* NULL if processes are not served */
    struct subject of_programs;
    size_t most_programs;
};

struct metrics *metrics_new(const struct schema *schema, const struct printer *printer,
                            const struct naming *naming, size_t most_programs)
{
    struct metrics *metrics = xcalloc(1, sizeof *metrics);
    metrics->filter = printer->filter;
    metrics->most_programs = most_programs;
    vector_each(section, &printer->sections) {
        const struct relation *relation = section->relation;
        struct subject subject;
        if (equals(relation->spec->name, "processes")) {
            metrics->programs = programs_new(schema);
            subject_init(&metrics->of_programs, programs_relation(metrics->programs), naming);
        } else if (subject_init(&subject, relation, naming)) {
            vector_push(&metrics->subjects, subject);
        }
        if (spec_is_momentary(relation->spec) && relation->spec->metrics.count_name)
            vector_push(&metrics->tallies, tally_new(relation));
    }
    vector_each(subject, &metrics->subjects)
        vector_each(metric, &subject->metrics)
            if (metric->reading == READ_INTEGRAL)
                integrals_follow(&metrics->integrals, metric->field);
    return metrics;
}

void metrics_free(struct metrics *metrics)
{
    if (!metrics)
        return;
    vector_each(subject, &metrics->subjects)
        subject_free(subject);
    vector_free(&metrics->subjects);
    vector_each(tally, &metrics->tallies) {
        vector_each(count, &tally->counts)
            free(count->labels);
        vector_free(&tally->counts);
        free(tally->name);
    }
    vector_free(&metrics->tallies);
    integrals_free(&metrics->integrals);
    subject_free(&metrics->of_programs);
    programs_free(metrics->programs);
    free(metrics);
}

static void count_rows(struct tally *tally, const struct snapshot *snapshot,
                       const struct filter *filter)
{
    const struct field *kind = relation_field(tally->relation, "kind");
    const struct field *severity = relation_field(tally->relation, "severity");
    /* A finding has one row when it begins and another when it ends. Only the first counts. */
    bool of_findings = spec_has_findings(tally->relation->spec);
    const struct field *ended = of_findings ? relation_field(tally->relation, "ended") : NULL;
    struct view view = {0};
    view_build(&view, snapshot, &(struct query){tally->relation, filter});
    vector_each(pair, &view.records)
        if (!field_value(snapshot, ended, *pair).known)
            count_for(tally, text_or(field_value(snapshot, kind, *pair).text, NULL),
                      text_or(field_value(snapshot, severity, *pair).text, NULL))
                ->rows++;
    view_free(&view);
}

void metrics_add(struct metrics *metrics, const struct snapshot *snapshot)
{
    integrals_add(&metrics->integrals, snapshot);
    vector_each(tally, &metrics->tallies)
        count_rows(tally, snapshot, metrics->filter);
    if (metrics->programs)
        programs_add(metrics->programs, snapshot, metrics->filter);
}

void expose_metrics(struct exposition *exposition, const struct metrics *metrics,
                    const struct snapshot *snapshot)
{
    expose_health(exposition, snapshot);
    vector_each(subject, &metrics->subjects)
        expose_subject(exposition, subject, snapshot, metrics->filter, &metrics->integrals);
    if (metrics->programs) {
        struct snapshot *chosen = programs_choose(metrics->programs, metrics->most_programs);
        expose_subject(exposition, &metrics->of_programs, chosen, NULL, &metrics->integrals);
        snapshot_unref(chosen);
    }
    vector_each(tally, &metrics->tallies) {
        expose_family(exposition, tally->name, "counter",
                      tally->relation->spec->metrics.count_help);
        vector_each(count, &tally->counts)
            expose_sample(exposition, count->labels, (double)count->rows);
    }
}
