#include "output/metrics/metrics.h"

#include "output/metrics/health.h"
#include "output/metrics/programs.h"
#include "output/metrics/series.h"

/* Tables whose rows belong to one sample are counted, by kind and severity. */
static const struct happening {
    const char *table;
    const char *unless; /* a row with this column is not counted */
    const char *name, *help;
} happenings[] = {
    {"events", NULL, "hwtop_events_total", "Exits, kills, starts and stops since hwtop started."},
    {"finding_changes", "ended", "hwtop_findings_total", "Findings since hwtop started."},
};

struct count {
    char *labels;
    uint64_t rows;
};

struct tally {
    const struct happening *happening;
    const struct relation *relation;
    VECTOR(struct count) counts;
};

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
        array_each(happening, happenings)
            if (equals(happening->table, relation->spec->name))
                vector_push(&metrics->tallies, (struct tally){happening, relation});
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
    }
    vector_free(&metrics->tallies);
    integrals_free(&metrics->integrals);
    subject_free(&metrics->of_programs);
    programs_free(metrics->programs);
    free(metrics);
}

static struct count *count_for(struct tally *tally, const char *labels)
{
    vector_each(count, &tally->counts)
        if (equals(count->labels, labels))
            return count;
    return vector_push(&tally->counts, (struct count){xstrdup(labels)});
}

static void count_rows(struct tally *tally, const struct snapshot *snapshot,
                       const struct filter *filter)
{
    static const char *const names[] = {"kind", "severity"};
    const struct field *unless = relation_field(tally->relation, tally->happening->unless);
    struct buffer labels = {0};
    struct view view = {0};
    view_build(&view, snapshot, &(struct query){tally->relation, filter});
    vector_each(record, &view.records) {
        if (field_value(snapshot, unless, *record).known)
            continue;
        buffer_clear(&labels);
        array_each(name, names) {
            const struct field *field = relation_field(tally->relation, *name);
            label_add(&labels, *name, text_or(field_value(snapshot, field, *record).text, NULL));
        }
        count_for(tally, labels.bytes)->rows++;
    }
    view_free(&view);
    buffer_free(&labels);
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
        expose_family(exposition, tally->happening->name, "counter", tally->happening->help);
        vector_each(count, &tally->counts)
            expose_sample(exposition, count->labels, (double)count->rows);
    }
}
