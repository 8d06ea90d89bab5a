/* What every file uses: fixed-width types, small macros, and allocation that cannot fail. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/old_glibc.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CLAMP(value, low, high) MAX(low, MIN(value, high))
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define BIT(n) (UINT64_C(1) << (n))
#define PRINTF_LIKE(at) __attribute__((format(printf, at, (at) + 1)))

// NOLINTBEGIN(bugprone-macro-parentheses): `item` is a name being declared
#define array_each(item, array) \
    for (__typeof__(&(array)[0]) item = (array); item < (array) + COUNT_OF(array); item++)
// NOLINTEND(bugprone-macro-parentheses)

/* These abort when memory runs out; the crash handler then restores the terminal. */
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xresize(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *string) __attribute__((returns_nonnull));
char *xformat(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));

/* For a string that was cut at a byte count: removes an incomplete UTF-8 character at its end. */
void drop_partial_character(char *string);

/* Like snprintf, but text that is too long is cut between two characters. Both return `out`. */
char *vformat_into(char *out, size_t size, const char *format, va_list arguments)
    __attribute__((format(printf, 3, 0)));
char *format_into(char *out, size_t size, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
#define FORMAT(array, ...) format_into(array, sizeof(array), __VA_ARGS__)

/* FORMAT() for use in a variadic function: it formats the arguments that follow `format`. */
#define FORMAT_ARGUMENTS(array, format)                        \
    do {                                                       \
        va_list arguments;                                     \
        va_start(arguments, format);                           \
        vformat_into(array, sizeof(array), format, arguments); \
        va_end(arguments);                                     \
    } while (0)

static inline bool equals(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

static inline bool starts_with(const char *string, const char *prefix)
{
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

static inline bool ends_with(const char *string, const char *suffix)
{
    size_t length = strlen(string), tail = strlen(suffix);
    return length >= tail && equals(string + length - tail, suffix);
}

/* How much a counter has increased. 0 if it has fallen. */
static inline uint64_t rise(uint64_t before, uint64_t now)
{
    return now > before ? now - before : 0;
}

/* FNV-1a, for identities and for detecting changes. It does not resist deliberate collisions. */
uint64_t hash_bytes(const void *bytes, size_t length);
uint64_t hash_string(const char *string);
