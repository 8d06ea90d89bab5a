/*
 * Immutable, reference-counted strings. They hold the bytes exactly as they were read, so code that
 * prints or draws one must escape it.
 */
#pragma once

#include <stdatomic.h>

#include "util/base.h"

struct text {
    atomic_uint references;
    uint32_t length;
    char bytes[]; /* ends in a NUL */
};

struct text *text_new(const char *bytes, size_t length);
struct text *text_from(const char *string);

/* All of these accept NULL. */
struct text *text_ref(struct text *text);
void text_unref(struct text *text);
bool text_is(const struct text *text, const char *bytes, size_t length);
bool text_equal(const struct text *a, const struct text *b);

/* Makes `*slot` a text with this content. If it already has this content, it is not replaced. */
void text_assign(struct text **slot, const char *string);

static inline const char *text_or(const struct text *text, const char *otherwise)
{
    return text ? text->bytes : otherwise;
}
