#include "output/report/markup.h"

#include <math.h>

#include "util/unicode.h"
#include "util/units.h"

void html_text(struct buffer *out, const char *text)
{
    while (*text) {
        uint32_t code = utf8_next(&text);
        if (code < 0x80 && strchr("<>&\"'", (int)code))
            buffer_printf(out, "&#%u;", code);
        else
            utf8_add(out, code == '\n' || code == '\t'          ? ' '
                          : code == NOT_UTF8 || is_unsafe(code) ? REPLACEMENT_CHARACTER
                                                                : code);
    }
}

void html_element(struct buffer *out, const char *tag, const char *text)
{
    buffer_printf(out, "<%s>", tag);
    html_text(out, text);
    buffer_printf(out, "</%.*s>", (int)strcspn(tag, " "), tag);
}

void html_number_cell(struct buffer *out, char *(*format)(char *, double), double number)
{
    char text[NUMBER_SIZE];
    html_element(out, "td class=\"n\"", isnan(number) ? "-" : format(text, number));
}

void html_begin_table(struct buffer *out, const char *title, const char *const *headers)
{
    html_element(out, "h2", title);
    buffer_add_string(out, "<table><tr>");
    for (; *headers; headers++)
        html_element(out, **headers == '>' ? "th class=\"n\"" : "th",
                     *headers + (**headers == '>'));
}
