#include "util/buffer.h"

#include <stdarg.h>
#include <stdio.h>

#include "util/vector.h"

char *buffer_reserve(struct buffer *buffer, size_t more)
{
    buffer->bytes = vector_grow(buffer->bytes, &buffer->capacity, buffer->length + more + 1, 1);
    return buffer->bytes + buffer->length;
}

void buffer_set_length(struct buffer *buffer, size_t length)
{
    buffer->length = length;
    *buffer_reserve(buffer, 0) = '\0';
}

void buffer_clear(struct buffer *buffer)
{
    buffer_set_length(buffer, 0);
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct buffer){0};
}

void buffer_add(struct buffer *buffer, const void *bytes, size_t length)
{
    char *end = buffer_reserve(buffer, length);
    if (length)
        memcpy(end, bytes, length);
    end[length] = '\0';
    buffer->length += length;
}

void buffer_add_string(struct buffer *buffer, const char *string)
{
    buffer_add(buffer, string, strlen(string));
}

void buffer_add_char(struct buffer *buffer, char c)
{
    buffer_add(buffer, &c, 1);
}

void buffer_repeat(struct buffer *buffer, char c, int times)
{
    while (times-- > 0)
        buffer_add_char(buffer, c);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (length < 0)
        return;

    va_start(arguments, format);
    vsnprintf(buffer_reserve(buffer, (size_t)length), (size_t)length + 1, format, arguments);
    va_end(arguments);
    buffer->length += (size_t)length;
}
