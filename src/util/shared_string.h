/* Immutable, shared strings. They hold whatever bytes the source gave; writers make them safe. */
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

/* Points `*slot` at a text with this content, keeping the one it has if that is the same. */
void text_assign(struct text **slot, const char *string);

static inline const char *text_or(const struct text *text, const char *otherwise)
{
    return text ? text->bytes : otherwise;
}
