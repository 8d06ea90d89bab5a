/*
 * CSV: one header line, and then the rows of one table. Each row starts with its sample's time.
 * Across hosts it ends with its host.
 */
#include "output/printer.h"
#include "util/unicode.h"

/* Unicode's White_Space characters, and the zero-width characters that trimming also removes. */
static bool is_blank(uint32_t code)
{
    return code <= ' ' || code == 0x85 || code == 0xa0 || code == 0x1680 ||
           (code >= 0x2000 && code <= 0x200d) || code == 0x2028 || code == 0x2029 ||
           code == 0x202f || code == 0x205f || code == 0x2060 || code == 0x3000 || code == 0xfeff;
}

/* A spreadsheet may trim a cell before it looks for the sign that starts a formula. */
static bool could_be_formula(const char *text)
{
    if (*text == '\t')
        return true;
    while (*text && !strchr("=+-@", *text))
        if (!is_blank(utf8_next(&text)))
            return false;
    return *text;
}

void csv_string(struct buffer *out, const char *text)
{
    bool quoted = text[strcspn(text, ",\"\n")] != '\0';
    buffer_repeat(out, '"', quoted);
    buffer_repeat(out, '\'', could_be_formula(text));
    while (*text) {
        uint32_t code = utf8_next(&text);
        buffer_repeat(out, '"', code == '"');
        bool harmless = code == '\n' || code == '\t' || (code != NOT_UTF8 && !is_unsafe(code));
        utf8_add(out, harmless ? code : REPLACEMENT_CHARACTER);
    }
    buffer_repeat(out, '"', quoted);
}

static void add_header(const struct printer *printer, struct buffer *out)
{
    buffer_add_string(out, "time");
    vector_each(field, &printer->sections.items->fields) {
        buffer_printf(out, ",%s", (*field)->column->name);
        if (printer->shared)
            vector_push(&printer->shared->csv_columns, xstrdup((*field)->column->name));
    }
    buffer_add_string(out, printer->host ? ",host\n" : "\n");
}

/* The fields under the header, which may be another host's. One that this host lacks is NULL. */
static void list_fields(const struct printer *printer, field_vector *fields)
{
    const struct section *section = printer->sections.items;
    if (!printer->shared) {
        vector_copy(fields, &section->fields);
        return;
    }
    vector_each(name, &printer->shared->csv_columns)
        vector_push(fields, relation_find_field(section->relation, *name));
}

void print_csv(const struct printer *printer, const struct snapshot *snapshot, struct buffer *out)
{
    const struct section *section = printer->sections.items;
    char time[TIME_TEXT_SIZE], number[NUMBER_SIZE];
    field_vector fields = {0};
    if (!printer_continues(printer))
        add_header(printer, out);
    list_fields(printer, &fields);
    format_utc(time, snapshot->wall_ns);
    for (size_t line = 0; line < section->count; line++) {
        buffer_add_string(out, time);
        vector_each(field, &fields) {
            struct value value =
                *field ? view_value(&section->view, line, *field) : (struct value){0};
            buffer_add_char(out, ',');
            if (value.text)
                csv_string(out, value.text->bytes);
            else if (value.known)
                buffer_add_string(out, value_exact(number, (*field)->column, value));
        }
        if (printer->host) {
            buffer_add_char(out, ',');
            csv_string(out, printer->host);
        }
        buffer_add_char(out, '\n');
    }
    vector_free(&fields);
}
