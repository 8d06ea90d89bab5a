#include "util/json_writer.h"

#include <inttypes.h>
#include <math.h>

#include "util/unicode.h"
#include "util/units.h"

/* Punctuation is most of the calls, so this avoids buffer_add_char's call when there is room. */
static void add_char(struct buffer *out, char c)
{
    if (out->length + 1 >= out->capacity)
        buffer_reserve(out, 1);
    out->bytes[out->length++] = c;
    out->bytes[out->length] = '\0';
}

static void add_quoted(struct buffer *out, const char *string)
{
    add_char(out, '"');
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
    add_char(out, '"');
}

static void add_punctuation(struct json_writer *json, char c, bool needs_comma)
{
    add_char(json->out, c);
    json->needs_comma = needs_comma;
}

static void begin_value(struct json_writer *json, const char *key)
{
    if (json->needs_comma)
        add_char(json->out, ',');
    if (key) {
        add_quoted(json->out, key);
        add_char(json->out, ':');
    }
    json->needs_comma = true;
}

void json_begin_object(struct json_writer *json, const char *key)
{
    begin_value(json, key);
    add_punctuation(json, '{', false);
}

void json_end_object(struct json_writer *json)
{
    add_punctuation(json, '}', true);
}

void json_begin_array(struct json_writer *json, const char *key)
{
    begin_value(json, key);
    add_punctuation(json, '[', false);
}

void json_end_array(struct json_writer *json)
{
    add_punctuation(json, ']', true);
}

void json_literal(struct json_writer *json, const char *key, const char *text)
{
    begin_value(json, key);
    buffer_add_string(json->out, text);
}

void json_null(struct json_writer *json, const char *key)
{
    json_literal(json, key, "null");
}

void json_boolean(struct json_writer *json, const char *key, bool value)
{
    json_literal(json, key, value ? "true" : "false");
}

void json_string(struct json_writer *json, const char *key, const char *string)
{
    if (!string) {
        json_null(json, key);
        return;
    }
    begin_value(json, key);
    add_quoted(json->out, string);
}

void json_integer(struct json_writer *json, const char *key, int64_t number)
{
    char digits[NUMBER_SIZE];
    json_literal(json, key, FORMAT(digits, "%" PRId64, number));
}

void json_unsigned(struct json_writer *json, const char *key, uint64_t number)
{
    char digits[NUMBER_SIZE];
    json_literal(json, key, FORMAT(digits, "%" PRIu64, number));
}

void json_number(struct json_writer *json, const char *key, double number, int decimals)
{
    char digits[NUMBER_SIZE];
    json_literal(json, key, isfinite(number) ? format_exact(digits, number, decimals) : "null");
}

void json_break_line(struct json_writer *json)
{
    begin_value(json, NULL);
    add_punctuation(json, '\n', false);
}

void json_end_line(struct json_writer *json)
{
    add_punctuation(json, '\n', false);
}
