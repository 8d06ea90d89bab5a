#include "sink/redact/redactor.h"

#include "findings/engine.h"
#include "findings/rule_api.h"
#include "query/snapshot_filter.h"
#include "sink/redact/sentences.h"
#include "sink/redact/texts.h"
#include "util/path.h"

#define REMOVED "removed by --redact"
/* The second run of the rules starts later, but must have each sentence when its finding begins. */
#define HEAD_START (1500 * MILLISECOND)

struct redactor {
    struct filter early;            /* has only the --where that the copies cannot answer */
    struct snapshot *sample;        /* the previous sample, after that filter */
    struct snapshot *copy;          /* its copy, whose tables and rows the next copy shares */
    const struct snapshot *copying; /* the sample whose copy is being made */
    /*
     * A finding's sentence can quote any title or path. So the rules run again on the copies, and
     * the sentences are taken from there.
     */
    struct rule_engine *engine;
    struct snapshot *evaluated;
    struct buffer text;
};

static bool is_kept(const struct column *column)
{
    return column->holds == HOLDS_UNDECLARED
               ? column->kind != KIND_TEXT
               : column->holds == HOLDS_NAME || column->holds == HOLDS_TIME;
}

static bool is_removed(const struct column *column)
{
    return !is_kept(column) && (column->holds == HOLDS_UNDECLARED || column->holds == HOLDS_SECRET);
}

/* A job has no `name`. Its command is as hwtop ran it, so the first word is the program. */
static void set_program(const struct table_spec *spec, struct row *row, int column,
                        const struct snapshot *sample)
{
    int name = spec_find_column(spec, "name");
    if (name >= 0 && spec->columns[name].holds == HOLDS_NAME) {
        row_copy_cell(row, column, row, name);
        return;
    }
    if (!equals(spec->name, "job")) {
        row_set_string(row, column, process_name(spec, row, sample, NULL));
        return;
    }
    const char *command = row_string(row, column);
    char *program = xformat("%.*s", (int)strcspn(command, " "), command);
    bool is_plain = !strpbrk(program, "'\"\\=");
    row_set_string(row, column, is_plain ? path_leaf(program) : NULL);
    free(program);
}

static void redact_cell(struct redactor *redactor, const struct table_spec *spec, struct row *row,
                        int column)
{
    enum holds holds = spec->columns[column].holds;
    if (is_removed(&spec->columns[column])) {
        row_unset(row, column);
    } else if (holds == HOLDS_COMMAND) {
        set_program(spec, row, column, redactor->copying);
    } else if (holds == HOLDS_STACK || holds == HOLDS_NOTE) {
        buffer_clear(&redactor->text);
        (holds == HOLDS_STACK ? redact_stack : redact_note)(row_string(row, column),
                                                            &redactor->text);
        row_set_string(row, column, redactor->text.bytes);
    }
}

static void copy_reasons(struct redactor *redactor, struct table *copy, const struct table *table)
{
    for (int i = 0; i < table->spec->column_count; i++)
        if (is_removed(&table->spec->columns[i]))
            table_set_missing(copy, i, REASON_NOT_REQUESTED, REMOVED);
    vector_each(missing, &table->missing_reasons) {
        buffer_clear(&redactor->text);
        redact_note(missing->sentence->bytes, &redactor->text);
        table_set_missing(copy, missing->column, missing->code, "%s", redactor->text.bytes);
    }
}

/* `base` is an earlier reading and `base_copy` is its copy. Both may be NULL. */
static struct table *copy_table(struct redactor *redactor, const struct table *table,
                                const struct table *base, const struct table *base_copy)
{
    const struct table_spec *spec = table->spec;
    struct table *copy = table_new(spec, table->time_ns, table->uptime_ns);
    uint64_t changed_columns = 0;
    for (int i = 0; i < spec->column_count; i++)
        changed_columns |= is_kept(&spec->columns[i]) ? 0 : BIT(i);
    copy_reasons(redactor, copy, table);

    size_t earlier = 0;
    vector_each(row, &table->rows) {
        while (earlier < table_size(base) && base->rows.items[earlier] != *row &&
               key_compare(base->rows.items[earlier]->key, (*row)->key) < 0)
            earlier++;
        if (earlier < table_size(base) && base->rows.items[earlier] == *row) {
            table_share_next(copy, base_copy->rows.items[earlier]);
        } else if ((*row)->known & changed_columns) {
            struct row *own = *vector_push(&copy->rows, row_copy(*row));
            for (int i = 0; i < spec->column_count; i++)
                if (own->known & changed_columns & BIT(i))
                    redact_cell(redactor, spec, own, i);
            redact_sentences(spec, own, redactor->evaluated);
        } else {
            table_share_next(copy, *row);
        }
    }
    return copy;
}

/* What did not change stays the same pointer, so that it takes no room in a recording. */
static struct table *copy_reading(struct redactor *redactor, const struct table *table, int slot)
{
    const struct snapshot *sample = redactor->sample, *copy = redactor->copy;
    if (!table || !sample)
        return table ? copy_table(redactor, table, NULL, NULL) : NULL;
    if (table == sample->now[slot])
        return table_ref(copy->now[slot]);
    if (table == sample->before[slot])
        return table_ref(copy->before[slot]);
    return copy_table(redactor, table, sample->now[slot], copy->now[slot]);
}

static bool has_sentences(const struct table_spec *spec)
{
    for (int i = 0; i < spec->column_count; i++)
        if (spec->columns[i].holds == HOLDS_SENTENCE || spec->columns[i].holds == HOLDS_SUBJECT)
            return true;
    return false;
}

static void copy_tables(struct redactor *redactor, struct snapshot *copy,
                        const struct snapshot *sample, bool with_sentences)
{
    for (int slot = 0; slot < sample->slot_count; slot++) {
        if (has_sentences(sample->schema->specs.items[slot]) != with_sentences)
            continue;
        copy->before[slot] = copy_reading(redactor, sample->before[slot], slot);
        copy->now[slot] = copy_reading(redactor, sample->now[slot], slot);
    }
}

struct snapshot *redactor_copy(struct redactor *redactor, const struct snapshot *sample)
{
    struct snapshot *narrowed = snapshot_narrow(sample, &redactor->early, redactor->sample);
    struct snapshot *copy = snapshot_copy(narrowed);
    for (int slot = 0; slot < copy->slot_count; slot++)
        snapshot_drop(copy, slot);
    redactor->copying = sample;
    copy_tables(redactor, copy, narrowed, false);

    snapshot_unref(redactor->evaluated);
    redactor->evaluated = snapshot_copy(copy);
    rules_evaluate(redactor->engine, redactor->evaluated);
    copy_tables(redactor, copy, narrowed, true);

    snapshot_unref(redactor->sample);
    snapshot_unref(redactor->copy);
    redactor->sample = narrowed;
    redactor->copy = copy;
    return snapshot_ref(copy);
}

static bool tests_redacted_column(const struct where *where, const struct schema *schema)
{
    field_vector fields = {0};
    bool found = false;
    vector_each(relation, &schema->relations)
        if (slots_have(&where->tables, relation->slot))
            expression_fields(where->text, relation, &fields);
    vector_each(field, &fields)
        found |= !is_kept((*field)->column);
    vector_free(&fields);
    return found;
}

struct redactor *redactor_new(const struct schema *schema, const struct thresholds *thresholds,
                              struct filter *filter)
{
    struct redactor *redactor = xcalloc(1, sizeof *redactor);
    struct thresholds sooner = *thresholds;
    for (size_t i = 0; i < rule_count; i++) {
        int64_t after_ns = sooner.of[i].after_ns ? sooner.of[i].after_ns : rules[i].after_ns;
        sooner.of[i].after_ns = after_ns ? MAX(after_ns - HEAD_START, MILLISECOND) : 0;
    }
    redactor->engine = rule_engine_new(&sooner);
    if (tests_redacted_column(&filter->where, schema)) {
        redactor->early.where = filter->where;
        filter->where.text = WHERE_APPLIED;
    }
    return redactor;
}

void redactor_free(struct redactor *redactor)
{
    if (!redactor)
        return;
    snapshot_unref(redactor->sample);
    snapshot_unref(redactor->copy);
    snapshot_unref(redactor->evaluated);
    rule_engine_free(redactor->engine);
    buffer_free(&redactor->text);
    free(redactor);
}
