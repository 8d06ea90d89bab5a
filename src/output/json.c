/* JSON Lines: one object for each sample. */
#include "output/printer.h"
#include "util/unicode.h"

void json_string(struct buffer *out, const char *string)
{
    buffer_add_char(out, '"');
    while (*string) {
        size_t plain = 0;
        while (string[plain] >= ' ' && string[plain] < 0x7f && string[plain] != '"' &&
               string[plain] != '\\')
            plain++;
        buffer_add(out, string, plain);
        string += plain;
        if (!*string)
            break;
        uint32_t code = utf8_next(&string);
        if (code == '"' || code == '\\')
            buffer_printf(out, "\\%c", (char)code);
        else if (is_unsafe(code))
            buffer_printf(out, "\\u%04x", code);
        else
            utf8_add(out, code == NOT_UTF8 ? REPLACEMENT_CHARACTER : code);
    }
    buffer_add_char(out, '"');
}

/* Starts a member, after a comma unless it is the object's first. */
static void add_key(struct buffer *out, const char *key)
{
    if (out->bytes[out->length - 1] != '{')
        buffer_add_char(out, ',');
    json_string(out, key);
    buffer_add_char(out, ':');
}

static void add_row(struct buffer *out, const struct section *section, size_t line, bool *has_null)
{
    buffer_add_char(out, '{');
    for (size_t i = 0; i < section->fields.count; i++) {
        const struct field *field = section->fields.items[i];
        struct value value =
            line < section->count ? view_value(&section->view, line, field) : (struct value){0};
        char number[NUMBER_SIZE];
        add_key(out, field->column->name);
        if (value.text)
            json_string(out, value.text->bytes);
        else
            buffer_add_string(out,
                              value.known ? value_exact(number, field->column, value) : "null");
        has_null[i] |= !value.known;
    }
    buffer_add_char(out, '}');
}

/* Every null that was printed gets a reason, and so does a table that could not be read. */
static void add_reasons(struct buffer *missing, const struct section *section,
                        const struct snapshot *snapshot, const bool *has_null)
{
    const char *name = section->relation->spec->name;
    const struct table *table = snapshot->now[section->relation->slot];
    const char *reason = table ? table_reason_sentence(table, WHOLE_TABLE) : "not collected";
    if (reason) {
        add_key(missing, name);
        json_string(missing, reason);
    }
    for (size_t i = 0; i < section->fields.count; i++) {
        const struct field *field = section->fields.items[i];
        char key[160];
        if (!has_null[i] && !field_fell_back(snapshot, field))
            continue;
        add_key(missing, FORMAT(key, "%s.%s", name, field->column->name));
        json_string(missing, field_reason(snapshot, field));
    }
}

void print_json(const struct printer *printer, const struct snapshot *snapshot, struct buffer *out)
{
    char time[TIME_TEXT_SIZE], number[NUMBER_SIZE];
    struct buffer missing = {0};
    buffer_add_char(&missing, '{');
    buffer_printf(out, "{\"time\":\"%s\",\"interval_seconds\":%s",
                  format_utc(time, snapshot->wall_ns),
                  format_exact(number, to_seconds(snapshot->interval_ns), 6));

    vector_each(section, &printer->sections) {
        bool *has_null = xcalloc(section->fields.count, sizeof *has_null);
        add_key(out, section->relation->spec->name);
        if (section->relation->spec->single) {
            add_row(out, section, 0, has_null);
        } else {
            buffer_add_char(out, '[');
            for (size_t line = 0; line < section->count; line++) {
                buffer_repeat(out, ',', line > 0);
                add_row(out, section, line, has_null);
            }
            buffer_add_char(out, ']');
        }
        add_reasons(&missing, section, snapshot, has_null);
        free(has_null);
    }
    buffer_printf(out, ",\"missing\":%s}}\n", missing.bytes);
    buffer_free(&missing);
}
