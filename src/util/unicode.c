#include "util/unicode.h"

#include <langinfo.h>
#include <wchar.h>

#define CONTROL_PICTURES 0x2400

uint32_t utf8_next(const char **cursor)
{
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)(*cursor)++;
    if (bytes[0] < 0x80)
        return bytes[0];
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
        return NOT_UTF8;

    int more = 1 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    uint32_t code = bytes[0] & (0x3fU >> more);
    for (int i = 1; i <= more; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return NOT_UTF8;
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    if (code < least[more] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
        return NOT_UTF8;
    *cursor += more;
    return code;
}

void utf8_add(struct buffer *out, uint32_t code)
{
    static const uint32_t lead[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    buffer_add_char(out, (char)(lead[more] | code >> (6 * more)));
    while (more--)
        buffer_add_char(out, (char)(0x80 | (code >> (6 * more) & 0x3f)));
}

bool is_unsafe(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || code == 0x200e || code == 0x200f ||
           (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

bool locale_is_utf8(void)
{
    return equals(nl_langinfo(CODESET), "UTF-8");
}

/* These characters join or restyle emoji. Terminals disagree on the width then, so we omit them. */
static bool changes_width(uint32_t code)
{
    return code == 0x200d || code == 0xfe0e || code == 0xfe0f;
}

struct glyph glyph_next(const char **cursor, bool ascii)
{
    uint32_t code = utf8_next(cursor);
    if (code >= 0x20 && code < 0x7f)
        return (struct glyph){code, 1};
    if (ascii)
        return (struct glyph){'?', 1};
    if (code < 0x20)
        return (struct glyph){CONTROL_PICTURES + code, 1};
    if (changes_width(code))
        return (struct glyph){0, 0};
    int width = code == NOT_UTF8 || is_unsafe(code) ? -1 : wcwidth((wchar_t)code);
    return width < 0 ? (struct glyph){REPLACEMENT_CHARACTER, 1} : (struct glyph){code, width};
}

int display_width(const char *string, bool ascii)
{
    int width = 0;
    while (*string)
        width += glyph_next(&string, ascii).width;
    return width;
}

void add_displayable(struct buffer *out, const char *string, bool ascii)
{
    buffer_add(out, "", 0);
    while (*string) {
        struct glyph glyph = glyph_next(&string, ascii);
        if (glyph.code)
            utf8_add(out, glyph.code);
    }
}
