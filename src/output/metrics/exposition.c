#include "output/metrics/exposition.h"

#include "util/unicode.h"
#include "util/units.h"

#define DECIMALS 6

static void write_header(struct exposition *exposition)
{
    if (!exposition->has_header)
        buffer_printf(exposition->out, "# HELP %s %s\n# TYPE %s %s\n", exposition->name,
                      exposition->help, exposition->name, exposition->type);
    exposition->has_header = true;
}

void expose_family(struct exposition *exposition, const char *name, const char *type,
                   const char *help)
{
    *exposition = (struct exposition){exposition->out, exposition->headers_only, name, type, help};
    if (exposition->headers_only)
        write_header(exposition);
}

void expose_sample(struct exposition *exposition, const char *labels, double value)
{
    struct buffer *out = exposition->out;
    char number[NUMBER_SIZE];
    if (exposition->headers_only)
        return;
    write_header(exposition);
    buffer_add_string(out, exposition->name);
    if (labels && *labels) {
        buffer_add_char(out, '{');
        buffer_add_string(out, labels);
        buffer_add_char(out, '}');
    }
    buffer_add_char(out, ' ');
    buffer_add_string(out, format_exact(number, value, DECIMALS));
    buffer_add_char(out, '\n');
}

static void add_escaped(struct buffer *out, const char **cursor)
{
    const char *start = *cursor;
    uint32_t code = utf8_next(cursor);
    if (code == '"' || code == '\\' || code == '\n')
        buffer_printf(out, "\\%c", code == '\n' ? 'n' : (char)code);
    else if (code != NOT_UTF8 && !is_unsafe(code))
        utf8_add(out, code);
    else /* the format cannot escape these bytes, and they could harm a reader's terminal */
        for (; start < *cursor; start++)
            buffer_printf(out, "\\\\x%02x", (unsigned char)*start);
}

void label_add(struct buffer *labels, const char *name, const char *value)
{
    if (!value || !*value)
        return;
    buffer_repeat(labels, ',', labels->length > 0);
    buffer_add_string(labels, name);
    buffer_add_string(labels, "=\"");
    while (*value) {
        size_t plain = 0;
        while (value[plain] >= ' ' && value[plain] < 0x7f && value[plain] != '"' &&
               value[plain] != '\\')
            plain++;
        buffer_add(labels, value, plain);
        value += plain;
        if (*value)
            add_escaped(labels, &value);
    }
    buffer_add_char(labels, '"');
}
