#include "util/base.h"

#include <stdarg.h>
#include <stdio.h>

static void *checked(void *memory)
{
    if (!memory) {
        fputs("hwtop: out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *xcalloc(size_t count, size_t size)
{
    return checked(calloc(MAX(count, 1), size));
}

void *xresize(void *memory, size_t count, size_t size)
{
    return checked(reallocarray(memory, MAX(count, 1), size));
}

char *xstrdup(const char *string)
{
    return checked(strdup(string));
}

char *xformat(const char *format, ...)
{
    char *string;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&string, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : string);
}

void drop_partial_character(char *string)
{
    size_t length = strlen(string), tail = 0;
    while (tail < MIN(length, 3) && (string[length - 1 - tail] & 0xc0) == 0x80)
        tail++;
    if (tail == length)
        return;
    uint8_t lead = (uint8_t)string[length - 1 - tail];
    size_t needed = lead >= 0xf0 ? 3 : lead >= 0xe0 ? 2 : lead >= 0xc0 ? 1 : 0;
    if (tail < needed)
        string[length - 1 - tail] = '\0';
}

char *vformat_into(char *out, size_t size, const char *format, va_list arguments)
{
    int length = vsnprintf(out, size, format, arguments);
    if (size && length > 0 && (size_t)length >= size)
        drop_partial_character(out);
    return out;
}

char *format_into(char *out, size_t size, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vformat_into(out, size, format, arguments);
    va_end(arguments);
    return out;
}

uint64_t hash_bytes(const void *bytes, size_t length)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * UINT64_C(0x100000001b3);
    return hash;
}

uint64_t hash_string(const char *string)
{
    return hash_bytes(string, strlen(string));
}
