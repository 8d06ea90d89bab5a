/* Adds counters, findings and events to a run summary. */
#include "findings/findings.h"
#include "output/report/run_summary.h"

#define MAX_COUNTERS 256

static struct counter_total *count_of(struct run_summary *run, const struct text *event)
{
    vector_each(count, &run->counts)
        if (text_equal(count->event, event))
            return count;
    if (run->counts.count == MAX_COUNTERS)
        return NULL;
    struct counter_total *count = vector_push(&run->counts, (struct counter_total){.all = true});
    text_replace(&count->event, event);
    return count;
}

void run_summary_counts(struct run_summary *run)
{
    static const char *const scopes[] = {[OF_MACHINE] = "system",
                                         [OF_JOB] = "job",
                                         [OF_CGROUPS] = "cgroup",
                                         [OF_PROCESSES] = "process"};
    const struct table *counters = snapshot_table(run->last, "counters");
    for (size_t i = 0; i < table_size(counters); i++) {
        const struct row *row = counters->rows.items[i];
        const struct text *event = run_summary_text(run, "counters", "event", row);
        const struct text *note = run_summary_text(run, "counters", "note", row);
        bool wanted = event && equals(text_or(run_summary_text(run, "counters", "scope", row), ""),
                                      scopes[run->subject]);
        struct counter_total *count = wanted ? count_of(run, event) : NULL;
        if (!count)
            continue;
        double amount = run_summary_number(run, "counters", "count", row);
        count->sum += isnan(amount) ? 0 : amount;
        count->any |= !isnan(amount);
        count->all &= !isnan(amount);
        count->scaled |= run_summary_number(run, "counters", "running_percent", row) < 99.995;
        text_replace(&count->unit, run_summary_text(run, "counters", "unit", row));
        if (note)
            text_replace(&count->note, note);
    }
}

static struct annotation *add_annotation(struct run_summary *run, struct annotation annotation,
                                         const char *table, const struct row *row)
{
    /* Events may fill only half of the list, so that findings always have room. */
    if (run->annotations.count >= (annotation.is_finding ? MAX_ANNOTATIONS : MAX_ANNOTATIONS / 2)) {
        run->annotations_left_out += !annotation.is_finding;
        return NULL;
    }
    struct annotation *added = vector_push(&run->annotations, annotation);
    text_replace(&added->kind, run_summary_text(run, table, "kind", row));
    text_replace(&added->severity, run_summary_text(run, table, "severity", row));
    text_replace(&added->text, run_summary_text(run, table, "text", row));
    return added;
}

static void note_finding(struct run_summary *run, const char *table, const struct row *row)
{
    struct annotation *known = NULL;
    vector_each(annotation, &run->annotations)
        if (annotation->is_finding && key_equal(annotation->key, row->key))
            known = annotation;
    bool is_new = !known;
    if (is_new)
        known = add_annotation(
            run, (struct annotation){row->key, true, .from_ns = finding_start_ns(row)}, table, row);
    if (!known)
        return;
    known->is_open = !row_has(row, FINDING_ENDED);
    known->to_ns = known->is_open ? run->period->to_ns : row_number(row, FINDING_END_NS);
    if (finding_is_explained(row))
        text_replace(&known->explained_by, row_text(row, FINDING_EXPLAINED_BY));
    /* While a finding lasts, its latest words are the most true, unless they are less severe. */
    enum severity kept = severity_named(known->severity);
    if (is_new || finding_has_better_text(row, kept) ||
        (known->is_open && finding_severity(row) == kept)) {
        known->as_of_ns = row_has(row, FINDING_IS_CLOSING) ? 0 : row_number(row, FINDING_AS_OF_NS);
        text_replace(&known->severity, row_text(row, FINDING_SEVERITY));
        text_replace(&known->text, row_text(row, FINDING_TEXT));
    }
}

void run_summary_annotations(struct run_summary *run)
{
    const char *const tables[] = {finding_spec.name, finding_change_spec.name};
    const struct table *events = snapshot_table(run->last, "events");
    array_each(name, tables) {
        const struct table *findings = snapshot_table(run->last, *name);
        for (size_t i = 0; i < table_size(findings); i++)
            note_finding(run, *name, findings->rows.items[i]);
    }
    for (size_t i = 0; i < table_size(events); i++) {
        const struct row *event = events->rows.items[i];
        if (event_severity(run->last, (struct row_pair){event}) > SEVERITY_MINOR)
            add_annotation(run,
                           (struct annotation){.from_ns = run->period->to_ns, run->period->to_ns},
                           "events", event);
    }
}
