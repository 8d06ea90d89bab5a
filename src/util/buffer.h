/* A growing array of bytes. A zeroed one is empty. After any call, a NUL follows the bytes. */
#pragma once

#include "util/base.h"

struct buffer {
    char *bytes;
    size_t length, capacity;
};

/* Makes room for `more` bytes and returns where they go. */
char *buffer_reserve(struct buffer *buffer, size_t more);
void buffer_set_length(struct buffer *buffer, size_t length);
void buffer_clear(struct buffer *buffer);
void buffer_free(struct buffer *buffer);

void buffer_add(struct buffer *buffer, const void *bytes, size_t length);
void buffer_add_string(struct buffer *buffer, const char *string);
void buffer_add_char(struct buffer *buffer, char c);
void buffer_repeat(struct buffer *buffer, char c, int times);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
