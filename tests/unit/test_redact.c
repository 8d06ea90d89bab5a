#include "backends/backend.h"
#include "sink/redact/redactor.h"
#include "sink/redact/texts.h"
#include "tests/unit/unit.h"

#define SECRET "/home/hunter2"

TEST(every_text_column_says_what_it_holds)
{
    struct schema *schema = backends_schema();
    vector_each(relation, &schema->relations) {
        vector_each(field, &relation->fields) {
            const struct column *column = field->column;
            if ((column->kind == KIND_TEXT && column->holds == HOLDS_UNDECLARED) ||
                (column->metric.use == METRIC_SECRET && column->holds == HOLDS_NAME))
                fail_msg("%s.%s needs .holds; see column.h", relation->spec->name, column->name);
        }
    }
    schema_free(schema);
}

static void plant_in_every_column(struct table *table)
{
    struct row *row = table_add(table, (struct key){0});
    for (int i = 0; i < table->spec->column_count; i++) {
        const struct column *column = &table->spec->columns[i];
        if (column->kind != KIND_TEXT)
            row_set(row, i, 1);
        else if (column->holds == HOLDS_NAME || column->holds == HOLDS_TIME)
            row_set_string(row, i, "name");
        else
            row_set_string(row, i, "word (" SECRET ")");
    }
    table_set_missing(table, WHOLE_TABLE, REASON_UNREADABLE, "cannot read " SECRET);
}

static void check_has_no_secret(const struct table *table)
{
    const struct row *row = table->rows.items[0];
    vector_each(missing, &table->missing_reasons)
        assert_null(strstr(missing->sentence->bytes, SECRET));
    for (int i = 0; i < table->spec->column_count; i++) {
        const struct column *column = &table->spec->columns[i];
        if (strstr(row_string(row, i), SECRET) ||
            (column->holds == HOLDS_SECRET && row_has(row, i)))
            fail_msg("%s.%s is not redacted", table->spec->name, column->name);
        if (column->holds == HOLDS_NAME)
            assert_string_equal(row_string(row, i), "name");
    }
}

TEST(both_readings_of_every_table_are_redacted)
{
    struct schema *schema = backends_schema();
    struct snapshot *sample = snapshot_new(schema);
    for (int slot = 0; slot < sample->slot_count; slot++) {
        for (int reading = 0; reading < 2; reading++) {
            snapshot_put(sample, slot, table_new(schema->specs.items[slot], reading, -1));
            plant_in_every_column(sample->now[slot]);
        }
    }
    struct filter filter = {0};
    struct redactor *redactor = redactor_new(schema, &(struct thresholds){0}, &filter);
    struct snapshot *copy = redactor_copy(redactor, sample);
    struct snapshot *again = redactor_copy(redactor, sample);
    for (int slot = 0; slot < sample->slot_count; slot++) {
        check_has_no_secret(copy->now[slot]);
        check_has_no_secret(copy->before[slot]);
        assert_ptr_equal(again->now[slot], copy->now[slot]);
    }
    snapshot_unref(again);
    snapshot_unref(copy);
    snapshot_unref(sample);
    redactor_free(redactor);
    schema_free(schema);
}

static void check_text(void (*redact)(const char *, struct buffer *), const char *text,
                       const char *wanted)
{
    struct buffer out = {0};
    redact(text, &out);
    assert_string_equal(out.bytes, wanted ? wanted : text);
    buffer_free(&out);
}

TEST(stacks_keep_their_functions)
{
    check_text(redact_stack,
               "<module> (my (old) job.py:3);Net.step (a::b.py:41);read;ksys_read_[k]",
               "<module>;Net.step;read;ksys_read_[k]");
    check_text(redact_stack, "JS:*main app.js:1;py::step:train.py;py::f:/a b/c.py",
               "JS:*main;py::step;py::f");
    check_text(redact_stack, "std::function<void (int)>::operator();[libc.so.6];a/b.F", NULL);
}

TEST(notes_keep_their_words)
{
    check_text(redact_note, "cannot read /run/x.sock: no I/O on tcp://h:1",
               "cannot read PATH: no I/O on PATH");
    check_text(redact_note, "cannot read /proc/1/io (/sys/fs) or /", NULL);
}

RUN_TESTS(T(every_text_column_says_what_it_holds), T(both_readings_of_every_table_are_redacted),
          T(stacks_keep_their_functions), T(notes_keep_their_words))
