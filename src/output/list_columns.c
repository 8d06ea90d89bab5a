/* --list-columns */
#include "output/printer.h"

static void add_member(struct buffer *out, const char *before, const char *key, const char *value)
{
    buffer_printf(out, "%s\"%s\":", before, key);
    json_string(out, value ? value : "");
}

static void describe_in_json(const struct relation *relation, const field_vector *fields,
                             struct buffer *out)
{
    add_member(out, "{", "table", relation->spec->name);
    add_member(out, ",", "help", relation->spec->help);
    buffer_printf(out, ",\"on_request\":%s,\"columns\":[",
                  relation->spec->on_request ? "true" : "false");
    vector_each(field, fields) {
        const struct column *column = (*field)->column;
        add_member(out, field == fields->items ? "{" : ",{", "name", column->name);
        add_member(out, ",", "header", column->header);
        add_member(out, ",", "help", column->help);
        add_member(out, ",", "source", column->source);
        buffer_add_char(out, '}');
    }
    buffer_add_string(out, "]}\n");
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

void print_reference(const struct schema *schema, enum format format, struct buffer *out)
{
    field_vector fields = {0};
    vector_each(relation, &schema->relations) {
        relation_all_fields(relation, &fields);
        (format == FORMAT_JSON ? describe_in_json : describe_in_text)(relation, &fields, out);
    }
    vector_free(&fields);
}
