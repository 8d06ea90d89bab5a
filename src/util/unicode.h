/* Turns untrusted bytes into characters that are safe to show. */
#pragma once

#include "util/buffer.h"

#define NOT_UTF8 UINT32_MAX
#define REPLACEMENT_CHARACTER 0xfffd

/*
 * Reads one character of a NUL-terminated string. An invalid byte gives NOT_UTF8, and is skipped.
 */
uint32_t utf8_next(const char **cursor);
void utf8_add(struct buffer *out, uint32_t code);

/* True for control characters, and for characters that reorder text or break a line. */
bool is_unsafe(uint32_t code);

bool locale_is_utf8(void);

struct glyph {
    uint32_t code;
    int width; /* in screen cells; 0 for a combining mark */
};

/*
 * The next character, in a form that is safe for a terminal. With `ascii`, every character except
 * printable ASCII becomes '?'.
 */
struct glyph glyph_next(const char **cursor, bool ascii);
int display_width(const char *string, bool ascii);
void add_displayable(struct buffer *out, const char *string, bool ascii);
