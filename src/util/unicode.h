/* Turning foreign bytes into characters that are safe to show. */
#pragma once

#include "util/buffer.h"

#define NOT_UTF8 UINT32_MAX
#define REPLACEMENT_CHARACTER 0xfffd

/* Consumes one character of a NUL-terminated string, or one byte if it is NOT_UTF8. */
uint32_t utf8_next(const char **cursor);
void utf8_add(struct buffer *out, uint32_t code);

/* Control characters, and those that reorder or break a line. */
bool is_unsafe(uint32_t code);

bool locale_is_utf8(void);

struct glyph {
    uint32_t code;
    int width; /* in screen cells; 0 for a combining mark */
};

/* The next character as a terminal may show it. With `ascii`, all else becomes '?'. */
struct glyph glyph_next(const char **cursor, bool ascii);
int display_width(const char *string, bool ascii);
void add_displayable(struct buffer *out, const char *string, bool ascii);
