/* Prints the answer to --list-columns. */
#include "output/printer.h"
#include "util/json_writer.h"

static const char *or_empty(const char *string)
{
    return string ? string : "";
}

static void describe_in_json(const struct relation *relation, const field_vector *fields,
                             struct buffer *out)
{
    struct json_writer json = {out};
    json_begin_object(&json, NULL);
    json_string(&json, "table", relation->spec->name);
    json_string(&json, "help", or_empty(relation->spec->help));
    json_boolean(&json, "on_request", relation->spec->on_request);
    json_begin_array(&json, "columns");
    vector_each(field, fields) {
        const struct column *column = (*field)->column;
        json_begin_object(&json, NULL);
        json_string(&json, "name", column->name);
        json_string(&json, "header", or_empty(column->header));
        json_string(&json, "help", or_empty(column->help));
        json_string(&json, "source", or_empty(column->source));
        json_end_object(&json);
    }
    json_end_array(&json);
    json_end_object(&json);
    json_end_line(&json);
}

static void describe_in_text(const struct relation *relation, const field_vector *fields,
                             struct buffer *out)
{
    buffer_printf(out, "%s%s: %s\n", out->length ? "\n" : "", relation->spec->name,
                  relation->spec->help);
    vector_each(field, fields) {
        const struct column *column = (*field)->column;
        buffer_printf(out, "  %-38s %-10s %s\n", column->name, column->header, column->help);
    }
}

void print_column_list(const struct schema *schema, enum format format, struct buffer *out)
{
    field_vector fields = {0};
    vector_each(relation, &schema->relations) {
        relation_all_fields(relation, &fields);
        (format == FORMAT_JSON ? describe_in_json : describe_in_text)(relation, &fields, out);
    }
    vector_free(&fields);
}
