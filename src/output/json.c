/* JSON Lines: one object for each sample. */
#include "output/printer.h"

void json_value(struct json_writer *json, const struct column *column, struct value value)
{
    char number[NUMBER_SIZE];
    if (value.text)
        json_string(json, column->name, value.text->bytes);
    else if (value.known)
        json_literal(json, column->name, value_exact(number, column, value));
    else
        json_null(json, column->name);
}

/* Sets has_null[i] if field i is unknown. A line past the last one has only nulls. */
static void add_row(struct json_writer *json, const char *key, const struct section *section,
                    size_t line, bool *has_null)
{
    json_begin_object(json, key);
    for (size_t i = 0; i < section->fields.count; i++) {
        const struct field *field = section->fields.items[i];
        struct value value =
            line < section->count ? view_value(&section->view, line, field) : (struct value){0};
        json_value(json, field->column, value);
        has_null[i] |= !value.known;
    }
    json_end_object(json);
}

static void add_table(struct json_writer *json, const struct section *section, bool *has_null)
{
    const struct table_spec *spec = section->relation->spec;
    if (spec->single) {
        add_row(json, spec->name, section, 0, has_null);
        return;
    }
    json_begin_array(json, spec->name);
    for (size_t line = 0; line < section->count; line++)
        add_row(json, NULL, section, line, has_null);
    json_end_array(json);
}

/* Gives a reason for each column that printed a null, and for a table that could not be read. */
static void add_reasons(struct json_writer *missing, const struct section *section,
                        const struct snapshot *snapshot, const bool *has_null)
{
    const char *name = section->relation->spec->name;
    const struct table *table = snapshot->now[section->relation->slot];
    const char *reason = table ? table_reason_sentence(table, WHOLE_TABLE) : "not collected";
    if (reason)
        json_string(missing, name, reason);
    for (size_t i = 0; i < section->fields.count; i++) {
        const struct field *field = section->fields.items[i];
        char key[160];
        if (has_null[i] || field_fell_back(snapshot, field))
            json_string(missing, FORMAT(key, "%s.%s", name, field->column->name),
                        field_reason(snapshot, field));
    }
}

void print_json_sections(const struct printer *printer, const struct snapshot *snapshot,
                         struct json_writer *json)
{
    struct buffer reasons = {0};
    struct json_writer missing = {&reasons};
    json_begin_object(&missing, NULL);
    vector_each(section, &printer->sections) {
        bool *has_null = xcalloc(section->fields.count, sizeof *has_null);
        add_table(json, section, has_null);
        add_reasons(&missing, section, snapshot, has_null);
        free(has_null);
    }
    json_end_object(&missing);
    json_literal(json, "missing", reasons.bytes);
    buffer_free(&reasons);
}

void print_json(const struct printer *printer, const struct snapshot *snapshot, struct buffer *out)
{
    char time[TIME_TEXT_SIZE];
    struct json_writer json = {out};
    json_begin_object(&json, NULL);
    json_string(&json, "time", format_utc(time, snapshot->wall_ns));
    json_number(&json, "interval_seconds", to_seconds(snapshot->interval_ns), 6);
    json_string(&json, "host", host_name(printer->host, snapshot, NULL));
    print_json_sections(printer, snapshot, &json);
    json_end_object(&json);
    json_end_line(&json);
}
