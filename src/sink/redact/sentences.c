#include "sink/redact/sentences.h"

#include "findings/findings.h"
#include "util/clock.h"
#include "util/units.h"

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

const char *process_name(const struct table_spec *spec, const struct row *row,
                         const struct snapshot *sample, const char *otherwise)
{
    const struct field *name = schema_field(sample->schema, "processes", "name");
    int pid = spec_find_column(spec, "pid");
    struct row_pair process = {0};
    if (name && pid >= 0 && row_has(row, pid))
        process = row_pair_find_id(sample, name->slot, row_counter(row, pid));
    return text_or(field_value(sample, name, process).text, otherwise);
}

/* A subject stays if it is a name that the redacted sample has anyway. */
static void redact_subject(const struct table_spec *spec, struct row *row, int column,
                           const struct snapshot *sample)
{
    const struct text *subject = row_text(row, column);
    if (!equals(text_or(subject, ""), "system") && !row_has_name(spec, row, subject) &&
        !sample_has_name(sample, subject))
        row_set_string(row, column, process_name(spec, row, sample, "(redacted)"));
}

/* A finding about a program has the program's title in its id, so its process is compared too. */
static bool is_same_finding(const struct row *a, const struct row *b)
{
    return a->key.id == b->key.id ||
           (row_has(a, FINDING_PID) && row_cell_equal(a, b, FINDING_PID) &&
            row_cell_equal(a, b, FINDING_KIND));
}

/* The finding that the same rule made about the same row of the redacted tables, or NULL. */
static const struct row *redacted_finding(const struct table_spec *spec, const struct row *finding,
                                          const struct snapshot *evaluated)
{
    const struct table *const tables[] = {snapshot_table(evaluated, finding_spec.name),
                                          snapshot_table(evaluated, finding_change_spec.name)};
    if (spec_has_findings(spec))
        array_each(table, tables)
            vector_each(row, &(*table)->rows)
                if (is_same_finding(*row, finding))
                    return *row;
    return NULL;
}

/* The event's kind, if its subject and text can be kept. Otherwise NULL. */
static const struct event_kind *plain_event_kind(const struct table_spec *spec,
                                                 const struct row *row)
{
    for (size_t i = 0; spec->kind == TABLE_EVENTS && i < event_kind_count; i++)
        if (equals(event_kinds[i].name, cell_string(spec, row, "kind")))
            return event_kinds[i].has_only_names ? &event_kinds[i] : NULL;
    return NULL;
}

/* Puts the process's name in place of its title. False if the text has an unexpected form. */
static bool replace_title(const struct table_spec *spec, struct row *row, int column,
                          const char *before_title, const struct snapshot *sample)
{
    int pid = spec_find_column(spec, "pid");
    if (!before_title || pid < 0 || !row_has(row, pid))
        return true;
    char mark[NUMBER_SIZE];
    const char *rest = NULL;
    FORMAT(mark, " (%lld)", (long long)row_number(row, pid));
    /* The title can contain the mark too, so the last one counts. */
    for (const char *at = row_string(row, column); (at = strstr(at, mark)); at++)
        rest = at;
    if (!rest)
        return false;
    char *text =
        xformat("%s%s%s", before_title, process_name(spec, row, sample, "a process"), rest);
    row_set_string(row, column, text);
    free(text);
    return true;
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
    else if (*cell_string(spec, row, "problem"))
        sentence =
            xformat("%s %s", cell_string(spec, row, "subject"), cell_string(spec, row, "problem"));
    else
        sentence = xformat("%s: %s (--redact removed the sentence)",
                           cell_string(spec, row, "subject"), cell_string(spec, row, "kind"));
    row_set_string(row, column, sentence);
    free(sentence);
}

void redact_sentences(const struct table_spec *spec, struct row *row,
                      const struct snapshot *evaluated)
{
    const struct event_kind *plain = plain_event_kind(spec, row);
    for (int i = 0; i < spec->column_count; i++)
        if (spec->columns[i].holds == HOLDS_SUBJECT && row_has(row, i) && !plain)
            redact_subject(spec, row, i, evaluated);
    for (int i = 0; i < spec->column_count; i++)
        if (spec->columns[i].holds == HOLDS_SENTENCE && row_has(row, i) &&
            !(plain && replace_title(spec, row, i, plain->before_title, evaluated)))
            redact_sentence(spec, row, i, redacted_finding(spec, row, evaluated));
}
