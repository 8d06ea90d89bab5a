/* Counters, findings and events in a tally. */
#include "findings/findings.h"
#include "output/report/run_summary.h"

#define MOST_COUNTS 256

static struct count *count_of(struct tally *tally, const struct text *event)
{
    vector_each(count, &tally->counts)
        if (text_equal(count->event, event))
            return count;
    if (tally->counts.count == MOST_COUNTS)
        return NULL;
    struct count *count = vector_push(&tally->counts, (struct count){.all = true});
    text_replace(&count->event, event);
    return count;
}

void tally_counts(struct tally *tally)
{
    static const char *const scopes[] = {[OF_MACHINE] = "system",
                                         [OF_JOB] = "job",
                                         [OF_CGROUPS] = "cgroup",
                                         [OF_PROCESSES] = "process"};
    const struct table *counters = snapshot_table(tally->last, "counters");
    for (size_t i = 0; i < table_size(counters); i++) {
        const struct row *row = counters->rows.items[i];
        const struct text *event = tally_text(tally, "counters", "event", row);
        const struct text *note = tally_text(tally, "counters", "note", row);
        bool wanted = event && equals(text_or(tally_text(tally, "counters", "scope", row), ""),
                                      scopes[tally->subject]);
        struct count *count = wanted ? count_of(tally, event) : NULL;
        if (!count)
            continue;
        double amount = tally_figure(tally, "counters", "count", row);
        count->sum += isnan(amount) ? 0 : amount;
        count->any |= !isnan(amount);
        count->all &= !isnan(amount);
        count->scaled |= tally_figure(tally, "counters", "running_percent", row) < 99.995;
        text_replace(&count->unit, tally_text(tally, "counters", "unit", row));
        if (note)
            text_replace(&count->note, note);
    }
}

static struct remark *add_remark(struct tally *tally, struct remark remark, const char *table,
                                 const struct row *row)
{
    /* Events leave room for findings. */
    if (tally->remarks.count >= (remark.is_finding ? MOST_REMARKS : MOST_REMARKS / 2)) {
        tally->remarks_left_out += !remark.is_finding;
        return NULL;
    }
    struct remark *added = vector_push(&tally->remarks, remark);
    text_replace(&added->kind, tally_text(tally, table, "kind", row));
    text_replace(&added->severity, tally_text(tally, table, "severity", row));
    text_replace(&added->text, tally_text(tally, table, "text", row));
    return added;
}

/* It keeps the words of its first or its worst moment: the last are those of its fading. */
static void note_finding(struct tally *tally, const char *table, const struct row *row)
{
    struct remark *known = NULL;
    vector_each(remark, &tally->remarks)
        if (remark->is_finding && key_equal(remark->key, row->key))
            known = remark;
    if (!known)
        known = add_remark(tally, (struct remark){row->key, true, .from_ns = finding_start_ns(row)},
                           table, row);
    if (!known)
        return;
    known->is_open = !row_has(row, FINDING_ENDED);
    known->to_ns = known->is_open ? tally->ended_ns : row_number(row, FINDING_END_NS);
    if (finding_severity(row) > severity_named(known->severity)) {
        text_replace(&known->severity, row_text(row, FINDING_SEVERITY));
        text_replace(&known->text, row_text(row, FINDING_TEXT));
    }
}

void tally_remarks(struct tally *tally)
{
    const char *const tables[] = {finding_spec.name, finding_change_spec.name};
    const struct table *events = snapshot_table(tally->last, "events");
    array_each(name, tables) {
        const struct table *findings = snapshot_table(tally->last, *name);
        for (size_t i = 0; i < table_size(findings); i++)
            note_finding(tally, *name, findings->rows.items[i]);
    }
    for (size_t i = 0; i < table_size(events); i++) {
        const struct row *event = events->rows.items[i];
        /* A job or a process has no part in other containers' comings and goings. */
        bool foreign =
            (tally->subject == OF_JOB || tally->subject == OF_PROCESSES) &&
            isnan(tally_figure(tally, "events", "pid", event)) &&
            starts_with(text_or(tally_text(tally, "events", "kind", event), ""), "container_");
        if (!foreign && event_severity(tally->last, (struct row_pair){event}) > SEVERITY_MINOR)
            add_remark(tally, (struct remark){.from_ns = tally->ended_ns, tally->ended_ns},
                       "events", event);
    }
}
