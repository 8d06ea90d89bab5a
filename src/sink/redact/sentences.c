#include "sink/redact/sentences.h"

#include "findings/findings.h"
#include "util/clock.h"

/* The same finding can begin this much later in another run of the rules. */
#define START_TOLERANCE (2 * SECOND)

static const char *cell_string(const struct table_spec *spec, const struct row *row,
                               const char *name)
{
    int column = spec_find_column(spec, name);
    return column < 0 ? "" : row_string(row, column);
}

static bool row_has_name(const struct table_spec *spec, const struct row *row,
                         const struct text *name)
{
    for (int i = 0; i < spec->column_count; i++)
        if (spec->columns[i].holds == HOLDS_NAME && text_equal(row_text(row, i), name))
            return true;
    return false;
}

static bool sample_has_name(const struct snapshot *sample, const struct text *name)
{
    for (int slot = 0; slot < sample->slot_count; slot++)
        for (size_t i = 0; i < table_size(sample->now[slot]); i++)
            if (row_has_name(sample->now[slot]->spec, sample->now[slot]->rows.items[i], name))
                return true;
    return false;
}

/* A subject stays if it is a name that the redacted sample has anyway. */
static void redact_subject(const struct table_spec *spec, struct row *row, int column,
                           const struct snapshot *sample)
{
    const struct text *subject = row_text(row, column);
    if (equals(subject->bytes, "system") || row_has_name(spec, row, subject) ||
        sample_has_name(sample, subject))
        return;
    const struct field *name = schema_field(sample->schema, "processes", "name");
    int pid = spec_find_column(spec, "pid");
    struct row_pair process = {0};
    if (name && pid >= 0 && row_has(row, pid))
        process = row_pair_find_id(sample, name->slot, row_counter(row, pid));
    row_set_string(row, column, text_or(field_value(sample, name, process).text, "(redacted)"));
}

/* The finding that the same rule made about the same row of the redacted tables, or NULL. */
static const struct row *redacted_finding(const struct table_spec *spec, const struct row *finding,
                                          const struct snapshot *evaluated)
{
    if (!spec_has_findings(spec))
        return NULL;
    const struct row *found =
        table_find_id(snapshot_table(evaluated, finding_spec.name), finding->key.id);
    return found ? found
                 : table_find_id(snapshot_table(evaluated, finding_change_spec.name),
                                 finding->key.id);
}

static bool is_plain_event(const struct table_spec *spec, const struct row *row)
{
    for (size_t i = 0; spec->kind == TABLE_EVENTS && i < event_kind_count; i++)
        if (equals(event_kinds[i].name, cell_string(spec, row, "kind")))
            return event_kinds[i].has_only_names;
    return false;
}

static void redact_sentence(const struct table_spec *spec, struct row *row, int column,
                            const struct row *redacted)
{
    char *sentence;
    if (redacted)
        sentence = xformat("%s%s", row_string(redacted, FINDING_TEXT),
                           finding_start_ns(redacted) > finding_start_ns(row) + START_TOLERANCE
                               ? " (its figures count from the start of the redacted samples)"
                               : "");
    else
        sentence = xformat("%s: %s (--redact removed the sentence)",
                           cell_string(spec, row, "subject"), cell_string(spec, row, "kind"));
    row_set_string(row, column, sentence);
    free(sentence);
}

void redact_sentences(const struct table_spec *spec, struct row *row,
                      const struct snapshot *evaluated)
{
    for (int i = 0; i < spec->column_count; i++)
        if (spec->columns[i].holds == HOLDS_SUBJECT && row_has(row, i) &&
            !is_plain_event(spec, row))
            redact_subject(spec, row, i, evaluated);
    for (int i = 0; i < spec->column_count; i++)
        if (spec->columns[i].holds == HOLDS_SENTENCE && row_has(row, i) &&
            !is_plain_event(spec, row))
            redact_sentence(spec, row, i, redacted_finding(spec, row, evaluated));
}
